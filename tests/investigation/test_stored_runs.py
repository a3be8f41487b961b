"""A failure that has stopped proves nothing, however often it was stored."""

import subprocess

import pytest

from tests.commands import TRIAGE, ci_log, triage_json
from tests.samples import LEAKY
from triage.analysis.causes.judgement import judge
from triage.analysis.causes.table import DETECTORS
from triage.analysis.diagnosis.diagnose import diagnose
from triage.analysis.gate.checks import Submission
from triage.analysis.jobs.arms import Arm
from triage.base.settings import Configuration
from triage.reports.causes import explanation

pytestmark = pytest.mark.usefixtures("short_searches")
TARGET = "test_a.py::test_target"
NO_OP = """\
diff --git a/lib.py b/lib.py
--- a/lib.py
+++ b/lib.py
@@ -3,2 +3,2 @@
 def double(n):
-    return n * factor()
+    return factor() * n
"""


@pytest.fixture
def dependency(project, maintainer, tmp_path):
    """A file outside the repository that makes the test fail until it holds 2."""
    file = tmp_path / "outside" / "factor"
    file.parent.mkdir()
    file.write_text("3")
    maintainer.configure(f'[sandbox]\nreadable = ["{file.parent}"]')
    product = f"def factor():\n    return int(open('{file}').read())\n"
    product += "def double(n):\n    return n * factor()\n"
    test = "import lib\ndef test_target():\n    assert lib.double(4) == 8\n"
    project.commit({"lib.py": product, "test_a.py": test})
    return file


@pytest.fixture
def failing(project, case_for, dependency):
    """The case, and runs in which its test failed."""
    project.commit({"README": "Doubles.\n"})
    configuration = Configuration(sandbox={"readable": [str(dependency.parent)]})
    case = case_for(TARGET, configuration=configuration)
    (tally,) = case.compare(Arm("alone", case.plain, 2))
    assert tally.always_failed
    return case, tally


@pytest.mark.thorough
def test_a_failure_that_ends_during_the_bisection_gets_no_culprit(failing, dependency):
    case, tally = failing
    finished = case.job_client.finished

    def mend_in_time(trial, *details):
        finished(trial, *details)
        if trial.conditions.fresh:
            dependency.write_text("2")

    case.job_client.finished = mend_in_time
    cause = diagnose(case, tally, DETECTORS)
    assert (cause.kind, cause.culprit) == ("unknown", None)
    assert "stopped by itself" in explanation(cause)


@pytest.mark.thorough
def test_a_patch_is_refused_if_the_failure_ended_before_it_ran(failing, dependency):
    case, tally = failing
    cause = diagnose(case, tally, DETECTORS)
    dependency.write_text("2")
    judgement = judge(case, cause, Submission(NO_OP), thorough=False)
    assert not judgement.accepted
    assert "stopped by itself" in judgement.refusal


@pytest.mark.thorough
def test_asking_again_notices_a_mended_dependency(project, maintainer, dependency, tmp_path):
    log = ci_log(project)
    assert maintainer.investigate("test_target", log)["outcome"] == "diagnosed"
    dependency.write_text("2")
    (tmp_path / "fix.diff").write_text(NO_OP)
    inputs = maintainer.inputs("test_target", log)
    verdict = triage_json("verify", tmp_path / "fix.diff", "--issue", *inputs, status=1)
    assert verdict["accepted"] is False
    assert maintainer.investigate("test_target", log)["outcome"] == "not-reproduced"


@pytest.mark.thorough
def test_two_investigations_at_once_share_one_patch(project, maintainer):
    project.commit(LEAKY)
    log = ci_log(project)
    issues = [("TestPlanner.test_default", log, 7), ("TestPlanner.test_grid", log, 8)]
    commands = [[*TRIAGE, "investigate", *maintainer.inputs(*issue)] for issue in issues]
    running = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for command in commands]
    assert [process.wait() for process in running] == [0, 0]
    (only,) = triage_json("list")
    assert len(triage_json("show", only["id"])["tests"]) == 2
