"""`prepare` on a project whose "compiler" turns factor.c into a Python module."""

import os
import socket
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from tests.real_parts import require
from triage.analysis.jobs.arms import Arm
from triage.analysis.jobs.experiments import Bisect
from triage.base.settings import Configuration
from workers.builds.links import create_links
from workers.isolation import sandbox

FILES = {
    "factor.c": "2\n",
    "pkg/__init__.py": "from pkg.native import FACTOR\n\ndef scale(x):\n    return x * FACTOR\n",
    "test_a.py": "from pkg import scale\n\ndef test_a():\n    assert scale(2) == 4\n",
}
TEST = "test_a.py::test_a"
COMPILE = 'echo "FACTOR = $(cat factor.c)" >pkg/native.py; echo $$-$(date +%N) >stamp'
# A wheel with its own copy of the Python files, and a module that main has since deleted.
INSTALL = """
    cp -r pkg "$TRIAGE_BUILD"; echo 'FACTOR = 2' >"$TRIAGE_BUILD/pkg/native.py"
    touch "$TRIAGE_BUILD/pkg/old.py" "$TRIAGE_BUILD/pkg/generated.py" "$TRIAGE_BUILD/extra.py"
"""


@pytest.fixture
def prepared(project, case_for):
    project.commit(FILES)

    def open_case(prepare, **more):
        repositories = {"*": {"prepare": prepare, **more}}
        settings = {"repositories": repositories, "limits": {"parallel_runs": 2}}
        return case_for(TEST, configuration=Configuration.model_validate(settings))

    return open_case


def patched(case, files):
    patch = case.scratch.diff(case.main, case.scratch.with_files(case.main, files))
    return replace(case.plain, patches=(patch,))


def shell(case, script, conditions=None):
    command = replace(conditions or case.plain, target="", command=("sh", "-c", script))
    return case.trial("it", command)


def test_one_build_serves_slots_runners_and_commits_that_differ_in_python_or_data(
    prepared, project
):
    first = project.head
    cases = [prepared(f"sleep 0.3; {COMPILE}") for _ in range(2)]
    runs = [replace(cases[0].plain, command=("cat", "stamp"), repeat=n) for n in range(2)]
    with ThreadPoolExecutor(2) as threads:
        observed = list(threads.map(lambda case: case.observe("it", *runs), cases))
    trials = [trial for each in observed for trial in each.trials]
    assert len({trial.output_tail for trial in trials}) == 1 and trials[0].status == 0
    assert max(trial.seconds for trial in trials) > 0.3

    project.commit({"pkg/more.py": "", "rows.csv": "1,2\n", "tests/golden/page.html": "<p>"})
    case = prepared(f"sleep 0.3; {COMPILE}")
    assert shell(case, "cat stamp").output_tail == trials[0].output_tail
    trial = case.trial("it", case.plain)
    assert (trial.record.outcome, trial.forked) == ("passed", True)
    assert (trial.build.prepared_at, trial.build.caveat) == (first, None)


@pytest.mark.thorough
def test_a_native_change_is_built_and_bisected(prepared, project):
    project.commit({"README.md": "One"})
    culprit = project.commit({"factor.c": "3\n"})
    project.commit({"README.md": "Two"})
    case = prepared(COMPILE)
    assert case.run(Bisect(Arm("alone", case.plain))).commit == culprit


@pytest.mark.thorough
def test_only_an_unpatched_commit_has_the_network_and_none_has_a_secret(prepared, monkeypatch):
    require(sandbox.available(), sandbox.why_unavailable())
    monkeypatch.setenv("GITHUB_TOKEN", "secret")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        connect = f"import socket; socket.create_connection({listener.getsockname()})"
        case = prepared(
            f'{COMPILE}; python -c "{connect}" && state=online || state=offline\n'
            'echo "$state:$TRIAGE_OFFLINE:$GITHUB_TOKEN" >>history'
        )
        python_only = patched(case, {"pkg/more.py": ""})
        native = patched(case, {"factor.c": "3\n"})
        assert shell(case, "cat history", python_only).output_tail == "online::\n"
        assert shell(case, "cat history", native).output_tail == "online::\noffline:1:\n"
    observed = case.observe("it", native, case.plain)
    assert observed.verdicts == ("failed", "passed")
    assert [(t.build.rebuilt, t.build.caveat) for t in observed.trials] == [
        (True, None),
        (False, None),
    ]


def test_tests_cannot_change_a_build(prepared):
    require(sandbox.available(), sandbox.why_unavailable())
    case = prepared(f"{COMPILE}; touch $TRIAGE_BUILD/extra.py")
    assert shell(case, "chmod +w pkg/native.py; echo >pkg/native.py").status != 0
    assert shell(case, "chmod +w $TRIAGE_BUILD; rm -f $TRIAGE_BUILD/extra.py").status != 0
    assert shell(case, "rm pkg/native.py").status == 0
    assert case.observe("it", case.plain).verdicts == ("passed",)


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("ending", "seconds", "fault"),
    [("sleep 0.2; false; true", 60, "exited with status 1"), ("sleep 60", 2, "deadline of 2 s")],
)
def test_a_failing_prepare_is_a_problem_and_leaves_no_build(prepared, home, ending, seconds, fault):
    case = prepared(f"{COMPILE}; cat stamp; echo no compiler; {ending}", prepare_seconds=seconds)
    trial, again = (case.trial("it", replace(case.plain, repeat=n)) for n in range(2))
    assert fault in trial.problem and "no compiler" in trial.problem
    assert trial.record is None and trial.seconds > 0.2
    assert again.problem == trial.problem
    assert list((home / "builds").iterdir()) == []


def test_the_checkout_is_laid_over_an_installed_copy(prepared, project):
    project.commit({"pkg/old.py": "", "pkg/generated.py": ""})
    project.repository.git("rm", "-q", "pkg/old.py", "pkg/generated.py")
    project.commit({".gitignore": "generated.py\n"})
    case = prepared(INSTALL)
    assert shell(case, "python -c 'import extra, pkg.generated'").status == 0
    assert "No module named 'pkg.old'" in shell(case, "python -c 'import pkg.old'").output_tail
    broken = patched(case, {"pkg/__init__.py": "def scale(x):\n    return x\n"})
    observed = case.observe("it", case.plain, broken)
    assert observed.verdicts == ("passed", "failed")
    assert (observed.trials[1].build.laid_over, observed.trials[1].build.caveat) == (("pkg",), None)


def test_no_built_file_is_placed_through_a_link(tmp_path):
    tree, outside = tmp_path / "tree", tmp_path / "outside"
    for folder in (tree, outside / "inner"):
        folder.mkdir(parents=True)
    (tree / "pkg").symlink_to(outside)
    create_links(tree, dict.fromkeys(["pkg/a", "pkg/inner/a", "pkg/new/a", "plain/a"], "target"))
    assert list(outside.rglob("*")) == [outside / "inner"]
    assert os.readlink(tree / "plain/a") == "target"


@pytest.mark.thorough
def test_a_build_of_another_commit_is_disclosed_and_bisected_only_across_python(prepared, project):
    nightly = project.head
    prepare = f'{INSTALL}\necho {nightly} >"$TRIAGE_BUILD/COMMIT"'
    project.commit({"README.md": "The same native sources."})
    case = prepared(prepare)
    assert case.trial("it", case.plain).build.caveat is None

    project.commit({"factor.c": "2 \n"})
    culprit = project.commit(edits=[("pkg/__init__.py", "x * FACTOR", "x * FACTOR + 1")])
    project.commit({"README.md": "Later."})
    case = prepared(prepare)
    assert f"native build of commit {nightly[:10]}" in case.trial("it", case.plain).build.caveat
    assert case.run(Bisect(Arm("alone", case.plain))).commit == culprit

    project.commit({"factor.c": "2  \n"})
    project.commit({"README.md": "Later still."})
    case = prepared(prepare)
    for since in (None, nightly):
        turn = case.run(Bisect(Arm("alone", case.plain), since=since))
        assert (turn.commit, turn.gap) == (None, "other-build")


def test_prepare_has_a_repository_of_its_own(prepared, project):
    case = prepared("git diff --exit-code; git config core.x 1; git rev-parse HEAD >made-at")
    assert shell(case, "cat made-at").output_tail.strip() == project.head
