"""`fix`: take up the command's own request and the open findings, one at a time."""

from dataclasses import dataclass, replace
from functools import partial

from sqlalchemy.orm import Session

from triage.analysis.facts.command_lines import split_comment
from triage.analysis.facts.results import PatchAttempt
from triage.base.document import Block
from triage.reports import replies
from triage.reports.markdown import markdown
from triage.reports.replies import Handled, RevisionResult
from triage.reports.review_status import needs_a_person
from triage.service.review import patch_writer
from triage.service.review.diff_evidence import diff_shows, quoted_in, shown_by, still_shown
from triage.service.review.edited_comments import sync_edited_comments
from triage.service.review.feedback import points_in
from triage.service.review.findings import set_finding_state, sync_resolved_threads
from triage.service.review.iterations import ActiveIteration, Refused
from triage.service.review.patch_writer import ChangeRequest
from triage.service.review.revisions import revise, stored_attempt
from triage.service.review.suggestions import Anchor
from triage.store.database import read_session
from triage.store.tables.commands import Channel, CommandRow
from triage.store.tables.comments import CommentRow
from triage.store.tables.iterations import FindingRow, findings_of, iterations_of, rounds_in
from triage.store.tables.messages import queue_message
from triage.store.tables.threads import ThreadRole, thread_of


@dataclass(frozen=True)
class _Item:
    # Names its step within the iteration.
    key: str
    ask: ChangeRequest
    # None for the command's own words.
    finding: int | None = None


def fix(turn: ActiveIteration, command: CommandRow) -> list[Block]:
    investigation = turn.ctx.investigation()
    if not all(part.facts.cause for part in investigation.parts):
        raise Refused(replies.NOT_REPRODUCED)
    if command.channel == Channel.SERVICE:
        if investigation.current and investigation.current.is_skip:
            raise Refused(replies.SKIP_STAYS)
        _check_rounds(turn)
        items = [_Item("command", ChangeRequest(command.text, command.actor, from_ci=True))]
    else:
        items = _items(turn, command)
    if not items:
        raise Refused(replies.NOTHING_TO_FIX)
    handled = [_take_up(turn, item) for item in items]
    final = turn.ctx.investigation().current
    with turn.storing() as (session, _):
        turn.row(session).verdict = replies.verdicts([each.result for each in handled])
    return replies.fixed([_as_it_ended(turn, each, final) for each in handled], turn.ctx.id)


def _as_it_ended(turn: ActiveIteration, handled: Handled, final: PatchAttempt | None) -> Handled:
    """The patch for a later request may have undone this one."""
    if not (handled.shown and final) or still_shown(_shown(turn, handled), final.patch):
        return handled
    return replace(handled, shown=False, result=RevisionResult(reason=replies.UNDONE))


def _shown(turn: ActiveIteration, handled: Handled) -> dict[str, list[str]]:
    """The rows of the patch for which a request was ticked."""
    result = handled.result
    before, after = (stored_attempt(turn, number) for number in (result.revises, result.patch_id))
    assert after is not None
    if result.unchanged:
        return quoted_in(handled.text, after.patch)
    return shown_by(before.patch if before else "", after.patch)


def _check_rounds(turn: ActiveIteration) -> None:
    """The limit stops only what nobody asked for. A person's command is the help it asks for."""
    with turn.storing() as (session, row):
        rounds = rounds_in([each for each in iterations_of(session, row.id) if each.id != turn.id])
        if rounds < turn.ctx.section.review.rounds:
            return
        if draft := thread_of(session, row.id, ThreadRole.DRAFT):
            text = markdown(replies.said(needs_a_person(turn.ctx.section.review.rounds)))
            queue_message(session, f"rounds:{draft.id}", draft.repository, draft.number, text)
    raise Refused(needs_a_person(rounds))


def _items(turn: ActiveIteration, command: CommandRow) -> list[_Item]:
    """Chosen once: feedback that comes later waits for the next command."""
    if turn.noted("findings") is None:
        sync_edited_comments(turn.ctx)
        sync_resolved_threads(turn.ctx)
        with turn.storing() as (session, row):
            still_open = [each for each in findings_of(session, row.id) if each.state == "open"]
            for finding in still_open:
                finding.raised_in = finding.raised_in or turn.number
            requests = [each for each in still_open if each.kind == "request"]
            # What a model has revised for already is tried again only if nothing else is asked.
            fresh = [each for each in requests if not each.proof_url]
            chosen = (
                fresh if fresh or not patch_writer.points_at_findings(command.text) else requests
            )
            turn.note(session, "findings", [each.id for each in chosen])
    with read_session(turn.ctx.service.database) as session:
        findings = [session.get_one(FindingRow, number) for number in turn.noted("findings")]
        items = [_Item(f"finding {each.id}", _ask(session, each), each.id) for each in findings]
    items.sort(key=lambda item: not item.ask.is_exact)
    comment = command.comment
    # A bare command below some requests gets them as its text, and they are findings too.
    covered = comment and split_comment(comment.body)[0].strip() == command.text.strip()
    if patch_writer.points_at_findings(command.text) or (
        covered and any(finding.comment_id == command.comment_id for finding in findings)
    ):
        return items
    return [*_own_items(command), *items]


def _own_items(command: CommandRow) -> list[_Item]:
    """A given change meets only the request that it comes with, so any others stand apart."""
    anchor = Anchor.of(command.comment.details) if command.comment else None
    whole = ChangeRequest(command.text, command.actor, anchor)
    points = points_in(command.text, inline=anchor is not None) if whole.is_exact else []
    asks = [replace(whole, text=point.text) for point in points if point.kind == "request"]
    return [
        _Item(f"command {number}", ask)
        for number, ask in enumerate(asks if any(ask.is_exact for ask in asks) else [whole])
    ]


def _ask(session: Session, finding: FindingRow) -> ChangeRequest:
    comment = session.get(CommentRow, finding.comment_id) if finding.comment_id else None
    anchor = Anchor.of(comment.details) if comment else None
    return ChangeRequest(finding.text, finding.author, anchor, is_finding=True)


def _take_up(turn: ActiveIteration, item: _Item) -> Handled:
    ask, key = item.ask, item.key
    if ask.is_exact:
        result = revise(turn, key, partial(patch_writer.apply_given_change, turn, ask))
    else:
        result = _by_the_model(turn, key, ask)
    before, after = (stored_attempt(turn, number) for number in (result.revises, result.patch_id))
    shown = bool(result.accepted) and ask.is_exact
    if result.accepted and after and not (shown or ask.from_ci):
        shown = diff_shows(ask.text, patch_writer.change_between(turn, before, after), after.patch)
    handled = Handled(ask.author, ask.text, result, shown, ask.is_exact, ask.from_ci)
    if item.finding and not turn.noted(f"{key} settled"):
        rows = _shown(turn, handled) if shown else None
        with turn.storing() as (session, _):
            finding = session.get_one(FindingRow, item.finding)
            set_finding_state(session, finding, handled.state, replies.fate(handled), result.url)
            finding.shown = rows
            turn.note(session, f"{key} settled", True)
    return handled


def _by_the_model(turn: ActiveIteration, key: str, ask: ChangeRequest) -> RevisionResult:
    results: list[RevisionResult] = []
    for number in range(turn.ctx.service.configuration.model.attempts):
        refused = [a for result in results if (a := stored_attempt(turn, result.patch_id))]
        results.append(
            revise(
                turn, f"{key}.{number}", partial(patch_writer.write_by_model, turn, ask, refused)
            )
        )
        if results[-1].accepted is not False and not results[-1].retry:
            break
    # The gate's reason says more than that the model then gave up.
    judged = [result for result in results if result.accepted is not None]
    return replace((judged or results)[-1], retry=False)
