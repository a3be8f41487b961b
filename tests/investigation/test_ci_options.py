"""CI's options are replayed if they only shape a run, and a patch may not switch them off."""

from dataclasses import replace

import pytest

from tests.analysis.gate.gates import cause_of, judged
from tests.commands import ci_log, triage_json
from triage.ingest.logs.environment.options import options_of
from triage.ingest.logs.model import Environment
from triage.investigation.ci_options import replayed_options

FILES = {
    "tiling.py": """
        import warnings

        class SlowWarning(Warning):
            pass

        def old_edge():
            warnings.warn("use EDGE", DeprecationWarning)
            return EDGE

        def tiles(size):
            return size // old_edge()

        EDGE = 64
    """,
    "conftest.py": """
        def pytest_addoption(parser):
            parser.addoption("--backend")
            parser.addoption("--update-golden", action="store_true")
    """,
    "test_tiles.py": """
        import warnings

        import pytest

        import tiling

        class TestTiles:
            def test_big(self):
                assert tiling.tiles(128) == 2
    """,
}
TEST = "test_tiles.py::TestTiles::test_big"


def replay(project, command, **variables):
    environment = Environment(variables=variables, options=options_of(b"", command, 0, variables))
    return replayed_options(environment, None, project.snapshot(), "test_tiles.py")


def test_options_that_shape_a_run_are_allowed(project):
    project.commit(FILES)
    for option in (
        *("-W error", "-W error::tiling.SlowWarning", "-W error::pytest.PytestWarning", "-s"),
        *("--import-mode=importlib", "-p no:randomly", "-o xfail_strict=true", "--backend=cuda"),
    ):
        assert replay(project, f"pytest -v {option}").options == (option,)
    found = replay(project, "python -X dev -OO -m pytest --tb=short")
    assert (found.options, found.left_out) == (("python -X dev", "python -OO"), ())


def test_options_that_load_code_write_files_or_select_tests_are_left_out(project):
    project.commit(FILES)
    for option in (
        *("-p other", "-c other.ini", "--rootdir=/", "--confcutdir=/", "--pyargs", "--pdb"),
        *("-W error::antigravity.XWarning", "-o addopts=-pother", "-o pythonpath=other"),
        *("--junitxml=a.xml", "--basetemp=a", "-o log_file=a", "--cov", "--update-golden"),
        *("-k other", "-m slow", "--deselect=a", "--ignore=a", "--lf", "-p no:python"),
        *("--setup-only", "--backend=../other", "--import-mode=other", "-n 4", "-x"),
    ):
        found = replay(project, f"pytest {option}")
        assert (found.options, len(found.left_out)) == ((), 1), option
    assert replay(project, "python -X pycache_prefix=a -i -m pytest").options == ()
    assert replay(project, "pytest --password=hunter2").left_out == ("--password",)
    filters = "error,ignore::antigravity.XWarning"
    assert replay(project, "pytest", PYTHONWARNINGS=filters).warnings == "error"


@pytest.mark.thorough
@pytest.mark.parametrize("fresh", [False, True])
def test_options_reach_the_run(project, case_for, fresh):
    project.commit(FILES)
    case = case_for(TEST, fresh=fresh)
    expected = {
        (): "passed",
        ("-W error",): "failed",
        ("-W error", "-p no:warnings"): "passed",
        ("python -W error", "python -X dev", "python -bb"): "failed",
        ("python -W error", "-W ignore::DeprecationWarning", "-s", "python -OO"): "passed",
    }
    for options, outcome in expected.items():
        trial = case.trial("it", replace(case.plain, options=options))
        assert (trial.problem, trial.record.outcome) == (None, outcome), options


@pytest.mark.thorough
def test_the_option_that_makes_it_fail_is_the_cause(project, maintainer, short_searches):
    project.commit(FILES)
    log = ci_log(project, "python -m pytest -v --runxfail -W error --junitxml=report.xml")
    # An option of a plugin that only CI has.
    log = log.replace("--runxfail", "--runxfail --asyncio-mode=auto")
    result = maintainer.investigate("TestTiles.test_big", log)
    cause = result["cause"]
    assert (result["outcome"], cause["kind"]) == ("diagnosed", "environment")
    assert (cause["options"], cause["variables"]) == (["-W error"], [])
    assert "replayed: `--runxfail` and `-W error`" in result["report"]
    assert "left out: `--junitxml`" in result["report"]
    assert "cannot be collected here with them: `--asyncio-mode=auto`" in result["report"]

    patch = project.path.with_name("fix.diff")
    (project.path / "pytest.ini").write_text("[pytest]\naddopts = -p no:warnings\n")
    project.repository.git("add", "-A")
    patch.write_text(project.repository.git("diff", "--cached"))
    project.repository.git("reset", "--hard")
    inputs = maintainer.inputs("TestTiles.test_big", log)
    assert not triage_json("verify", patch, "--issue", *inputs, status=1)["accepted"]


@pytest.mark.thorough
def test_a_patch_may_mend_the_code_but_not_switch_the_option_off(project, case_for):
    project.commit(FILES)
    case = case_for(TEST, options=("-W error",))
    cause = cause_of(case, "environment", control={"options": ()}, options=("-W error",))
    define, check = "    def test_big(self):\n", "        assert tiling.tiles(128) == 2\n"
    hook = "def pytest_addoption"
    for edit in (
        ("test_tiles.py", define, f'    @pytest.mark.filterwarnings("ignore")\n{define}'),
        ("test_tiles.py", define, "    def test_big(self, recwarn):\n"),
        ("test_tiles.py", check, f'        warnings.simplefilter("ignore")\n{check}'),
        (
            "test_tiles.py",
            check,
            f"        with warnings.catch_warnings(record=True):\n    {check}",
        ),
        ("test_tiles.py", check, f"        warnings.warn = print\n{check}"),
        ("tiling.py", "    return size", '    warnings.simplefilter("ignore")\n    return size'),
        ("pytest.ini", "", "[pytest]\naddopts = -p no:warnings\n"),
        (
            "conftest.py",
            hook,
            f"def pytest_configure(config):\n    config.option.pythonwarnings = []\n\n{hook}",
        ),
    ):
        refusal = judged(case, cause, edit, thorough=False).checks[-1]
        assert (refusal.name, refusal.passed) == ("weakens nothing", False), edit
    assert judged(case, cause, ("tiling.py", "// old_edge()", "// EDGE")).accepted
