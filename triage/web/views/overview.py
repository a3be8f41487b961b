"""The overview: what needs a person, and one page of investigations."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Literal

import sqlalchemy as sql
from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from triage.store.columns import now
from triage.store.tables.agenda import AgendaRow
from triage.store.tables.investigations import InvestigationRow
from triage.store.tables.summaries import Need, SummaryRow
from triage.web.views.fields import PageOnly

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
_LISTED = ("open", "closed")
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
    """All of it is in the URL."""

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


@dataclass(frozen=True)
class OverviewEntry:
    """The first four are those of `triage list --json`. `failed` of `runs` is the failure rate.

    `status` is the stage, the outcome of one that has finished, or a setback: unproved, held-up,
    failing-upstream, reverted or did-not-hold. `pull_request` is upstream's from approval on, and
    otherwise the draft.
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
    """`entries` are the few that have waited longest."""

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
    row = SummaryRow
    facets = (row.state, row.need, row.status, row.cause, row.platforms)
    counted = sql.select(*facets, sql.func.count()).group_by(*facets)
    states, needs, statuses, causes, platforms = counters = [Counter[str]() for _ in range(5)]
    for state, need, status, cause, named, count in session.execute(counted):
        states[state] += count
        needs[need or ""] += count
        if state in _states(show):
            statuses[status] += count
            causes[cause or ""] += count
            platforms.update(dict.fromkeys(named.split(","), count))
    return Totals(*({key: n for key, n in sorted(each.items()) if key} for each in counters))


def _states(show: str) -> tuple[str, ...]:
    return _LISTED if show == "all" else (show,)


def _conditions(filters: Filters) -> list[Any]:
    row = SummaryRow
    equal = {row.need: filters.need, row.status: filters.status, row.cause: filters.cause}
    found: list[Any] = [column == value for column, value in equal.items() if value]
    found += [row.words.contains(word, autoescape=True) for word in filters.q.lower().split()]
    if filters.platform:
        named = ("," + row.platforms + ",").contains(f",{filters.platform},", autoescape=True)
        found.append(named | (row.platforms == ""))
    return [*found, row.group_key == filters.group] if filters.group else found


def count_of(session: Session, filters: Filters, totals: Totals | None = None) -> int:
    states, conditions = _states(filters.show), _conditions(filters)
    if totals and not conditions:
        return sum(totals.states.get(state, 0) for state in states)
    matching = sql.select(sql.func.count()).where(SummaryRow.state.in_(states), *conditions)
    return session.scalar(matching) or 0


def entries_of(
    session: Session, filters: Filters, size: int | None = PAGE_SIZE
) -> list[OverviewEntry]:
    # The more days, the earlier the date.
    rising = (filters.order == "asc") != (filters.sort == "days")
    keys = [_SORTS[filters.sort], SummaryRow.investigation_id]
    order = [key.asc() if rising else key.desc() for key in keys]
    if filters.sort in ("cause", "rate", "days"):
        order[0] = order[0].nulls_last()
    chosen = _ENTRIES.where(SummaryRow.state.in_(_states(filters.show)), *_conditions(filters))
    page = chosen.order_by(*order).limit(size).offset((filters.page - 1) * (size or 0))
    return [_entry(row) for row in session.execute(page)]


def entry_of(session: Session, number: int) -> OverviewEntry:
    return _entry(session.execute(_ENTRIES.where(SummaryRow.investigation_id == number)).one())


def last_change(session: Session) -> datetime | None:
    return session.scalar(sql.select(sql.func.max(SummaryRow.updated_at)).filter_by(state="open"))


def attention_of(session: Session, totals: Totals) -> list[Attention]:
    oldest = _ENTRIES.order_by(SummaryRow.updated_at, SummaryRow.investigation_id)
    found = []
    for need in Need:
        rows = session.execute(oldest.where(SummaryRow.need == need).limit(MOST_PER_NEED))
        found.append(Attention(need, totals.needs.get(need, 0), list(map(_entry, rows))))
    return found


def _entry(row: sql.Row[*tuple[Any, ...]]) -> OverviewEntry:
    values = row._asdict()
    since, until = values.pop("disabled_at"), values.pop("enabled_at") or now()
    values["days_disabled"] = max((until - since).days, 0) if since else None
    values["platforms"] = list(filter(None, row.platforms.split(",")))
    values["need"], values["paused"] = row.need and Need(row.need), bool(row.paused)
    return OverviewEntry(**values)
