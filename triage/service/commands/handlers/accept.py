"""`/agent accept`: change what the test expects, in a maintainer's name.

Alone, it has the test expect the new behaviour. With the name of a patch that the gate left to a
maintainer, it takes that patch.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import islice

from triage.analysis.causes.judgement import OF_INTENT, judge
from triage.analysis.causes.table import candidates, waits_for_acceptance
from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.diagnosis.outdated.refresh import find_refresh
from triage.analysis.facts.command_arguments import accepted_patch
from triage.analysis.facts.results import PatchAttempt
from triage.analysis.gate.checks import Submission, Waiver, fingerprint
from triage.analysis.gate.static.weakening import WEAKENS_NOTHING
from triage.analysis.repair.skip_removal import without_skips
from triage.base.document import Block
from triage.base.git import GitError
from triage.investigation.groups import remeasure_at
from triage.investigation.steps.repair import MOST_RECIPE_ATTEMPTS
from triage.reports import replies
from triage.reports.machines import shows_nothing
from triage.service.review.iterations import ActiveIteration, Refused
from triage.service.review.patch_gate import other_members, require_sandbox
from triage.service.review.revisions import group_attempt, revise_once
from triage.store.queries.investigations import Investigation
from triage.store.tables.commands import CommandRow

_GIVE_A_DIFF = "Give the change as a diff after `/agent fix`."
_NO_REFRESH = (
    "No expected value was found that, once refreshed, makes the test pass steadily. "
    + _GIVE_A_DIFF
)


def run(iteration: ActiveIteration, command: CommandRow) -> list[Block]:
    if named := accepted_patch(command.text):
        return revise_once(iteration, "Accepted the patch.", partial(_take, iteration, *named))
    return revise_once(iteration, "Accepted the new behaviour.", partial(_write, iteration))


def _take(
    iteration: ActiveIteration, name: str, reason: str, investigation: Investigation
) -> PatchAttempt:
    """Return the named patch, with waivers that hold for it alone."""
    if investigation.fix and fingerprint(investigation.fix.patch).startswith(name):
        return investigation.fix
    attempts = (attempt for part in investigation.parts for attempt in part.facts.attempts)
    named = [attempt for attempt in attempts if fingerprint(attempt.patch).startswith(name)]
    if len({fingerprint(attempt.patch) for attempt in named}) != 1:
        raise Refused(f"No single patch of this investigation is named `{name}`. {_GIVE_A_DIFF}")
    attempt = max(named, key=lambda each: each.id or 0)
    require_sandbox(iteration.context(), attempt)
    waiver = (iteration.actor, "accept", reason[:400], fingerprint(attempt.patch))
    return replace(
        attempt.unjudged(),
        waivers=tuple(Waiver(check, *waiver) for check in OF_INTENT),
        shared_with=other_members(investigation),
        base=attempt.base,
        pushed=attempt.pushed if attempt == investigation.current else None,
        words=attempt.words,
    )


def _write(iteration: ActiveIteration, investigation: Investigation) -> PatchAttempt:
    context, scratch = iteration.context(), iteration.ctx.scratch
    edited = main = scratch.at(investigation.base)
    sentences = []
    for facts in (part.facts for part in investigation.parts):
        if facts.cause is None:
            raise Refused(replies.NOT_REPRODUCED)
        if (moved := remeasure_at(context, facts, investigation.base)) is None:
            why = context.moved and shows_nothing(context.moved)
            raise Refused(why or replies.passes_on(investigation.base))
        case, cause = moved
        files, summary = _updated_test(case, cause, iteration)
        own = scratch.with_files(main, files)
        try:
            edited = scratch.merged(edited, scratch.diff(main, own))
        except GitError:
            raise Refused(_NO_REFRESH) from None
        edited = without_skips(scratch, edited, case.plain.lift, case.test)
        sentences.append(summary)
    patch = scratch.diff(main, edited)
    attempt = group_attempt(investigation, patch, "Accept the new behaviour in", sentences)
    if investigation.fix and investigation.fix.patch == attempt.patch:
        return investigation.fix
    return replace(attempt, waivers=_waivers(iteration))


def _waivers(iteration: ActiveIteration) -> tuple[Waiver, ...]:
    return (Waiver(WEAKENS_NOTHING, iteration.actor, "accept", iteration.waiver_reason),)


def _updated_test(
    case: Case, cause: Cause, iteration: ActiveIteration
) -> tuple[Mapping[str, str], str]:
    """Return the files in which the test expects the new behaviour, and a summary."""
    if not waits_for_acceptance(cause):
        if (refresh := find_refresh(case, cause.failing, cause.culprit, intended=True)) is None:
            raise Refused(_NO_REFRESH)
        return refresh.files(case.main), refresh.sentence
    refusal = None
    for candidate in islice(candidates(case, cause.as_intended()), MOST_RECIPE_ATTEMPTS):
        edited = case.scratch.with_files(case.main, candidate.files)
        edited = without_skips(case.scratch, edited, case.plain.lift, case.test)
        submission = Submission(case.scratch.diff(case.main, edited), waivers=_waivers(iteration))
        if not (refusal := judge(case, cause, submission, thorough=False).refusal):
            return candidate.files, candidate.summary
    why = f"The gate refused the change to the test: {refusal}" if refusal else "No recipe fits."
    raise Refused(f"{why} {_GIVE_A_DIFF}")
