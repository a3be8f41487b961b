"""What CI's state calls for: the label that starts a platform, and a round for a new failure."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from triage.analysis.facts.command_parser import parse_command
from triage.base.document import Paragraph
from triage.github.issues import add_labels
from triage.reports import upstream_notes
from triage.reports.markdown import markdown
from triage.reports.report import without_backlink
from triage.service.runtime.context import ReconcileContext
from triage.store.database import read_session
from triage.store.tables.agenda import wake
from triage.store.tables.commands import Channel, CommandRow, unanswered_commands
from triage.store.tables.landings import CiRow, OfferRow, jobs_at_head
from triage.store.tables.messages import queue_message
from triage.store.tables.threads import ThreadRole, ThreadRow, thread_of, threads_of

# A commit that breaks everything would otherwise use up all the rounds.
MOST_ROUNDS_FOR_A_COMMIT = 3


def act_on_ci(ctx: ReconcileContext) -> None:
    with read_session(ctx.service.database) as session:
        threads = [thread for thread in threads_of(session, ctx.id) if thread.is_open]
        states = [(thread, session.get(CiRow, thread.id)) for thread in threads]
    for thread, state in states:
        if state and (wanted := [name for name, step in state.labels.items() if step == "wanted"]):
            _label(ctx, thread, wanted)
    with ctx.service.database.begin() as session:
        _start_round(session, ctx.id, threads)


def _label(ctx: ReconcileContext, thread: ThreadRow, labels: list[str]) -> None:
    ctx.check_active()
    applied = add_labels(ctx.service.github(), thread.repository, thread.number, labels)
    with ctx.service.database.begin() as session:
        state = session.get_one(CiRow, thread.id)
        state.labels = state.labels | dict.fromkeys(labels, "applied" if applied else "asked")
        if not applied and (draft := thread_of(session, ctx.id, ThreadRole.DRAFT)):
            link = ("Upstream pull request", without_backlink(thread.url))
            text = markdown([Paragraph(upstream_notes.label_wanted(labels), link=link)])
            key = f"labels:{thread.id}:{','.join(labels)}"
            queue_message(session, key, draft.repository, draft.number, text)


def _start_round(session: Session, number: int, threads: list[ThreadRow]) -> None:
    """One at a time and only for the current patch, since any round may replace the commit."""
    offer = session.get(OfferRow, number)
    if offer is None or unanswered_commands(session, number):
        return
    prefix = f"ci:{number}:{offer.commit}:"
    asked = session.scalars(select(CommandRow.key).where(CommandRow.key.startswith(prefix))).all()
    jobs = (
        job for one in threads if one.head == offer.commit for job in jobs_at_head(session, one)
    )
    for job in jobs if len(asked) < MOST_ROUNDS_FOR_A_COMMIT else ():
        key = f"{prefix}{job.signature}"
        if job.verdict == "new" and job.excerpt and key not in asked:
            command = CommandRow(key=key, name="fix", actor="ci", channel=Channel.SERVICE)
            command.text = parse_command(upstream_notes.new_failure(job)).text
            command.investigation_id = number
            session.add(command)
            wake(session, number)
            return
