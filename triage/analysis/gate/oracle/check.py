"""The check "holds on other inputs": a product change must do more than satisfy the tests."""

from triage.analysis.diagnosis.cause import Cause, Culprit
from triage.analysis.gate.applied_patch import AppliedPatch
from triage.analysis.gate.checks import OTHER_INPUTS, Check, Finding
from triage.analysis.gate.oracle.comparison import ReplayComparison, ResultPoint
from triage.analysis.gate.oracle.product_changes import adds_constants, product_files, same_code
from triage.analysis.gate.oracle.removals import broken_import, undone_work
from triage.analysis.gate.oracle.replayer import Replayer
from triage.analysis.gate.oracle.results import ReplayReport
from triage.analysis.gate.oracle.special_cases import dropped_record, isolated_value
from triage.analysis.gate.phrases import listed
from triage.analysis.gate.static.weakening.records import loses_entries, only_adds_entries
from triage.base.file_roles import is_data, is_python

LEAST_INPUTS = 3
_NO_ORACLE = "No earlier version of this code is known to be right, so none was compared with it."
_ONLY_TESTS = " All that is known is that the change passes the project's tests."


def holds_on_other_inputs(change: AppliedPatch, cause: Cause | None) -> list[Check]:
    """Return the check, or none if the product is unchanged. The test must pass already."""
    files = product_files(change, cause)
    if not files:
        return []
    if broken := broken_import(change, files):
        return [Check(OTHER_INPUTS, False, broken)]
    if cause is None:
        return [Check(OTHER_INPUTS, None, _NO_ORACLE + _ONLY_TESTS)]
    replayer = Replayer(change, cause, files)
    passed, detail = _answer(replayer, _regression(change, cause))
    detail += _ONLY_TESTS * (passed is None)
    return [Check(OTHER_INPUTS, passed, detail, runs=replayer.run.keys)]


def _regression(change: AppliedPatch, cause: Cause) -> Culprit | None:
    """Return the culprit if the product was right before it. New data may be intended."""
    # Once main passes, the culprit is the commit that fixed it.
    if cause.culprit is None or cause.failing.arm.conditions.commit != change.case.plain.commit:
        return None
    files = [file for file in cause.culprit.files if change.is_product(file)]
    good, bad = map(change.case.scratch.at, (cause.culprit.parent, cause.culprit.commit))
    tables = [file for file in files if only_adds_entries(file, good, bad)]
    fixes_data = cause.refresh is None and any(is_data(f) and f in change.files for f in files)
    fixes_table = any(loses_entries(file, change.main, change.patched) for file in tables)
    only_data = all(is_data(file) or file in tables for file in files)
    return cause.culprit if fixes_data or fixes_table or not only_data else None


def _answer(replayer: Replayer, culprit: Culprit | None) -> Finding:
    change, files = replayer.change, replayer.files
    if dropped := dropped_record(change, replayer.cause, replayer.run):
        return False, dropped
    earlier = [change.main]
    undone = undone_work(change, culprit, files) if culprit else []
    if culprit:
        earlier.append(good := change.case.scratch.at(culprit.parent))
        restores = all(f in culprit.files and same_code(f, good, change.patched) for f in files)
        if restores and not undone:
            return True, f"It restores {listed(files)} to the last good commit, {good.commit[:10]}."
    suspect = any(
        all(adds_constants(file, side, change.patched) for side in earlier)
        for file in filter(is_python, files)
    )
    if not (culprit or suspect):
        return None, _NO_ORACLE
    if not (replayer.failing.target and replayer.recording.sequences):
        unrecorded = "The test makes no call into the product that could be recorded and repeated."
        return None, unrecorded if culprit else _NO_ORACLE
    patched, unpatched = _replayed(replayer)
    passed, detail = None, _NO_ORACLE
    if culprit:
        comparison = ReplayComparison(replayer, culprit, patched, unpatched)
        passed, detail = _compared(comparison, "the test's own inputs")
        needs_more = passed is not False and _has_little_to_vary(comparison)
        if needs_more and (wider := replayer.with_neighbours()):
            comparison = ReplayComparison(wider, culprit, *_replayed(wider))
            passed, detail = _compared(comparison, "the tests' own inputs")
    if passed is None and suspect and (isolated := isolated_value(patched, unpatched)):
        return False, isolated
    if undone and passed is not False:
        loss = f"It also undoes what later commits did to {listed(undone)}."
        passed, detail = None, f"{detail} {loss}"
    return passed, detail


def _replayed(replayer: Replayer) -> list[ReplayReport]:
    main, patch = replayer.change.case.plain.commit, replayer.change.patch
    sides = (replayer.on(main, patch), replayer.on(main))
    return replayer.replay("nearby inputs, with the patch and without", *sides)


def _has_little_to_vary(comparison: ReplayComparison) -> bool:
    calls = (call for calls in comparison.replayer.recording.sequences for call in calls)
    return len(comparison.nearby) < LEAST_INPUTS or any(call.empty for call in calls)


def _compared(comparison: ReplayComparison, given: str) -> Finding:
    good = f"the last good commit, {comparison.culprit.parent[:10]}"
    if wrong := comparison.counterexample():
        return False, _describe_difference(comparison, wrong, good)
    if comparison.differences:
        first = min(comparison.differences, key=lambda point: not point.is_recorded)
        doubt = "That may be meant: it could not be traced to the regression or to a fault."
        return None, f"{_describe_difference(comparison, first, good)} {doubt}"
    if why := _why_not_comparable(comparison):
        return None, f"It could not be compared with {good}: {why}."
    inputs = len(comparison.nearby)
    return True, f"On {given} and {inputs} near them, it agrees with {good}."


def _why_not_comparable(comparison: ReplayComparison) -> str | None:
    replayer = comparison.replayer
    reached = replayer.recording.reached
    if not comparison.fixed:
        if comparison.unstable:
            return "the results there vary from run to run"
        return "the regression does not show when the test's calls are repeated outside it"
    if len(comparison.nearby) < LEAST_INPUTS:
        return "too few inputs near the test's are valid there"
    unreached = [
        name
        for file, names in replayer.patched.items()
        for name in names
        if name.rpartition(".")[2] not in reached.get(file, ())
    ]
    return f"the test does not call {listed(unreached)}" if unreached else None


def _describe_difference(comparison: ReplayComparison, point: ResultPoint, good: str) -> str:
    old, new = point.of(comparison.good), point.of(comparison.patched)
    assert old and new
    varied = next(iter(comparison.patched.inputs[point.input].results.values()))
    after = f"After `{varied.call}`, " if varied is not new and not point.is_recorded else ""
    return (
        f"{after}`{new.call}` {new.describe(point.part)} with the patch, "
        f"but {old.describe(point.part)} at {good}."
    )
