"""What history adds: the commit that broke a test, or the one that fixed it."""

from dataclasses import replace

from triage.case import Case
from triage.diagnosis.cause import Cause, Culprit
from triage.diagnosis.contrast import confirmed, measured, to_bisect
from triage.diagnosis.expectations import find_refresh
from triage.jobs.arms import Arm, Tally
from triage.jobs.experiments import Bisect, Turn
from triage.jobs.statistics import passes_needed
from triage.source.roles import belongs_to_tests

# Rarer failures would need more runs at each commit than a bisection can afford.
MOST_TRIES = 60


def _bisected(case: Case, cause: Cause, request: Bisect) -> Cause:
    turn: Turn = case.run(request)
    if not (turn.commit and turn.parent):
        return replace(cause, turn=turn)
    subject = case.drafts.source.git("log", "-1", "--format=%s", turn.commit).strip()
    files = case.drafts.changed_files(case.drafts.at(turn.parent), case.drafts.at(turn.commit))
    culprit = Culprit(turn.commit, turn.parent, subject, tuple(files))
    return replace(cause, turn=turn, culprit=culprit)


def with_history(case: Case, cause: Cause) -> Cause:
    arm = to_bisect(cause.failing)
    if arm.runs <= MOST_TRIES:
        cause = _bisected(case, cause, Bisect(arm))
    if cause.kind == "unknown" and cause.failing.always_failed:
        refresh = find_refresh(case, cause.failing, cause.culprit)
        if refresh:
            return replace(cause, kind="outdated-expectation", refresh=refresh)
    if cause.culprit is None:
        return cause
    # A test that was steady until the product changed is reporting a bug; seeding would hide it.
    only_product = not any(map(belongs_to_tests, cause.culprit.files))
    if cause.kind == "unknown" or (cause.kind == "randomness" and only_product):
        return replace(cause, kind="regression")
    return cause


def fixed_since(case: Case, found: Tally) -> Cause | None:
    """For a failure at an older commit: the proof that main passes, and the commit that fixed it.

    None if main does not pass under the same conditions.
    """
    conditions = found.first("failed") or found.arm.conditions
    # A failure on a side branch says nothing of main, unless it is there where they part too.
    tips = (conditions.commit, case.plain.commit)
    base = case.drafts.source.git("merge-base", *tips, allowed=(0, 1)).strip()
    if base in ("", case.plain.commit):
        return None
    conditions = replace(conditions, commit=base)
    vary = ("seed",) if "order" in found.arm.vary else found.arm.vary
    failing = measured(case, Arm(found.arm.label, conditions, vary=vary))
    needed = passes_needed(failing.failed, len(failing.runs))
    if needed is None:
        return None
    same = replace(failing.arm, label="on main, under the same conditions", seconds=None)
    (control,) = case.compare(same.but(runs=max(needed, 3), commit=case.plain.commit))
    if not control.always_passed:
        return None
    failing, on_main = confirmed(case, failing, control)
    if not (failing.failed_afresh and on_main and on_main.always_passed):
        return None
    tip = to_bisect(failing).but(commit=case.plain.commit)
    cause = Cause("unknown", failing, on_main, as_found=Arm(found.arm.label, conditions))
    return _bisected(case, cause, Bisect(tip, "passed", since=conditions.commit))
