"""`accept` and `skip`: the two commands that waive a check, in a maintainer's name."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import islice

from triage.case import Case
from triage.diagnosis.cause import Cause
from triage.diagnosis.expectations import find_refresh
from triage.git import GitError
from triage.investigation.dossier import Attempt
from triage.investigation.groups import on_main
from triage.investigation.repairing import MOST_RECIPE_ATTEMPTS
from triage.proof.checks import Submission, Waiver
from triage.proof.gate import judge
from triage.proof.reading.weakening import NAME as WEAKENS_NOTHING
from triage.repair.editing.draft import fitted
from triage.repair.recipes import candidates, waits_for_acceptance
from triage.repair.reenabling import reenabled
from triage.reports import replies
from triage.reports.document import Block
from triage.reports.machines import shows_nothing
from triage.review.platforms import clauses_for, why_any_driver
from triage.review.revising import revise_once
from triage.review.skip_proof import waivers_for
from triage.review.skips import node_of, skip_files
from triage.review.turns import Refused, Turn
from triage.source.names import name_in
from triage.source.parsed import CannotEdit
from triage.store.commands import CommandRow
from triage.store.reading import Standing


def accept(turn: Turn, command: CommandRow) -> list[Block]:
    return revise_once(turn, "Accepted the new behaviour.", partial(_accepted, turn))


def skip(turn: Turn, command: CommandRow) -> list[Block]:
    return revise_once(turn, "Skipped, not fixed.", partial(_skipped, turn))


def _attempt(standing: Standing, patch: str, title: str, sentences: list[str]) -> Attempt:
    name = name_in(standing.dossier.test_name or "")
    others = tuple(part.id for part in standing.parts[1:])
    title = fitted(f"{title} {name}") + f" and {len(others)} more" * bool(others)
    summary = " ".join(dict.fromkeys(sentences))
    return Attempt(patch, title, summary, shared_with=others, base=standing.base)


def _accepted(turn: Turn, standing: Standing) -> Attempt:
    context, drafts = turn.context(), turn.work.drafts
    edited = main = drafts.at(standing.base)
    sentences = []
    for dossier in (part.dossier for part in standing.parts):
        if dossier.cause is None:
            raise Refused(replies.NOT_REPRODUCED)
        if (moved := on_main(context, dossier, standing.base)) is None:
            why = context.moved and shows_nothing(context.moved)
            raise Refused(why or replies.passes_on(standing.base))
        case, cause = moved
        files, sentence = _agreeing(case, cause, turn)
        own = drafts.with_files(main, files)
        try:
            edited = drafts.merged(edited, drafts.diff(main, own))
        except GitError:
            raise Refused(replies.NO_REFRESH) from None
        edited = reenabled(drafts, edited, case.plain.lift, case.test)
        sentences.append(sentence)
    attempt = _attempt(
        standing, drafts.diff(main, edited), "Accept the new behaviour in", sentences
    )
    if standing.fix and standing.fix.patch == attempt.patch:
        return standing.fix
    return replace(attempt, waivers=_acceptance(turn))


def _acceptance(turn: Turn) -> tuple[Waiver, ...]:
    return (Waiver(WEAKENS_NOTHING, turn.actor, "accept", _reason(turn)),)


def _agreeing(case: Case, cause: Cause, turn: Turn) -> tuple[Mapping[str, str], str]:
    """The files with which the test agrees with the product, and a sentence on the change."""
    if not waits_for_acceptance(cause):
        if (refresh := find_refresh(case, cause.failing, cause.culprit, intended=True)) is None:
            raise Refused(replies.NO_REFRESH)
        return refresh.files(case.main), refresh.sentence
    refusal = None
    for candidate in islice(candidates(case, cause.as_intended()), MOST_RECIPE_ATTEMPTS):
        edited = case.drafts.with_files(case.main, candidate.files)
        edited = reenabled(case.drafts, edited, case.plain.lift, case.test)
        submission = Submission(case.drafts.diff(case.main, edited), waivers=_acceptance(turn))
        if not (refusal := judge(case, cause, submission, thorough=False).refusal):
            return candidate.files, candidate.summary
    raise Refused(replies.no_recipe(refusal))


def _reason(turn: Turn) -> str:
    return " ".join(turn.asked.split())[:400]


def _skipped(turn: Turn, standing: Standing) -> Attempt:
    drafts, dossiers = turn.work.drafts, [part.dossier for part in standing.parts]
    edited = main = drafts.at(standing.base)
    sentences = []
    for dossier in dossiers:
        if not (clauses := clauses_for(dossier)):
            raise Refused(replies.NO_PLATFORM)
        try:
            node = node_of(dossier, main)
            # A wider skip that cites the issue makes way for the narrow one.
            edited = reenabled(
                drafts, edited, dossier.target.plain.lift if dossier.target else (), node
            )
            edited = drafts.with_files(
                edited, skip_files(edited, node, dossier, clauses, _reason(turn))
            )
        except CannotEdit as error:
            raise Refused(replies.cannot_skip(str(error))) from None
        places = [clause.words for clause in clauses if clause.words]
        sentences.append(replies.skips(node, places, dossier, why_any_driver(dossier)))
    attempt = _attempt(standing, drafts.diff(main, edited), "Skip", sentences)
    return replace(attempt, waivers=waivers_for(dossiers, turn.actor, _reason(turn)))
