"""Limits on memory, processes and disk. What each test takes is small, limit or no limit."""

import subprocess
import sys
from dataclasses import replace

import pytest

from tests.analysis.gate.gates import change_of
from tests.commands import triage_json
from triage.analysis.gate.neighbours import Neighbours
from triage.base.settings import Configuration, Limits
from workers.isolation.supervisor import machine_memory, resource_limits

SUITE = """
import mmap, os, signal, subprocess, tempfile, threading, time, unittest

MIB = 1 << 20

def hold():
    time.sleep(10)

class Test(unittest.TestCase):
    def test_modest(self):
        self.assertEqual(os.listdir(tempfile.gettempdir()), [])

    def test_memory(self):
        data = b"x" * (150 * MIB)
        hold()

    def test_memory_in_children(self):
        for _ in range(4):
            if os.fork() == 0:
                data = b"x" * (35 * MIB)
                hold()
                os._exit(0)
        hold()

    def test_shared_memory(self):
        with open("/dev/shm/data", "wb") as file:
            for _ in range(100):
                file.write(b"x" * MIB)
        hold()

    def test_processes(self):
        for _ in range(30):
            subprocess.Popen(["sleep", "10"], start_new_session=True)
        hold()

    def test_threads(self):
        for _ in range(30):
            threading.Thread(target=hold).start()
        hold()

    def test_disk(self):
        with open(os.path.join(tempfile.gettempdir(), "data"), "wb") as file:
            file.write(b"x" * (40 * MIB))

    def test_reserves_and_shares(self):
        reserved = mmap.mmap(-1, 64 << 30, mmap.MAP_PRIVATE, prot=0)
        data = b"x" * (40 * MIB)
        for _ in range(4):
            if os.fork() == 0:
                time.sleep(0.4)
                os._exit(0)
        time.sleep(0.5)

    def test_orphans_that_have_ended(self):
        # The supervisor cannot reap them while it is stopped.
        os.kill(os.getppid(), signal.SIGSTOP)
        for _ in range(30):
            subprocess.run(["sh", "-c", "true &"], stdout=subprocess.PIPE)
        time.sleep(0.1)
        os.kill(os.getppid(), signal.SIGCONT)

    def test_a_child_that_is_slow_to_start(self):
        data, pipe = b"x" * (55 * MIB), os.path.join(tempfile.gettempdir(), "pipe")
        os.mkfifo(pipe)
        subprocess.Popen(["sh", "-c", 'sleep 0.5; : >"$0"', pipe])
        opening = (os.POSIX_SPAWN_OPEN, 0, pipe, os.O_RDONLY, 0)
        os.posix_spawnp("true", ["true"], {}, file_actions=[opening])

    def test_over_half(self):
        data = b"x" * (55 * MIB)
        time.sleep(0.5)

if __name__ == "__main__":
    unittest.main()
"""
TEST = "test_a.py::Test::"
SMALL = {"memory_mib": 100, "processes": 20, "disk_mib": 10}
MEMORY = "met the limit of 100 MiB of memory (raise limits.memory_mib in triage.toml)"
PROCESSES = "met the limit of 20 processes and threads (raise limits.processes in triage.toml)"
DISK = "met the limit of 10 MiB of disk (raise limits.disk_mib in triage.toml)"


@pytest.fixture
def limited(project, case_for):
    def limited(test="", limits=None, fresh=False, **sections):
        project.commit({"test_a.py": SUITE})
        settings = Configuration.model_validate({"limits": SMALL | (limits or {}), **sections})
        return case_for(test, configuration=settings, framework="unittest", fresh=fresh)

    return limited


@pytest.mark.thorough
@pytest.mark.parametrize(("sandboxed", "fresh"), [(True, False), (False, True)])
def test_a_run_at_a_limit_neither_passes_nor_fails(limited, sandboxed, fresh):
    case = limited(fresh=fresh, sandbox={"enabled": sandboxed})

    def trial(name):
        return case.trial("it", replace(case.plain, target=f"{TEST}test_{name}"))

    expected = {"memory": MEMORY, "memory_in_children": MEMORY, "disk": DISK}
    expected |= {"processes": PROCESSES, "threads": PROCESSES}
    # Anywhere else it would fill the machine's own folder.
    expected |= {"shared_memory": MEMORY} if trial("modest").sandboxed else {}
    for name, words in expected.items():
        stopped = trial(name)
        assert (stopped.problem, stopped.records) == (f"the run {words}", ()), name
    within = ("reserves_and_shares", "orphans_that_have_ended", "a_child_that_is_slow_to_start")
    for name in (*within, "modest"):
        after = case.trial("it", replace(case.plain, target=f"{TEST}test_{name}", repeat=1))
        assert after.problem is None, name
        assert after.record.outcome == "passed", name


def test_only_the_runs_own_processes_are_counted_and_ended(limited):
    others = [subprocess.Popen(["cat"], stdin=subprocess.PIPE) for _ in range(25)]
    try:
        case = limited(f"{TEST}test_modest", sandbox={"enabled": False})
        assert case.trial("it", case.plain).record.outcome == "passed"
        stopped = case.trial("it", replace(case.plain, target=f"{TEST}test_processes"))
        assert PROCESSES in stopped.problem
        assert {other.poll() for other in others} == {None}
    finally:
        for other in others:
            other.communicate()


@pytest.mark.thorough
def test_a_run_that_needs_more_than_its_share_is_made_again_alone(limited):
    case = limited(f"{TEST}test_over_half", {"parallel_runs": 2}, fresh=True)
    trials = case.observe("it", case.plain, replace(case.plain, repeat=1)).trials
    assert [trial.record.outcome for trial in trials] == ["passed", "passed"]


@pytest.mark.thorough
def test_runs_that_take_a_cards_memory_from_each_other_are_made_again_alone(
    project, case_for, tmp_path
):
    test = f"""
        import fcntl, time

        def test_fills_the_card():
            with open({str(tmp_path / "card")!r}, "w") as card:
                try:
                    fcntl.flock(card, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except OSError:
                    raise RuntimeError("CUDA out of memory. Tried to allocate 20.00 GiB")
                time.sleep(1)
    """
    project.commit({"test_a.py": test})
    settings = Configuration(limits={"parallel_runs": 2}, sandbox={"enabled": False})
    case = case_for("test_a.py::test_fills_the_card", configuration=settings, fresh=True)
    trials = case.observe("it", case.plain, replace(case.plain, repeat=1)).trials
    assert [trial.record.outcome for trial in trials] == ["passed", "passed"]


def test_prepare_is_limited(limited):
    prepare = 'head -c 40000000 /dev/zero > "$TRIAGE_BUILD/big"'
    case = limited(f"{TEST}test_modest", repositories={"*": {"prepare": prepare}})
    problem = case.trial("it", case.plain).problem
    assert problem.startswith("prepare") and DISK in problem


def test_a_library_is_limited_while_it_is_preloaded(project, case_for):
    library = "import time\ndata = b'x' * (150 << 20)\ntime.sleep(10)\n"
    project.commit({"heavy.py": library, "test_a.py": "import heavy\ndef test_it(): pass\n"})
    settings = Configuration(limits=SMALL, profile={"libraries": ["heavy"]})
    case = case_for("test_a.py::test_it", configuration=settings)
    trial = case.trial("it", case.plain)
    assert (trial.problem, trial.forked) == (f"the run {MEMORY}", False)


@pytest.mark.thorough
def test_the_report_names_the_setting_and_raising_it_starts_again(project, maintainer):
    test = """
        def test_big(tmp_path):
            (tmp_path / "data").write_bytes(b"x" * (40 << 20))
            assert 1 == 2
    """
    project.commit({"test_a.py": test})
    issue = project.path.with_name("issue.txt")
    issue.write_text("DISABLED test_a.py::test_big")
    arguments = ("investigate", issue, "--repo", project.path)

    def investigate(disk_mib):
        maintainer.configure(f"[limits]\nparallel_runs = 1\ndisk_mib = {disk_mib}")
        return triage_json(*arguments, "--python", sys.executable)

    stopped = investigate(10)
    assert stopped["outcome"] == "blocked"
    assert "raise limits.disk_mib in triage.toml" in stopped["report"].replace("\\", "")
    assert investigate(100)["outcome"] == "diagnosed"


@pytest.mark.thorough
def test_a_patch_is_blamed_for_a_limit_only_if_the_neighbours_keep_within_it_without(
    project, case_for
):
    test = """
        import sizes

        def test_it(tmp_path):
            (tmp_path / "data").write_bytes(b"x" * (sizes.MIB << 20))
    """
    for before, passed in ((1, False), (30, None)):
        project.commit({"sizes.py": f"MIB = {before}\n", "test_a.py": test})
        case = case_for("", configuration=Configuration(limits=SMALL))
        check = Neighbours(change_of(case, ("sizes.py", "", "MIB = 40\n")), None).check()
        assert (check.passed, DISK in check.detail) == (passed, True)


def test_the_defaults_follow_the_machine(tmp_path):
    default = resource_limits(Limits(), tmp_path)
    assert default["memory_mib"] == pytest.approx(machine_memory() * 0.75 / 2**20, abs=1)
    assert default["disk_mib"] > 0
    (tmp_path / "service/run").mkdir(parents=True)
    (tmp_path / "service/memory.max").write_text("1048576\n")
    (tmp_path / "service/run/memory.max").write_text("max\n")
    (tmp_path / "membership").write_text("0::/service/run\n")
    assert machine_memory(tmp_path, tmp_path / "membership") == 1048576
