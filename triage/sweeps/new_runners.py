"""A new runner may suit hundreds of investigations. Those of a sweep take turns, in its limits."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from triage.investigation.stages import Event, Stage
from triage.service.work import Work
from triage.store.agenda import AgendaRow, wake
from triage.store.runners import WantRow, want_nothing
from triage.store.tables import InvestigationRow, TransitionRow
from triage.sweeps.room import ACTOR, FOR_ANOTHER_RUNNER, room_in

# `admit` comes sooner, but only in a repository that the service looks after.
ROOM_SECONDS = 3600


def must_wait_for_room(work: Work) -> bool:
    """Call it when there is a runner to try. Unless it must wait, it now counts as in flight."""
    section, model = work.section, work.service.configuration.model
    with work.service.database.begin() as session:
        row, want = session.get_one(InvestigationRow, work.id), session.get(WantRow, work.id)
        # One that has not waited is still finishing its round.
        if want is None or row.outcome not in FOR_ANOTHER_RUNNER or not _is_a_sweeps(session, row):
            return False
        if room_in(session, row.source, section, model).free:
            want_nothing(session, row.id)
            return False
        want.lacks_room = True
    work.look_again_in(ROOM_SECONDS)
    return True


def _is_a_sweeps(session: Session, row: InvestigationRow) -> bool:
    askers = select(TransitionRow.actor).filter_by(investigation_id=row.id, event=Event.QUEUED)
    return session.scalars(askers.order_by(TransitionRow.id.desc())).first() == ACTOR


def waiting_for_room(session: Session, source: str, most: int) -> list[int]:
    """The most valuable first."""
    own = select(InvestigationRow.id).filter_by(source=source, stage=Stage.FINISHED)
    waiting = own.join(AgendaRow).join(WantRow).where(WantRow.lacks_room, ~AgendaRow.paused)
    order = (AgendaRow.priority.desc(), InvestigationRow.id)
    return list(session.scalars(waiting.order_by(*order).limit(most)))


def admit(session: Session, source: str, most: int) -> None:
    for number in waiting_for_room(session, source, most):
        want_nothing(session, number)
        wake(session, number)
