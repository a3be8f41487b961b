"""`accept` and `skip`: the two commands that waive a check, in a maintainer's name."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import islice

from triage.analysis.causes.judgement import judge
from triage.analysis.causes.table import candidates, waits_for_acceptance
from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.diagnosis.outdated.refresh import find_refresh
from triage.analysis.facts.results import PatchAttempt
from triage.analysis.gate.checks import Submission, Waiver
from triage.analysis.gate.static.weakening import WEAKENS_NOTHING
from triage.analysis.repair.editing.draft import fit_title
from triage.analysis.repair.skip_removal import without_skips
from triage.base.document import Block
from triage.base.git import GitError
from triage.base.pytest_ids import name_in
from triage.ingest.source.source_file import CannotEdit
from triage.investigation.groups import remeasure_at
from triage.investigation.steps.repair import MOST_RECIPE_ATTEMPTS
from triage.reports import replies
from triage.reports.machines import shows_nothing
from triage.service.review.iterations import ActiveIteration, Refused
from triage.service.review.revisions import revise_once
from triage.service.review.skip_conditions import clauses_for, why_any_driver
from triage.service.review.skip_gate import waivers_for
from triage.service.review.skip_writer import node_of, skip_files
from triage.store.queries.investigations import Investigation
from triage.store.tables.commands import CommandRow


def accept(turn: ActiveIteration, command: CommandRow) -> list[Block]:
    return revise_once(turn, "Accepted the new behaviour.", partial(_accepted, turn))


def skip(turn: ActiveIteration, command: CommandRow) -> list[Block]:
    return revise_once(turn, "Skipped, not fixed.", partial(_skipped, turn))


def _attempt(
    investigation: Investigation, patch: str, title: str, sentences: list[str]
) -> PatchAttempt:
    name = name_in(investigation.facts.test_name or "")
    others = tuple(part.id for part in investigation.parts[1:])
    title = fit_title(f"{title} {name}") + f" and {len(others)} more" * bool(others)
    summary = " ".join(dict.fromkeys(sentences))
    return PatchAttempt(patch, title, summary, shared_with=others, base=investigation.base)


def _accepted(turn: ActiveIteration, investigation: Investigation) -> PatchAttempt:
    context, scratch = turn.context(), turn.ctx.scratch
    edited = main = scratch.at(investigation.base)
    sentences = []
    for facts in (part.facts for part in investigation.parts):
        if facts.cause is None:
            raise Refused(replies.NOT_REPRODUCED)
        if (moved := remeasure_at(context, facts, investigation.base)) is None:
            why = context.moved and shows_nothing(context.moved)
            raise Refused(why or replies.passes_on(investigation.base))
        case, cause = moved
        files, sentence = _agreeing(case, cause, turn)
        own = scratch.with_files(main, files)
        try:
            edited = scratch.merged(edited, scratch.diff(main, own))
        except GitError:
            raise Refused(replies.NO_REFRESH) from None
        edited = without_skips(scratch, edited, case.plain.lift, case.test)
        sentences.append(sentence)
    attempt = _attempt(
        investigation, scratch.diff(main, edited), "Accept the new behaviour in", sentences
    )
    if investigation.fix and investigation.fix.patch == attempt.patch:
        return investigation.fix
    return replace(attempt, waivers=_acceptance(turn))


def _acceptance(turn: ActiveIteration) -> tuple[Waiver, ...]:
    return (Waiver(WEAKENS_NOTHING, turn.actor, "accept", _reason(turn)),)


def _agreeing(case: Case, cause: Cause, turn: ActiveIteration) -> tuple[Mapping[str, str], str]:
    """The files with which the test agrees with the product, and a sentence on the change."""
    if not waits_for_acceptance(cause):
        if (refresh := find_refresh(case, cause.failing, cause.culprit, intended=True)) is None:
            raise Refused(replies.NO_REFRESH)
        return refresh.files(case.main), refresh.sentence
    refusal = None
    for candidate in islice(candidates(case, cause.as_intended()), MOST_RECIPE_ATTEMPTS):
        edited = case.scratch.with_files(case.main, candidate.files)
        edited = without_skips(case.scratch, edited, case.plain.lift, case.test)
        submission = Submission(case.scratch.diff(case.main, edited), waivers=_acceptance(turn))
        if not (refusal := judge(case, cause, submission, thorough=False).refusal):
            return candidate.files, candidate.summary
    raise Refused(replies.no_recipe(refusal))


def _reason(turn: ActiveIteration) -> str:
    return " ".join(turn.asked.split())[:400]


def _skipped(turn: ActiveIteration, investigation: Investigation) -> PatchAttempt:
    scratch, all_facts = turn.ctx.scratch, [part.facts for part in investigation.parts]
    edited = main = scratch.at(investigation.base)
    sentences = []
    for facts in all_facts:
        if not (clauses := clauses_for(facts)):
            raise Refused(replies.NO_PLATFORM)
        try:
            node = node_of(facts, main)
            # A wider skip that cites the issue makes way for the narrow one.
            edited = without_skips(
                scratch, edited, facts.target.plain.lift if facts.target else (), node
            )
            edited = scratch.with_files(
                edited, skip_files(edited, node, facts, clauses, _reason(turn))
            )
        except CannotEdit as error:
            raise Refused(replies.cannot_skip(str(error))) from None
        places = [clause.words for clause in clauses if clause.words]
        sentences.append(replies.skips(node, places, facts, why_any_driver(facts)))
    attempt = _attempt(investigation, scratch.diff(main, edited), "Skip", sentences)
    return replace(attempt, waivers=waivers_for(all_facts, turn.actor, _reason(turn)))
