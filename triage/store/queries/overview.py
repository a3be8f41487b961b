"""Filter, sort and count investigations for the dashboard's overview."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Literal

import sqlalchemy as sql
from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from triage.base.api_fields import PageOnly
from triage.base.clock import now
from triage.store.tables.agenda import AgendaRow
from triage.store.tables.investigations import InvestigationRow
from triage.store.tables.summaries import Need, SummaryRow

PAGE_SIZE = 50
MOST_PER_NEED = 4
Word = Annotated[str, Field(max_length=200)]
PageNumber = Annotated[int, Field(ge=1, le=1_000_000)]
SortKey = Literal["id", "updated", "test", "platform", "status", "cause", "rate", "days", "round"]
_SORTS: dict[SortKey, Any] = {
    "id": SummaryRow.investigation_id,
    "updated": SummaryRow.updated_at,
    "test": sql.func.lower(SummaryRow.name),
    "platform": SummaryRow.platforms,
    "status": SummaryRow.status,
    "cause": SummaryRow.cause,
    "rate": SummaryRow.failed * 1.0 / sql.func.nullif(SummaryRow.runs, 0),
    "days": SummaryRow.disabled_at,
    "round": SummaryRow.review_round,
}
_ENTRIES = (
    sql.select(
        *(InvestigationRow.id, InvestigationRow.test, InvestigationRow.source),
        *(InvestigationRow.stage, InvestigationRow.outcome),
        *(SummaryRow.name, SummaryRow.tests, SummaryRow.platforms, SummaryRow.updated_at),
        *(SummaryRow.status, SummaryRow.need, SummaryRow.cause, SummaryRow.failed, SummaryRow.runs),
        *(SummaryRow.pull_request, SummaryRow.pull_request_number, SummaryRow.review_round),
        *(SummaryRow.disabled_at, SummaryRow.enabled_at),
        *(AgendaRow.paused, AgendaRow.waiting, AgendaRow.trouble),
    )
    .select_from(SummaryRow)
    .join(InvestigationRow)
    .outerjoin(AgendaRow)
)


class Filters(BaseModel):
    """Which investigations to list, and in what order. All of it is in the URL."""

    q: Word = Field("", description="Words that the test, its issue or its cause must hold")
    show: Literal["open", "closed", "all"] = "open"
    need: Need | Literal[""] = ""
    status: Word = Field("", description="As in each entry")
    cause: Word = ""
    platform: Word = ""
    group: Word = Field("", description="The key of a group of causes")
    sort: SortKey = "updated"
    order: Literal["asc", "desc"] = "desc"
    page: PageNumber = 1

    def conditions(self) -> list[Any]:
        """Return the SQL conditions for all but `show`."""
        row = SummaryRow
        equal = {row.need: self.need, row.status: self.status, row.cause: self.cause}
        found: list[Any] = [column == value for column, value in equal.items() if value]
        found += [row.words.contains(word, autoescape=True) for word in self.q.lower().split()]
        if self.platform:
            named = ("," + row.platforms + ",").contains(f",{self.platform},", autoescape=True)
            found.append(named | (row.platforms == ""))
        return [*found, row.group_key == self.group] if self.group else found


@dataclass(frozen=True)
class OverviewEntry:
    """One investigation in the list. The first four fields are those of `triage list --json`.

    `failed` of `runs` is the failure rate. `status` is the stage, the outcome of one that has
    finished, or a setback: unproved, held-up, failing-upstream, reverted or did-not-hold.
    `pull_request` is upstream's from approval on, and otherwise the draft.
    """

    id: int
    test: str | None
    stage: str
    outcome: str | None
    name: PageOnly[str]
    source: str
    status: str
    need: Need | None
    tests: int
    platforms: list[str]
    cause: str | None
    failed: int | None
    runs: int | None
    days_disabled: int | None
    pull_request: str | None
    pull_request_number: PageOnly[int | None]
    review_round: int
    paused: bool
    waiting: str | None
    trouble: str | None
    updated_at: datetime


@dataclass(frozen=True)
class Attention:
    """The investigations with one need. `entries` are the few that have waited longest."""

    need: Need
    total: int
    entries: list[OverviewEntry]


@dataclass(frozen=True)
class Totals:
    """Counts of investigations. All but `states` are of those that `show` chooses."""

    states: dict[str, int]
    needs: dict[str, int]
    statuses: dict[str, int]
    causes: dict[str, int]
    platforms: dict[str, int]


def totals_of(session: Session, show: str) -> Totals:
    """Count the investigations for each value that the overview can filter by."""
    row = SummaryRow
    facets = (row.state, row.need, row.status, row.cause, row.platforms)
    counted = sql.select(*facets, sql.func.count()).group_by(*facets)
    states, needs, statuses, causes, platforms = counters = [Counter[str]() for _ in range(5)]
    for state, need, status, cause, named, count in session.execute(counted):
        states[state] += count
        needs[need or ""] += count
        if state in _states_shown(show):
            statuses[status] += count
            causes[cause or ""] += count
            platforms.update(dict.fromkeys(named.split(","), count))
    return Totals(*({key: n for key, n in sorted(each.items()) if key} for each in counters))


def _states_shown(show: str) -> tuple[str, ...]:
    return ("open", "closed") if show == "all" else (show,)


def _matching(filters: Filters) -> list[Any]:
    return [SummaryRow.state.in_(_states_shown(filters.show)), *filters.conditions()]


def count_matching(session: Session, filters: Filters) -> int:
    return session.scalar(sql.select(sql.func.count()).where(*_matching(filters))) or 0


def count_of(session: Session, filters: Filters, totals: Totals) -> int:
    """Return how many investigations match. Without a filter the totals say, which saves a scan."""
    if filters.conditions():
        return count_matching(session, filters)
    return sum(totals.states.get(state, 0) for state in _states_shown(filters.show))


def entries_of(session: Session, filters: Filters, size: int | None) -> list[OverviewEntry]:
    """Return one page of the matching investigations, or all of them if `size` is None."""
    # The more days, the earlier the date.
    rising = (filters.order == "asc") != (filters.sort == "days")
    keys = [_SORTS[filters.sort], SummaryRow.investigation_id]
    order = [key.asc() if rising else key.desc() for key in keys]
    if filters.sort in ("cause", "rate", "days"):
        order[0] = order[0].nulls_last()
    chosen = _ENTRIES.where(*_matching(filters)).order_by(*order)
    return _entries(session, chosen.limit(size).offset((filters.page - 1) * (size or 0)))


def entry_of(session: Session, number: int) -> OverviewEntry:
    return _entries(session, _ENTRIES.where(SummaryRow.investigation_id == number))[0]


def attention_of(session: Session, totals: Totals) -> list[Attention]:
    """Return, for each kind of need, the investigations that have waited longest for a person."""
    oldest = _ENTRIES.order_by(SummaryRow.updated_at, SummaryRow.investigation_id)
    few = {need: oldest.where(SummaryRow.need == need).limit(MOST_PER_NEED) for need in Need}
    return [Attention(n, totals.needs.get(n, 0), _entries(session, few[n])) for n in Need]


def _entries(session: Session, query: sql.Executable) -> list[OverviewEntry]:
    entries = []
    for row in session.execute(query):
        values = row._asdict()
        since, until = values.pop("disabled_at"), values.pop("enabled_at") or now()
        values["days_disabled"] = max((until - since).days, 0) if since else None
        values["platforms"] = list(filter(None, row.platforms.split(",")))
        values["need"], values["paused"] = row.need and Need(row.need), bool(row.paused)
        entries.append(OverviewEntry(**values))
    return entries


def last_change(session: Session) -> datetime | None:
    """Return when any open investigation last changed."""
    return session.scalar(sql.select(sql.func.max(SummaryRow.updated_at)).filter_by(state="open"))
