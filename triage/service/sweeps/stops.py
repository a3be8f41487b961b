"""Plan to stop the investigations whose tests are no longer disabled."""

from dataclasses import dataclass, field
from datetime import timedelta

from sqlalchemy.orm import Session

from triage.analysis.facts.stages import Stage
from triage.base.clock import now
from triage.service.runtime.limits import SWEEP_ACTOR
from triage.service.sweeps.inventory import DisabledTests
from triage.store.queries.investigation_index import InvestigationIndex
from triage.store.queries.sweeps import requesters_since, swept_identities
from triage.store.tables.investigations import InvestigationRow
from triage.store.tables.landings import last_approval
from triage.store.tables.sweeps import DisabledRow
from triage.store.tables.threads import ThreadRole, ThreadRow, threads_of

# A merge bot closes the issue with its push, and the pull request only afterwards.
LANDING_TIME = timedelta(minutes=15)


@dataclass(frozen=True)
class PlannedStop:
    """An investigation to stop, and the row of the test that is enabled again."""

    row: DisabledRow
    investigation: int
    reason: str


@dataclass
class StopPlan:
    """What to do about the tests that are enabled again."""

    stops: list[PlannedStop] = field(default_factory=list)
    # Our own pull request may have closed the issue, so it is read before anything stops.
    threads_to_read: list[ThreadRow] = field(default_factory=list)
    # Rows of tests that are enabled again, about which nothing more is to be done.
    settled: list[DisabledRow] = field(default_factory=list)


def plan_stops(inventory: DisabledTests, index: InvestigationIndex) -> StopPlan:
    stop_plan, session = StopPlan(), inventory.session
    wanted = {row.identity for row in inventory.disabled}
    for row in inventory.rows:
        if row.enabled_at is None or not row.has_news:
            continue
        own = index.by_identity.get(row.identity)
        lead = index.lead(own) if own else None
        stopping = {stop.investigation for stop in stop_plan.stops}
        if lead and lead.id not in stopping and _is_unwanted(session, index, lead, row, wanted):
            pulls = [t for t in threads_of(session, lead.id) if t.role != ThreadRole.TRACKING]
            may_land = any(_may_land(inventory, row, pull) for pull in pulls)
            if may_land and row in inventory.ended:
                stop_plan.threads_to_read += pulls
            if may_land or index.is_held_by_person(lead) or _is_upstream(session, lead, pulls):
                # The row keeps its news, and so the next plan considers it again.
                continue
            stop_plan.stops.append(PlannedStop(row, lead.id, _reason(inventory, row)))
        stop_plan.settled.append(row)
    return stop_plan


def _is_unwanted(
    session: Session,
    index: InvestigationIndex,
    lead: InvestigationRow,
    row: DisabledRow,
    wanted: set[str],
) -> bool:
    """Return whether only sweeps asked for the group, and none of its tests is still disabled."""
    if lead.stage in (Stage.STOPPED, Stage.LANDED) or not index.is_served(lead):
        return False
    group = {member.identity for member in index.group(lead)}
    # A member that no sweep knows of was asked for by a person, who may still want it.
    if group & wanted or group != swept_identities(session, row.repository, group):
        return False
    # GitHub's times are in whole seconds.
    since = (row.enabled_at or now()) + timedelta(seconds=1)
    return requesters_since(session, lead.id, since) <= {SWEEP_ACTOR, "triage"}


def _is_upstream(session: Session, lead: InvestigationRow, pulls: list[ThreadRow]) -> bool:
    """Return whether the patch is upstream, at any stage. Then only its approver may close it."""
    approval = last_approval(session, lead.id)
    is_awaited = approval is not None and approval.look_at is not None
    is_open = any(pull.role == ThreadRole.UPSTREAM and pull.is_open for pull in pulls)
    return lead.stage == Stage.UPSTREAM or is_open or is_awaited


def _may_land(inventory: DisabledTests, row: DisabledRow, pull: ThreadRow) -> bool:
    """Return whether the pull request may have landed unnoticed. One in a fork cannot."""
    just_now = row in inventory.ended or now() - (row.enabled_at or now()) < LANDING_TIME
    unread = pull.has_news or pull.undecided_since is not None
    return pull.repository == inventory.source and (just_now or unread)


def _reason(inventory: DisabledTests, row: DisabledRow) -> str:
    seen, name = inventory.issues[row.number], f"{row.repository}#{row.number}"
    if row.skip:
        return f"the skip that cited {name} is gone"
    if seen.closed_at and seen.closed_at == row.enabled_at:
        return f"{name} is gone" if seen.issue is None else f"{name} was closed"
    return f"{name} no longer disables the test"
