"""How many more investigations fit within the limits."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, and_, func, or_, select
from sqlalchemy.orm import Session

from triage.analysis.facts.stages import IN_A_ROUND, Event, Stage
from triage.analysis.repair.model.usage import used_up_today
from triage.base.settings import ModelSettings, RepositorySettings
from triage.investigation.model_patches import spent_today
from triage.store.columns import start_of_today
from triage.store.tables.agenda import AgendaRow
from triage.store.tables.investigations import InvestigationRow, JobRow, RunRow, TransitionRow
from triage.store.tables.runners import RunnerWaitRow

# The actor of all that sweeps start and stop.
SWEEP_ACTOR = "sweep"
WITH_A_PATCH = (Stage.PROVED, Stage.IN_REVIEW, Stage.UPSTREAM)
# These outcomes are tried again on each new kind of runner.
FOR_ANOTHER_RUNNER = ("needs-hardware", "not-reproduced")
# With the growing pauses between tries, that many in a row take about ten minutes.
STUCK_AFTER_FAILURES = 10


@dataclass(frozen=True)
class Capacity:
    free: int
    # Why no more than that can start.
    limit: str


def capacity_for(
    session: Session, source: str, section: RepositorySettings, model: ModelSettings
) -> Capacity:
    limits, own = section.sweep, InvestigationRow.source == source
    midnight = start_of_today()
    # Work begun now would reach its repair with no model left to ask.
    if limit := used_up_today(model, spent_today(session)):
        return Capacity(0, limit)
    if _runner_seconds(session, own, midnight) >= 60 * limits.daily_runner_minutes:
        return Capacity(0, _reached("sweep.daily_runner_minutes", limits.daily_runner_minutes))
    stages = select(InvestigationRow.stage, func.count()).where(own).join(AgendaRow)
    stages = stages.where(InvestigationRow.purpose == "investigate").group_by("stage")
    # One whose kind of runner has gone must not keep the others from theirs.
    stranded = InvestigationRow.id.in_(
        select(RunnerWaitRow.investigation_id).where(RunnerWaitRow.what != "")
    )
    moving = stages.where(~AgendaRow.paused, AgendaRow.failures < STUCK_AFTER_FAILURES)
    moving = moving.where(~stranded | (InvestigationRow.stage == Stage.QUEUED))
    in_a_round = InvestigationRow.stage.in_(IN_A_ROUND)
    in_flight = sum(
        n for _, n in session.execute(moving.where(in_a_round | _is_on_another_runner()))
    )
    starts = select(func.count()).select_from(TransitionRow).filter_by(actor=SWEEP_ACTOR)
    starts = starts.filter_by(event=Event.QUEUED).join(InvestigationRow)
    started = session.scalar(starts.where(own, TransitionRow.at >= midnight)) or 0
    used = [
        ("sweep.daily_starts", limits.daily_starts, started),
        ("sweep.in_flight", limits.in_flight, in_flight),
    ]
    if section.publish:
        # Each one in flight may end in a pull request.
        every = dict(session.execute(stages).all())
        drafts = in_flight + sum(every.get(stage, 0) for stage in WITH_A_PATCH)
        used.append(("review.open_pull_requests", section.review.open_pull_requests, drafts))
    rooms = [Capacity(max(most - taken, 0), _reached(key, most)) for key, most, taken in used]
    return min(rooms, key=lambda room: room.free)


def _is_on_another_runner() -> ColumnElement[bool]:
    """Such a try is made at the stage `finished`, by one that no longer waits for a runner."""
    return and_(
        InvestigationRow.stage == Stage.FINISHED,
        InvestigationRow.outcome.in_(FOR_ANOTHER_RUNNER),
        InvestigationRow.id.not_in(select(RunnerWaitRow.investigation_id)),
        or_(AgendaRow.due_at.is_not(None), AgendaRow.waiting.is_not(None)),
    )


def _reached(key: str, most: float) -> str:
    return f"the limit `{key}` of {most:,.10g} is reached"


def _runner_seconds(session: Session, own: ColumnElement[bool], since: datetime) -> float:
    # By way of the jobs, which are far fewer than the runs.
    lately = or_(JobRow.finished_at.is_(None), JobRow.finished_at >= since)
    jobs = select(JobRow.id).join(InvestigationRow).where(own, lately)
    runs = (RunRow.job_id.in_(jobs), RunRow.finished_at >= since)
    return session.scalar(select(func.sum(RunRow.seconds)).where(*runs)) or 0
