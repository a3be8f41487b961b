"""The overview: what needs a person, and one page of investigations."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy.orm import Session

from triage.store.columns import now
from triage.store.queries.overview import (
    Filters,
    OverviewRow,
    Totals,
    count_matching,
    longest_waiting,
    overview_page,
    overview_row,
    states_shown,
)
from triage.store.tables.summaries import Need
from triage.web.views.fields import PageOnly

PAGE_SIZE = 50
MOST_PER_NEED = 4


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


def count_of(session: Session, filters: Filters, totals: Totals) -> int:
    """Return how many investigations match. Without a filter the totals say, which saves a scan."""
    if filters.conditions():
        return count_matching(session, filters)
    return sum(totals.states.get(state, 0) for state in states_shown(filters.show))


def entries_of(
    session: Session, filters: Filters, size: int | None = PAGE_SIZE
) -> list[OverviewEntry]:
    return list(map(_entry, overview_page(session, filters, size)))


def entry_of(session: Session, number: int) -> OverviewEntry:
    return _entry(overview_row(session, number))


def attention_of(session: Session, totals: Totals) -> list[Attention]:
    """Return, for each kind of need, the investigations that have waited longest for a person."""
    oldest = {need: longest_waiting(session, need, MOST_PER_NEED) for need in Need}
    return [Attention(n, totals.needs.get(n, 0), list(map(_entry, oldest[n]))) for n in Need]


def _entry(row: OverviewRow) -> OverviewEntry:
    values = row._asdict()
    since, until = values.pop("disabled_at"), values.pop("enabled_at") or now()
    values["days_disabled"] = max((until - since).days, 0) if since else None
    values["platforms"] = list(filter(None, row.platforms.split(",")))
    values["need"], values["paused"] = row.need and Need(row.need), bool(row.paused)
    return OverviewEntry(**values)
