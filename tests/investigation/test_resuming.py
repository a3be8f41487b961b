"""Stopping triage at any point loses no finished run and leaves no process behind."""

import fcntl
import signal
import subprocess
from contextlib import suppress

import pytest
from sqlalchemy import func, select

from tests.commands import TRIAGE, triage, triage_json
from tests.samples import LEAKY, POLLUTER
from tests.services import until
from triage.store.setup import open_database
from triage.store.tables.investigations import RunRow

pytestmark = pytest.mark.thorough


def is_unlocked(path):
    with path.open() as lock, suppress(BlockingIOError):
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_the_same_command_resumes(project, maintainer, home, tmp_path, stop):
    hold, held = tmp_path / "hold", tmp_path / "held"
    # The polluter's first run waits, with a lock that shows whether it is still alive.
    waiting = f"""
        import fcntl, time
        if os.path.exists({str(hold)!r}):
            lock = open({str(hold)!r})
            fcntl.flock(lock, fcntl.LOCK_EX)
            open({str(held)!r}, "w").close()
            time.sleep(600)
        os.environ["BLOCK"]"""
    project.commit(
        LEAKY, edits=[("test/test_planner.py", '\n        os.environ["BLOCK"]', waiting)]
    )
    maintainer.configure("[sandbox]\nenabled = false")
    hold.touch()
    arguments = ["investigate", *map(str, maintainer.inputs("TestPlanner.test_default"))]
    # A background job, as a test run may be, hands down a deaf ear for Ctrl-C.
    with_sigint = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL), "text": True}
    with subprocess.Popen([*TRIAGE, *arguments], stderr=subprocess.PIPE, **with_sigint) as process:
        try:
            until(lambda: held.exists() or process.poll() is not None)
            assert process.poll() is None, process.stderr.read()
            assert "another triage process" in triage(*arguments, status=2).stderr
            process.send_signal(stop)
            said = process.communicate(timeout=240)[1]
        finally:
            process.kill()
    if stop == signal.SIGINT:
        assert (process.returncode, "the same command resumes" in said) == (130, True)
    until(lambda: is_unlocked(hold))
    hold.unlink()
    finished = triage_json("show", 1, "--runs")
    assert finished and {run["verdict"] for run in finished} <= {"passed", "not-run"}
    assert triage_json("list")[0]["stage"] == "reproducing"

    result = triage_json(*arguments)
    assert (result["id"], result["cause"]["polluters"]) == (1, [POLLUTER])
    runs = triage_json("show", 1, "--runs")
    assert runs[: len(finished)] == finished
    assert runs[len(finished)]["label"] == "in its file's order"
    assert not list((home / "work").iterdir())


def test_a_listing_under_another_card_mask_is_not_reused(project, maintainer, monkeypatch):
    skipped = "import pytest\nclass TestA:\n    def test_a(self):\n        pytest.skip()\n"
    project.commit({"test/test_a.py": skipped})

    def runs_so_far(mask):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", mask)
        maintainer.investigate("TestA.test_a")
        with open_database(maintainer.home) as database, database.begin() as session:
            return session.scalar(select(func.count(RunRow.id)))

    # A round lists the tests, unless that listing is stored, and runs the test once.
    assert [runs_so_far(mask) for mask in "0010"] == [2, 3, 5, 6]
