"""If the cause is a product bug, the patched test must still fail with that bug present."""

from dataclasses import replace

from triage.analysis.diagnosis.cause import Cause
from triage.analysis.gate.applied_patch import AppliedPatch
from triage.analysis.gate.coverage import LineCoverage, traced
from triage.analysis.gate.mutation.mutants import executed_functions
from triage.analysis.gate.policy import GatePolicy
from triage.analysis.gate.runs import RunTracker
from triage.analysis.jobs.experiments import Search
from triage.analysis.jobs.options import is_about_warnings
from triage.base.file_roles import is_prose
from triage.ingest.source.syntax import line_range


def _selects_other_code(change: AppliedPatch, cause: Cause, run: RunTracker) -> bool:
    failing = cause.failing.first("failed")
    control = cause.control and cause.control.first("passed")
    if not (failing and control):
        return False
    trials = run("traced, with the variable and without", traced(failing), traced(control))
    bad, good = map(LineCoverage.of, trials)
    for file, _, function in executed_functions(change.main, bad):
        differing = bad.ran[file] ^ good.ran.get(file, frozenset())
        if not differing.isdisjoint(line_range(function)):
            return True
    return False


def _product_bug(
    change: AppliedPatch, cause: Cause, policy: GatePolicy, run: RunTracker
) -> str | None:
    if cause.suspects_product:
        return f"the regression of {cause.culprit.commit[:10]}" if cause.culprit else "a regression"
    # A warning that is raised cuts the same code short, and selects no other.
    settings = [name for name in cause.settings if not is_about_warnings(name)]
    if policy.settings_may_expose_bug and settings and _selects_other_code(change, cause, run):
        return f"the failure of the code that {', '.join(settings)} selects"
    return None


def hidden_product_bug(
    change: AppliedPatch, cause: Cause, policy: GatePolicy, run: RunTracker
) -> str | None:
    """Return a refusal if the patch's changes to tests alone make the test pass."""
    tests = [file for file in change.files if not (change.is_product(file) or is_prose(file))]
    bug = _product_bug(change, cause, policy, run) if tests else None
    failing = cause.failing.first("failed")
    if bug is None or failing is None or failing.commit != change.case.plain.commit:
        return None
    conditions = replace(change.applied(failing), patches=(change.part(tests),))
    runs = 1 if cause.failing.always_failed else len(cause.failing.runs)
    label = "with only the patch's changes to tests"
    arm = replace(cause.failing.arm, label=label, conditions=conditions, runs=runs)
    (tally,) = change.case.run(Search((arm,))).tallies
    run.durations |= {each.key: 0.0 for each in tally.runs}
    if not tally.always_passed:
        return None
    return f"The old test catches {bug}. The new one passes with that code left as it is."
