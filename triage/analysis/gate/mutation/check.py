"""It can still fail: the issue's test, and every other that the patch alters."""

from triage.analysis.diagnosis.cause import Cause
from triage.analysis.gate.added_tests import added_tests_alone
from triage.analysis.gate.applied_patch import AppliedPatch
from triage.analysis.gate.checks import Check
from triage.analysis.gate.mutation.comparison import Runs
from triage.analysis.gate.mutation.product_bug import overlooked
from triage.analysis.gate.mutation.subjects import issue_subject, other_subjects
from triage.analysis.gate.mutation.tester import Guard
from triage.analysis.gate.neighbours import Neighbours
from triage.analysis.gate.phrases import function_name, listed
from triage.base.file_roles import is_prose

CAN_STILL_FAIL = "can still fail"


def can_still_fail(change: AppliedPatch, cause: Cause | None, neighbours: Neighbours) -> Check:
    run = Runs(change.case)

    def answer(passed: bool | None, detail: str) -> Check:
        added = added_tests_alone(change, neighbours, run) if passed else []
        return Check(CAN_STILL_FAIL, passed, " ".join([detail, *added]), True, tuple(run.made))

    if cause and (reason := overlooked(change, cause, run)):
        return answer(False, reason)
    subjects, idle = other_subjects(change, cause, neighbours)
    if idle:
        names = listed([function_name(test) for test in idle])
        return answer(None, f"The patch alters {names}, which passes nowhere here.")
    findings = []
    for subject in [issue_subject(change, cause), *subjects] if cause else subjects:
        findings.append(Guard(change, subject, run).finding())
        if not findings[-1].passed:
            return answer(findings[-1].passed, findings[-1].detail)
    if findings:
        return answer(True, listed([finding.detail for finding in findings], " "))
    if all(change.is_product(file) or is_prose(file) for file in change.files):
        return answer(True, "The patch alters no test, and no test that runs here reaches it.")
    if neighbours.known.keys() < {r.test for t in neighbours.watching for r in t.records}:
        return answer(True, "The patch adds tests, and alters none.")
    return answer(None, "No test that the patch could weaken passes here.")
