"""Each cause's detector finds it, on real runs."""

import pytest

from tests.commands import run_in_clone
from tests.real_parts import require_module, require_program
from triage.analysis.causes.table import DETECTORS, candidates
from triage.analysis.diagnosis import contrast
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.diagnosis.diagnose import diagnose
from triage.analysis.diagnosis.repro_command import reproducing_command
from triage.analysis.diagnosis.reproduction import reproduce
from triage.analysis.jobs.arms import Arm
from triage.ingest.evidence.model import Evidence
from triage.reports.causes import explanation, next_step

TARGET = "test_a.py::test_target"


@pytest.fixture
def cause_of(project, case_for, short_searches):
    """Diagnoses the test, and checks that its Reproduce command fails in a clean clone."""

    def find(source=None, ran_before=None, **conditions):
        if source:
            project.commit({"test_a.py": source})
        case = case_for(TARGET, **conditions)
        before = ran_before and tuple(f"test_a.py::{name}" for name in ran_before)
        hit = reproduce(case, Evidence(ran_before=before), None, (), DETECTORS).hit
        cause = diagnose(case, hit, DETECTORS)
        assert cause.failing.failed_in_fresh_process
        assert explanation(cause)
        status, output = run_in_clone(project, reproducing_command(case, cause, DETECTORS).script)
        assert status and f"FAILED {TARGET}" in output, output
        return cause

    return find


@pytest.fixture
def short_contrasts(monkeypatch):
    """Three runs a side, as for a slow test. For causes whose every run needs a new interpreter."""
    rounds = [(failing, control, 0) for failing, control, _ in contrast._ROUNDS]
    monkeypatch.setattr(contrast, "_ROUNDS", rounds)


def fillers(prefix, count):
    return "".join(f"def test_{prefix}{n}():\n    pass\n" for n in range(count))


@pytest.mark.thorough
def test_two_polluters_that_only_fail_together(cause_of):
    source = "SEEN = []\n" + fillers("a", 5) + "def test_one():\n    SEEN.append(1)\n"
    source += fillers("b", 6) + "def test_two():\n    SEEN.append(2)\n" + fillers("c", 3)
    cause = cause_of(source + "def test_target():\n    assert len(SEEN) < 2\n")
    assert cause.polluters == ("test_a.py::test_one", "test_a.py::test_two")


@pytest.mark.thorough
def test_a_test_that_fails_its_own_second_run(cause_of):
    cause = cause_of("SEEN = []\ndef test_target():\n    SEEN.append(1)\n    assert SEEN == [1]\n")
    assert (cause.kind, cause.polluters) == ("order-dependence", (TARGET,))
    assert cause.failing.arm.label == "after its own first run"
    assert next_step(cause) == "Make the test restore what it changes."


@pytest.mark.thorough
def test_a_file_that_pollutes_by_being_imported(cause_of, project):
    project.commit({"test_b.py": "import os\nos.environ['MODE'] = 'x'\ndef test_b():\n    pass\n"})
    cause = cause_of("import os\ndef test_target():\n    assert 'MODE' not in os.environ\n")
    assert cause.polluters == ("test_b.py",)


@pytest.mark.thorough
def test_a_test_that_needs_an_earlier_one(cause_of):
    source = "KNOWN = {}\n" + fillers("a", 4) + "def test_define():\n    KNOWN['x'] = 1\n"
    cause = cause_of(source + fillers("b", 3) + "def test_target():\n    assert KNOWN['x']\n")
    assert (cause.prerequisites, cause.polluters) == (("test_a.py::test_define",), ())


@pytest.mark.thorough
def test_the_one_cache_folder_that_matters(cause_of):
    cause = cause_of("""
        import pathlib, tempfile

        def test_target():
            pathlib.Path(tempfile.gettempdir(), "harmless").touch()
            cached = pathlib.Path.home() / ".cache" / "kernels"
            compiled = not cached.exists()
            cached.mkdir(parents=True, exist_ok=True)
            assert compiled
    """)
    assert (cause.kind, cause.cache_places) == ("stale-cache", ("home/.cache/kernels",))


@pytest.mark.thorough
def test_a_test_that_only_consumes_random_numbers_is_no_polluter(cause_of):
    source = """
        import random

        def test_draws():
            random.random()

        def test_target():
            assert random.random() > 0.8
    """
    # Seed 0 gives 0.84 and then 0.76.
    cause = cause_of(source, ran_before=["test_draws"])
    assert (cause.kind, cause.random_sources, cause.polluters) == ("randomness", ("random",), ())
    assert cause.pinned.always_failed and cause.control.always_passed


@pytest.mark.thorough
def test_randomness_that_nearly_always_fails(cause_of):
    # Seeds 0 to 11 all give more than this.
    cause = cause_of("import random\ndef test_target():\n    assert random.random() < 0.1\n")
    assert cause.kind == "randomness"


@pytest.mark.usefixtures("short_contrasts")
def test_hash_order(cause_of):
    cause = cause_of("def test_target():\n    assert list({'x', 'y'}) == ['x', 'y']\n")
    assert cause.kind == "hash-order"


@pytest.mark.thorough
def test_listing_order(cause_of):
    cause = cause_of("""
        def test_target(tmp_path):
            for name in "ab":
                (tmp_path / name).touch()
            assert [path.name for path in tmp_path.iterdir()] == ["a", "b"]
    """)
    assert cause.kind == "hash-order"
    assert "lists its files" in explanation(cause)


@pytest.mark.thorough
def test_a_race_that_needs_a_late_thread(cause_of):
    cause = cause_of("""
        import threading

        def test_target():
            done = threading.Event()
            threading.Thread(target=done.set).start()
            assert done.wait(0.4)
    """)
    assert cause.kind == "timing"


@pytest.mark.thorough
def test_a_variable_that_only_lets_the_test_run_is_not_the_cause(cause_of):
    source = """
        import os, pytest

        @pytest.mark.skipif("SLOW" not in os.environ, reason="slow")
        def test_target():
            assert not (os.environ.get("FAST") and os.environ.get("FUSED"))
    """
    cause = cause_of(source, variables=dict.fromkeys(["SHARD", "FAST", "SLOW", "X", "FUSED"], "1"))
    assert (cause.kind, cause.variables) == ("environment", ("FAST", "FUSED"))


@pytest.mark.thorough
def test_a_thread_count(cause_of):
    cause = cause_of(
        "import os\ndef test_target():\n    assert os.getenv('OMP_NUM_THREADS') != '8'\n"
    )
    assert (cause.kind, cause.variables) == ("resource", ("OMP_NUM_THREADS",))
    assert cause.peak_memory_mib > 0


@pytest.mark.thorough
def test_a_regression_is_bisected_past_commits_that_cannot_run(cause_of, project):
    test = "import lib\ndef test_target():\n    assert lib.double(2) == 4\n"
    project.commit({"lib.py": "def double(x):\n    return 2 * x\n", "test_a.py": test})
    project.commit({"README": "1"})
    culprit = project.commit({"lib.py": "def double(x):\n    return 3 * x\n"})
    for text in ("import absent\n", "import absent_too\n", ""):
        project.commit({"lib.py": text + "def double(x):\n    return 3 * x\n"})
    cause = cause_of()
    assert (cause.kind, cause.culprit.commit) == ("regression", culprit)


@pytest.mark.thorough
def test_a_culprit_hidden_among_commits_that_cannot_run_is_not_guessed(cause_of, project):
    test = "import lib\ndef test_target():\n    assert lib.double(2) == 4\n"
    project.commit({"lib.py": "def double(x):\n    return 2 * x\n", "test_a.py": test})
    broken = project.commit({"lib.py": "import absent\n"})
    head = project.commit({"lib.py": "def double(x):\n    return 3 * x\n"})
    cause = cause_of()
    assert (cause.culprit, cause.turn.candidates) == (None, (head, broken))
    assert cause.kind == "regression"


@pytest.mark.thorough
def test_a_commit_that_makes_the_product_flaky_is_a_regression(cause_of, project):
    test = "import lib\ndef test_target():\n    assert lib.pick() < 3\n"
    library = "import random\ndef pick():\n    return random.randrange(3)\n"
    project.commit({"lib.py": library, "test_a.py": test})
    culprit = project.commit(edits=[("lib.py", "randrange(3)", "randrange(6)")])
    project.commit({"README": "1"})
    cause = cause_of()
    assert (cause.kind, cause.culprit.commit) == ("regression", culprit)


@pytest.mark.thorough
@pytest.mark.usefixtures("short_searches", "short_contrasts")
def test_a_failure_that_only_forks_show_gets_no_cause(project, case_for):
    forked = "'_triage_probe.preload' in sys.modules"
    project.commit({"test_a.py": f"import sys\ndef test_target():\n    assert not {forked}\n"})
    case = case_for(TARGET)
    (found,) = case.compare(Arm("alone", case.plain))
    assert found.always_failed
    assert diagnose(case, found, DETECTORS) is None


@pytest.mark.thorough
def test_a_warm_inductor_cache_fails_a_script_until_the_recipe_turns_it_off(project, case_for):
    require_module("torch")
    require_program("g++")
    source = """
        import unittest

        import torch
        from torch._dynamo.utils import counters
        from torch._inductor import config

        from model import reshape


        class TestCompile(unittest.TestCase):
            @config.patch(compile_threads=1)
            def test_lowers(self):
                x = torch.ones(2, 2)
                self.assertEqual(torch.compile(reshape)(x).shape, (4,))
                self.assertEqual(counters["inductor"]["fxgraph_cache_hit"], 0)


        if __name__ == "__main__":
            unittest.main()
    """
    project.commit({"model.py": "def reshape(x):\n    return x.view(4)\n", "test_c.py": source})
    # Or each cold run would first compile programs to probe the CPU.
    unprobed = {"TORCHINDUCTOR_VEC_ISA_OK": "0"}
    test = "test_c.py::TestCompile::test_lowers"
    case = case_for(test, framework="unittest", variables=unprobed)
    warm = Arm("warm", case.plain).but(warm_runs=1)
    (failing,) = case.compare(warm)
    assert failing.failure.errors[0].message == "1 != 0"
    places = case.trial("warm", warm.conditions).left_behind
    caches = tuple(filter(case.job_config.profile.is_compile_cache, places))
    candidate = next(candidates(case, Cause("stale-cache", failing, cache_places=caches)))
    assert "patch(compile_threads=1, force_disable_caches=True)" in candidate.files["test_c.py"]
    patch = case.scratch.diff(case.main, case.scratch.with_files(case.main, candidate.files))
    assert case.compare(warm.but(patches=(patch,)))[0].always_passed
