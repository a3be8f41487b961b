"""Tests that fail only while another runs in a second process."""

import pytest

from tests.commands import ci_log, run_in_clone
from triage.analysis.causes.judgement import judge
from triage.analysis.causes.table import DETECTORS
from triage.analysis.diagnosis import collisions
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.diagnosis.findings import Collision
from triage.analysis.diagnosis.overlaps import Access, Pair, shared_names
from triage.analysis.diagnosis.repro_command import reproducing_command
from triage.analysis.gate.checks import Submission
from triage.ingest.evidence.model import Evidence
from triage.ingest.logs.model import Environment

TARGET, PARTNER = "test_a.py::test_a", "test_b.py::test_b"
WORKERS = Evidence(environment=Environment(framework="pytest", workers=2))
NOTE = """
    from pathlib import Path


    def test_{0}():
        Path("note.txt").write_text("{0}")
        assert Path("note.txt").read_text() == "{0}"
"""
PORT = """
    import socket


    def test_{0}():
        with socket.socket() as server:
            server.bind(("127.0.0.1", 18123))
"""
DATABASE = """
    import sqlite3

    import pytest


    @pytest.mark.parametrize("item", ["tea", "jam"])
    def test_a(item):
        shop = sqlite3.connect("shop.db", isolation_level=None)
        shop.execute("CREATE TABLE IF NOT EXISTS stock (item)")
        shop.execute("DELETE FROM stock")
        shop.execute("INSERT INTO stock VALUES (?)", [item])
        assert shop.execute("SELECT item FROM stock").fetchall() == [(item,)]
"""


def both(source):
    return {f"test_{name}.py": source.format(name) for name in "ab"}


def first_hit(case, evidence=WORKERS):
    arms = (way.arms(case.plain) for way in collisions.reproducers(case, evidence))
    return next(filter(None, (case.search(*each).hit for each in arms if each)), None)


def explained(case):
    return collisions.TRIGGER.explain(case, first_hit(case).arm, None)


@pytest.mark.parametrize(
    ("own", "other", "shared"),
    [
        ("read a", "write a", ["a"]),
        ("read a", "read a", []),
        ("write out, write out/a", "write out/b", []),
        ("write out/a", "remove out, remove out/a", ["out"]),
        ("list out", "write out/b", ["out"]),
        ("write out", "remove output", []),
    ],
)
def test_only_what_one_of_them_changes_is_shared(own, other, shared):
    def accesses(text):
        pairs = map(str.split, text.split(", "))
        return [Access("file", f"checkout/{name}", action) for action, name in pairs]

    assert shared_names(accesses(own), accesses(other)) == [f"checkout/{name}" for name in shared]


def test_no_run_is_spent_unless_there_were_or_may_have_been_workers(project, case_for):
    project.commit(both(NOTE))
    assert not list(collisions.reproducers(case_for(TARGET), Evidence()))

    project.commit({"requirements.txt": "pytest-xdist\n"})
    case, serial = case_for(TARGET), Evidence(environment=Environment(framework="pytest"))
    assert not list(collisions.reproducers(case, serial))
    late = {way.likelihood.name for way in collisions.reproducers(case, Evidence())}
    assert late == {"LAST_RESORT"}


@pytest.mark.thorough
def test_workers_have_their_own_names_folders_and_random_numbers(project, case_for):
    source = """
        import os, uuid
        def test_{0}(tmp_path, tmp_path_factory, request):
            worker = os.environ["PYTEST_XDIST_WORKER"]
            assert worker == request.config.workerinput["workerid"]
            for path in (worker, uuid.uuid4().hex, tmp_path_factory.mktemp("data") / "a"):
                open(path, "w").close()
    """
    project.commit(both(source))
    case = case_for(TARGET)
    pair = Pair.watched(case, case.plain, PARTNER)

    assert {r.test: r.outcome for r in pair.trial.records} == {TARGET: "passed", PARTNER: "passed"}
    assert all(pair.accesses()) and not pair.held()


@pytest.mark.thorough
def test_short_tests_collide_on_a_port_and_the_command_shows_it(project, case_for):
    project.commit(both(PORT))
    case = case_for(TARGET)
    cause = explained(case)

    assert (cause.collision.partner, cause.collision.shared) == (PARTNER, "port 18123")
    assert cause.failing.always_failed and cause.control.always_passed
    status, output = run_in_clone(project, reproducing_command(case, cause, DETECTORS).script)
    assert status and "Address already in use" in output


@pytest.mark.thorough
def test_the_partner_can_be_the_test_under_other_parameters(project, case_for):
    project.commit({"test_a.py": DATABASE, "test_b.py": NOTE.format("b")})
    collision = explained(case_for(f"{TARGET}[tea]")).collision

    assert (collision.partner, collision.shared) == (f"{TARGET}[jam]", "the database `shop.db`")


@pytest.mark.thorough
def test_a_test_that_cannot_bear_the_wait_is_not_said_to_collide(project, case_for):
    source = """
        import time
        def test_{0}():
            began = time.monotonic()
            open("log.txt", "a").close()
            time.sleep({1})
            open("log.txt", "a").close()
            assert time.monotonic() - began < 0.3 + {1}
    """
    project.commit({"test_a.py": source.format("a", 0), "test_b.py": source.format("b", 0.4)})

    assert explained(case_for(TARGET)) is None


@pytest.mark.thorough
def test_the_gate_refuses_a_patch_that_moves_the_collision(project, case_for):
    project.commit(both(NOTE))
    case = case_for(TARGET)
    (failing,) = case.compare(first_hit(case).arm.but(runs=5))
    cause = Cause("resource", failing, collision=Collision(PARTNER))
    # Apart in time when they start together, and under a name that no run was held at.
    renamed = {file: case.main.read(file).replace("note", "memo") for file in both(NOTE)}
    late = "def test_b():\n    time.sleep(0.2)\n"
    renamed["test_b.py"] = "import time\n" + renamed["test_b.py"].replace("def test_b():\n", late)
    patch = case.scratch.diff(case.main, case.scratch.with_files(case.main, renamed))

    assert (
        "still collides with test_b"
        in judge(case, cause, Submission(patch), thorough=False).refusal
    )


@pytest.mark.thorough
def test_a_collision_in_an_xdist_log_is_fixed(project, maintainer):
    source = """
        import notes


        def test_{0}():
            notes.save("note.txt", "{0}")
            notes.hand_over("{0}")
            assert notes.load("note.txt") == "{0}"
    """
    # In CI, which sets TURNS, `test_b` writes between the two steps of `test_a`.
    notes = """
        import os, time
        from pathlib import Path

        def wait_for(name):
            while os.environ.get("TURNS") and not os.path.exists(name):
                time.sleep(0.01)

        def save(path, text):
            wait_for("a.done" if text == "b" else ".")
            Path(path).write_text(text)

        def hand_over(name):
            if os.environ.get("TURNS"):
                Path(f"{name}.done").touch()
                wait_for("b.done")

        def load(path):
            return Path(path).read_text()
    """
    project.commit(both(source) | {"notes.py": notes})
    log = ci_log(project, "python -m pytest -v -p xdist -n 2", hidden={"TURNS": "1"})
    result = maintainer.investigate("test_a.test_a", log)

    assert (result["outcome"], result["cause"]["kind"]) == ("fix-proposed", "resource")
    assert (result["cause"]["partner"], result["cause"]["polluters"]) == (PARTNER, [])
    assert "They collide on the file `note.txt`." in result["report"]
    assert '+    path = str(tmp_path / "note.txt")' in result["patch"]
