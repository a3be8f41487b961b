"""Look at one investigation, and do whatever is due.

Each phase reads what is stored and may be cut off and repeated anywhere. Webhooks, polls, commands
and finished jobs only store their news and wake the investigation.
"""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from datetime import timedelta

from triage.conversation.closing import close_or_reopen
from triage.fleet.elsewhere import try_elsewhere
from triage.investigation.rounds import BusyError, only_driver_of
from triage.review.commands import review
from triage.review.findings import keep_findings
from triage.review.presenting import disown_pushes, share_room
from triage.review.status import show_status
from triage.service.core import Service, Waiting
from triage.service.investigating import begin, investigate
from triage.service.troubles import pause_after, trouble_with
from triage.service.work import Work
from triage.store.agenda import AgendaRow, entry_of
from triage.store.columns import now
from triage.store.database import reading
from triage.upstream.following import follow, respond
from triage.upstream.holding import hold

Phase = Callable[[Work], None]
# In order. One that waits or fails holds up those after it, but not the other lines.
LINES: tuple[Sequence[Phase], ...] = (
    (close_or_reopen,),
    (follow,),
    (begin, investigate, try_elsewhere, review, share_room),
    (hold,),
    (respond,),
    (keep_findings,),
    (disown_pushes,),
    (show_status,),
)


def reconcile(service: Service, number: int) -> None:
    with reading(service.database) as session:
        before = session.get_one(AgendaRow, number)
    trouble = None
    with ExitStack() as cleanups:
        work = Work(service, number, cleanups)
        try:
            cleanups.enter_context(only_driver_of(service.settings.home, work.row().identity))
        except BusyError:
            work.look_again_in(2)
            work.waiting, trouble = before.waiting, before.trouble
        else:
            for line in LINES:
                trouble = _follow(line, work, before.failures) or trouble
    with service.database.begin() as session:
        entry = entry_of(session, number)
        entry.waiting, entry.trouble = work.waiting, trouble
        entry.failures = entry.failures + 1 if trouble else 0
        if entry.wakes == before.wakes:
            entry.due_at = (
                now() + timedelta(seconds=min(work.reminders)) if work.reminders else None
            )


def _follow(line: Sequence[Phase], work: Work, failures: int) -> str | None:
    """The trouble that it met, if any."""
    try:
        for phase in line:
            phase(work)
    except Waiting as waiting:
        work.waiting = work.waiting or waiting.what
        if waiting.seconds is not None:
            work.look_again_in(waiting.seconds)
    except Exception as error:
        work.look_again_in(pause_after(error, failures + 1))
        return trouble_with(error, investigation=work.id)
    return None
