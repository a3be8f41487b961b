"""Filter, sort and count investigations for the dashboard's overview."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Literal

import sqlalchemy as sql
from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from triage.store.tables.agenda import AgendaRow
from triage.store.tables.investigations import InvestigationRow
from triage.store.tables.summaries import Need, SummaryRow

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
OverviewRow = sql.Row[*tuple[Any, ...]]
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
        if state in states_shown(show):
            statuses[status] += count
            causes[cause or ""] += count
            platforms.update(dict.fromkeys(named.split(","), count))
    return Totals(*({key: n for key, n in sorted(each.items()) if key} for each in counters))


def states_shown(show: str) -> tuple[str, ...]:
    return ("open", "closed") if show == "all" else (show,)


def _matching(filters: Filters) -> list[Any]:
    return [SummaryRow.state.in_(states_shown(filters.show)), *filters.conditions()]


def count_matching(session: Session, filters: Filters) -> int:
    return session.scalar(sql.select(sql.func.count()).where(*_matching(filters))) or 0


def overview_page(session: Session, filters: Filters, size: int | None) -> Sequence[OverviewRow]:
    """Return one page of the matching investigations, or all of them if `size` is None."""
    # The more days, the earlier the date.
    rising = (filters.order == "asc") != (filters.sort == "days")
    keys = [_SORTS[filters.sort], SummaryRow.investigation_id]
    order = [key.asc() if rising else key.desc() for key in keys]
    if filters.sort in ("cause", "rate", "days"):
        order[0] = order[0].nulls_last()
    chosen = _ENTRIES.where(*_matching(filters)).order_by(*order)
    return session.execute(chosen.limit(size).offset((filters.page - 1) * (size or 0))).all()


def overview_row(session: Session, number: int) -> OverviewRow:
    return session.execute(_ENTRIES.where(SummaryRow.investigation_id == number)).one()


def longest_waiting(session: Session, need: Need, most: int) -> Sequence[OverviewRow]:
    """Return the investigations with this need that have been unchanged for longest."""
    oldest = _ENTRIES.order_by(SummaryRow.updated_at, SummaryRow.investigation_id)
    return session.execute(oldest.where(SummaryRow.need == need).limit(most)).all()


def last_change(session: Session) -> datetime | None:
    """Return when any open investigation last changed."""
    return session.scalar(sql.select(sql.func.max(SummaryRow.updated_at)).filter_by(state="open"))
