"""Keep the findings: make them from comments, answer the questions, and see who resolves them."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from triage.analysis.facts.command_arguments import ParsedCommand
from triage.analysis.facts.command_lines import split_comment
from triage.analysis.facts.command_parser import parse_command
from triage.analysis.facts.stages import IN_A_ROUND, Stage
from triage.github.errors import UnavailableError
from triage.github.threads import review_threads
from triage.reports import questions, replies
from triage.reports.markdown import markdown
from triage.service.review.diff_evidence import still_shown
from triage.service.review.feedback import Point, points_in
from triage.service.review.iterations import draft_head, finish_iteration, iteration_for
from triage.service.runtime.context import ReconcileContext
from triage.store.database import read_session
from triage.store.tables.commands import CommandRow, unanswered_commands
from triage.store.tables.comments import CommentRow
from triage.store.tables.iterations import (
    FindingRow,
    IterationRow,
    add_iteration,
    findings_of,
    iterations_of,
    last_round,
)
from triage.store.tables.marks import get_mark, set_mark
from triage.store.tables.messages import queue_message
from triage.store.tables.threads import ThreadRole, ThreadRow, thread_at, threads_of

# Polling does not see a thread being resolved.
THREAD_POLLS = 10
_CONTROLS = ("pause", "resume", "stop", "trust")
_TAKE_THEIR_TEXT = ("fix", "accept", "skip", "lgtm", "stop")


def set_finding_state(
    session: Session, finding: FindingRow, state: str, reason: str | None, url: str | None = None
) -> None:
    last = last_round(iterations_of(session, finding.investigation_id))
    finding.state, finding.reason, finding.proof_url = state, reason, url
    finding.settled_in = None if state == "open" else last


def _read_mark(place: ThreadRow | CommentRow) -> str:
    return f"review:read:{place.repository}#{place.number}"


def _unread(session: Session, number: int) -> list[CommentRow]:
    comments: list[CommentRow] = []
    for thread in threads_of(session, number):
        place = {"repository": thread.repository, "number": thread.number}
        last = get_mark(session, _read_mark(thread)).get("comment", 0)
        heeded = select(CommentRow).filter_by(**place, heeded=True).where(CommentRow.id > last)
        comments += session.scalars(heeded.order_by(CommentRow.id)).all()
    return comments


def _unrecorded(session: Session, number: int) -> list[CommandRow]:
    """Commands that were answered elsewhere, and whose iterations do not say so yet."""
    done = select(CommandRow).filter_by(investigation_id=number, admitted=True)
    done = done.outerjoin(IterationRow, IterationRow.command_id == CommandRow.id)
    done = done.where(CommandRow.answered_at.is_not(None), IterationRow.finished_at.is_(None))
    told = CommandRow.name.in_(_CONTROLS) | IterationRow.id.is_not(None)
    return list(session.scalars(done.where(told).order_by(CommandRow.id)))


def record_feedback(ctx: ReconcileContext) -> None:
    """Store what people have said and done since the last look, in the order of writing."""
    with read_session(ctx.service.database) as session:
        if not (_unread(session, ctx.id) or _unrecorded(session, ctx.id)):
            return
    with ctx.service.database.begin() as session:
        comments = _unread(session, ctx.id)
        for comment in comments:
            set_mark(session, _read_mark(comment), {"comment": comment.id})
        news: list[CommentRow | CommandRow] = [*comments, *_unrecorded(session, ctx.id)]
        for each in sorted(news, key=lambda each: each.written_at):
            if isinstance(each, CommentRow):
                _add_findings(session, ctx.id, each)
            else:
                finish_iteration(session, iteration_for(session, ctx.id, each), each.answer)


def points_of(comment: CommentRow, body: str) -> list[Point]:
    inline = comment.kind == "inline"
    opens_a_thread = inline and comment.thread_start == comment.github_id
    demanding = opens_a_thread or comment.details.get("state") == "changes_requested"
    above, commands = split_comment(body)
    points = points_in(above, inline=inline, demanding=demanding)
    for text in commands:
        if (
            isinstance(said := parse_command(text), ParsedCommand)
            and said.name not in _TAKE_THEIR_TEXT
        ):
            below = points_in(text.strip().partition("\n")[2], inline=inline)
            # "Please do not push yet" is said of us, and not of the patch.
            points += [point for point in below if parse_command(point.text).name != "pause"]
    return points


def add_finding(session: Session, number: int, comment: CommentRow, point: Point) -> None:
    finding = FindingRow(investigation_id=number, comment_id=comment.id, url=comment.url)
    finding.author, finding.kind, finding.text = comment.author, point.kind, point.text
    finding.state = "open"
    session.add(finding)


def _add_findings(session: Session, number: int, comment: CommentRow) -> None:
    points = points_of(comment, comment.body)
    for point in points:
        add_finding(session, number, comment, point)
    if questions := [point.text for point in points if point.kind == "question"]:
        iteration = add_iteration(session, number, "question", comment.author, " ".join(questions))
        iteration.notes, iteration.commit_before = (
            {"comment": comment.id},
            draft_head(session, number),
        )
        iteration.commit_after, iteration.finished_at = (
            iteration.commit_before,
            iteration.started_at,
        )


def answer_questions(ctx: ReconcileContext) -> None:
    """Afresh at each look, so that an answer is corrected when its evidence changes."""
    with read_session(ctx.service.database) as session:
        asked = [each for each in iterations_of(session, ctx.id) if each.kind == "question"]
        findings = [each for each in findings_of(session, ctx.id) if each.kind == "question"]
        busy = unanswered_commands(session, ctx.id) and all(each.reply for each in asked)
    if not asked or busy or ctx.row().stage in IN_A_ROUND:
        return
    investigation = ctx.investigation()
    for iteration in asked:
        own = [finding for finding in findings if finding.comment_id == iteration.notes["comment"]]
        answered = [
            (finding.text, questions.answer_to(finding.text, investigation)) for finding in own
        ]
        if (reply := markdown(questions.reply_to(answered))) == iteration.reply:
            continue
        with ctx.service.database.begin() as session:
            stored = session.get_one(IterationRow, iteration.id)
            stored.reply = reply
            stored.verdict = "answered" if all(blocks for _, blocks in answered) else "left open"
            for finding, (_, blocks) in zip(own, answered, strict=True):
                if not finding.resolved_by:
                    state, why = ("resolved", None) if blocks else ("open", questions.NO_RECORD)
                    set_finding_state(session, session.get_one(FindingRow, finding.id), state, why)
            _reply(session, ctx, session.get_one(CommentRow, iteration.notes["comment"]), reply)


def _reply(session: Session, ctx: ReconcileContext, comment: CommentRow, text: str) -> None:
    thread = thread_at(session, comment.repository, comment.number)
    bots = {bot.lower().removesuffix("[bot]") for bot in ctx.section.review.bots}
    # A bot might answer back for ever, and a question is no command to write upstream.
    if comment.author.lower().removesuffix("[bot]") in bots or thread is None:
        return
    if thread.role != ThreadRole.UPSTREAM:
        place = (comment.repository, comment.number)
        queue_message(session, f"question:{comment.id}", *place, text, comment.thread_start)


def sync_resolved_threads(ctx: ReconcileContext) -> None:
    """A person who resolves a thread settles its findings, in their own name."""
    with read_session(ctx.service.database) as session:
        watched = [
            (finding, comment)
            for finding in findings_of(session, ctx.id)
            if finding.comment_id and (finding.state == "open" or finding.resolved_by)
            if (comment := session.get_one(CommentRow, finding.comment_id)).thread_start
            if (thread := thread_at(session, comment.repository, comment.number)) and thread.is_open
        ]
    resolvers: dict[int | None, str] = {}
    for pull in {(comment.repository, comment.number) for _, comment in watched}:
        try:
            threads = review_threads(ctx.service.github(), *pull)
        except UnavailableError:
            return
        resolvers |= {t.first_comment: t.resolved_by or "someone" for t in threads if t.resolved}
    for finding, comment in watched:
        if (resolver := resolvers.get(comment.thread_start)) != finding.resolved_by:
            with ctx.service.database.begin() as session:
                stored = session.get_one(FindingRow, finding.id)
                stored.resolved_by = resolver
                why = resolver and replies.resolved_by(resolver)
                set_finding_state(session, stored, "resolved" if resolver else "open", why)
    if any(comment.thread_start not in resolvers for _, comment in watched):
        ctx.recheck_in(THREAD_POLLS * ctx.service.configuration.service.poll_seconds)


def update_findings(ctx: ReconcileContext) -> None:
    record_feedback(ctx)
    answer_questions(ctx)
    with read_session(ctx.service.database) as session:
        busy = unanswered_commands(session, ctx.id) or any(
            not each.finished_at for each in iterations_of(session, ctx.id)
        )
    if not busy and ctx.row().stage in (Stage.IN_REVIEW, Stage.UPSTREAM):
        sync_resolved_threads(ctx)
        reopen_undone(ctx)


def reopen_undone(ctx: ReconcileContext) -> None:
    """A later revision or push may take out what a finding was ticked for."""
    with read_session(ctx.service.database) as session:
        resolved = [f for f in findings_of(session, ctx.id) if f.state == "resolved"]
    ticked = [finding for finding in resolved if finding.shown and not finding.resolved_by]
    current = ctx.investigation().current if ticked else None
    for finding in ticked:
        if current and not still_shown(finding.shown or {}, current.patch):
            with ctx.service.database.begin() as session:
                set_finding_state(
                    session, session.get_one(FindingRow, finding.id), "open", replies.UNDONE
                )
