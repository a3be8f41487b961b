"""The steps that write patches, one at a time, and put each through the gate."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from triage.case import Case
from triage.git import GitError, Snapshot
from triage.investigation.context import Context
from triage.investigation.dossier import Attempt, Conclusion, Dossier
from triage.investigation.groups import fixes_too, group_for, judged_on
from triage.investigation.memory import refutation_of, reviewed_patch
from triage.investigation.modelling import model_attempt
from triage.investigation.stages import Event
from triage.proof.checks import Check, Submission, Unreproduced
from triage.proof.gate import judge
from triage.repair.recipes import candidates
from triage.repair.reenabling import reenabled
from triage.source.names import name_in
from triage.store.investigations import Step
from triage.store.reading import Standing

MOST_RECIPE_ATTEMPTS = 8


def write_patch(context: Context, dossier: Dossier) -> Step:
    if submission := dossier.request.submission:
        attempt = Attempt(submission.patch, "The submitted patch", "", author="submitted")
        if dossier.attempts:
            return Step(Event.CONCLUDED, "the patch is refused")
        if submission.commit and context.unsafe:
            reason = f"A pull request runs only in the sandbox: {context.unsafe}"
            return Step(Event.CONCLUDED, reason, {"conclusion": Conclusion("blocked", reason)})
        return Step(Event.PATCH_WRITTEN, "submitted", attempt=attempt)
    assert dossier.cause is not None
    case, group = context.case(dossier), group_for(context)
    tried = {(attempt.patch, attempt.shared_with) for attempt in dossier.attempts}
    mechanical = _mechanical(case, dossier, group, reviewed_patch(context))
    untried = (a for a in mechanical if (a.patch, a.shared_with) not in tried)
    written: Attempt | str | None = None
    if len(tried) < MOST_RECIPE_ATTEMPTS:
        written = next(untried, None)
    if written is None and _is_repairable(dossier):
        written = model_attempt(context, dossier)
    if isinstance(written, Attempt):
        return Step(Event.PATCH_WRITTEN, written.title, attempt=written)
    step = _conclude(dossier, written)
    if group and not group.fix:
        reason = f"it has the cause of investigation {group.id}"
        return replace(step, event=Event.SHARES_A_CAUSE, reason=reason, joins=group.id)
    return step


def _conclude(dossier: Dossier, reason: str | None) -> Step:
    """End without a patch."""
    conclusion = Conclusion("already-fixed" if dossier.fixed_since else "diagnosed", reason)
    return Step(Event.CONCLUDED, reason or conclusion.outcome, {"conclusion": conclusion})


def _is_repairable(dossier: Dossier) -> bool:
    cause = dossier.cause
    assert cause is not None
    on_main = cause.failing.arm.conditions.commit == dossier.request.main
    return on_main and not cause.stopped and not (cause.refresh and cause.refresh.held)


def _mechanical(
    case: Case, dossier: Dossier, group: Standing | None, reviewed: Attempt | None
) -> Iterator[Attempt]:
    """Patches for the whole group first, then what reviewers made of ours, then new ones."""
    if group and _is_repairable(dossier):
        yield from _shared(case, dossier, group)
    if reviewed and not dossier.fixed_since:
        yield reviewed
    yield from _own(case, dossier)


def _own(case: Case, dossier: Dossier) -> Iterator[Attempt]:
    assert dossier.cause is not None
    if dossier.fixed_since and (patch := _patch(case, case.main, [dossier])):
        name = name_in(case.test)
        yield Attempt(patch, f"Re-enable {name}", "Removes the skip; the test passes as it is.")
    for candidate in candidates(case, dossier.cause) if _is_repairable(dossier) else ():
        edited = case.drafts.with_files(case.main, candidate.files)
        if patch := _patch(case, edited, [dossier]):
            yield Attempt(patch, candidate.title, candidate.summary)


def _shared(case: Case, dossier: Dossier, group: Standing) -> Iterator[Attempt]:
    everyone = [dossier, *(part.dossier for part in group.parts)]
    members = tuple(part.id for part in group.parts)

    def combined(first: Attempt, *more: Attempt) -> Iterator[Attempt]:
        # Patches that do not fit together, or no longer fit main, leave the tests apart.
        with suppress(GitError):
            patched = case.drafts.patched(case.main, [a.patch for a in (first, *more)])
            summary = " ".join(dict.fromkeys(attempt.summary for attempt in (first, *more)))
            patch = _patch(case, patched, everyone)
            yield replace(first.unjudged(), patch=patch, summary=summary, shared_with=members)

    theirs = [group.fix] if group.fix and not group.fix.is_skip else []
    if theirs:
        yield from combined(*theirs)
    for attempt in _own(case, dossier):
        yield from combined(*theirs, attempt)


def _patch(case: Case, edited: Snapshot, dossiers: list[Dossier]) -> str:
    for plain in (dossier.target.plain for dossier in dossiers if dossier.target):
        edited = reenabled(case.drafts, edited, plain.lift, plain.target)
    return case.drafts.diff(case.main, edited)


def _up_to_date(context: Context, dossier: Dossier) -> Attempt:
    """The patch to prove: the last one, or the group's if a group has formed since a recipe's."""
    attempt = dossier.attempts[-1]
    group = group_for(context) if attempt.author == "recipe" else None
    if group is None or not _is_repairable(dossier):
        return attempt
    if set(attempt.shared_with) == {part.id for part in group.parts}:
        return attempt
    tried = {(earlier.patch, earlier.shared_with) for earlier in dossier.attempts}
    shared = _shared(context.case(dossier), dossier, group)
    untried = (replace(a, id=attempt.id) for a in shared if (a.patch, a.shared_with) not in tried)
    return next(untried, attempt)


def prove_patch(context: Context, dossier: Dossier) -> Step:
    attempt, submitted = _up_to_date(context, dossier), dossier.request.submission
    submission = submitted or Submission(attempt.patch, waivers=attempt.waivers)
    failure = dossier.cause or _unreproduced(dossier)
    judgement = judge(context.case(dossier), failure, submission, thorough=bool(submitted))
    group = group_for(context) if attempt.shared_with else None
    if judgement.accepted and attempt.shared_with:
        others = _for_the_others(context, dossier, attempt, group)
        judgement = replace(judgement, checks=judgement.checks + others)
    judgement = replace(judgement, checks=judgement.checks + refutation_of(context, attempt.patch))
    attempt = attempt.judged(judgement)
    if judgement.refusal:
        return Step(Event.PATCH_REFUSED, judgement.refusal, attempt=attempt)
    facts = {"conclusion": Conclusion("already-fixed" if dossier.fixed_since else "fix-proposed")}
    if group:
        reason = f"one patch passed the gate for it and for investigation {group.id}"
        return Step(Event.SHARES_A_CAUSE, reason, facts, attempt, joins=group.id)
    return Step(Event.PATCH_PROVED, "the patch passed the gate", facts, attempt)


def _unreproduced(dossier: Dossier) -> Unreproduced | None:
    ended = dossier.conclusion
    if ended is None:
        return None
    reason = {
        "not-reproduced": "the failure did not occur here without the patch",
        "needs-hardware": f"it fails on {ended.reason}, which this machine lacks",
        "test-gone": "the test is not on main",
    }.get(ended.outcome, f"the test could not be run: {ended.reason}")
    return Unreproduced(reason, tried=ended.outcome == "not-reproduced")


def _for_the_others(
    context: Context, dossier: Dossier, attempt: Attempt, group: Standing | None
) -> tuple[Check, ...]:
    if group is None or {part.id for part in group.parts} != set(attempt.shared_with):
        return (Check("fixes the other tests", False, "The group of tests changed meanwhile."),)
    checks, main = [], dossier.request.main
    submission = Submission(attempt.patch, waivers=attempt.waivers)
    for other in (part.dossier for part in group.parts):
        known = other.fix
        if known and (known.patch, known.base or other.request.main) == (submission.patch, main):
            checks.append(fixes_too(other, known.judgement))
        else:
            checks.append(fixes_too(other, judged_on(context, other, main, submission)))
    return tuple(checks)
