"""The figures behind the dashboard's charts. Days are UTC."""

from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from itertools import pairwise
from math import inf
from statistics import median
from typing import Any

import sqlalchemy as sql
from sqlalchemy.orm import Session

from triage.base.clock import now
from triage.store.tables.investigations import InvestigationRow, ModelUseRow
from triage.store.tables.landings import LandingRow
from triage.store.tables.summaries import DailyRunsRow, SummaryRow
from triage.store.tables.sweeps import DisabledRow

MOST_PERIODS = 31
_HOUR, _DAY = 3600, 86400
_LIMITS = (_HOUR, _DAY, 7 * _DAY, 30 * _DAY, None)


@dataclass
class Period:
    """The figures of one or more days.

    `disabled` counts tests at its end, once for each platform; "all" is for every platform.
    `model_cost` is in US dollars, and leaves out the `unpriced` uses of a model.
    """

    last_day: date
    disabled: dict[str, int] = field(default_factory=dict)
    runs: int = 0
    runner_seconds: float = 0
    model_tokens: int = 0
    model_cost: float = 0
    unpriced: int = 0


@dataclass(frozen=True)
class Funnel:
    """How many tests have reached each milestone. A revert or a new round takes one back."""

    found: int
    investigated: int
    reproduced: int
    fixed: int
    landed: int


@dataclass(frozen=True)
class Bucket:
    """The patches that took less than `under_seconds`, and are in no earlier bucket."""

    under_seconds: int | None
    patches: int


@dataclass(frozen=True)
class Durations:
    """How long patches took, from the start of their investigations."""

    median_seconds: float | None
    buckets: list[Bucket]


@dataclass(frozen=True)
class LandingCounts:
    """What became of all the fixes that have landed."""

    held: int = 0
    failed_again: int = 0
    reverted: int = 0
    not_checked: int = 0


@dataclass(frozen=True)
class Trends:
    """The figures of the last `days` days, in periods of `period_days`."""

    days: int
    period_days: int
    periods: list[Period]
    funnel: Funnel
    until_proved: Durations
    until_landed: Durations
    landings: LandingCounts


def trends_of(session: Session, days: int) -> Trends:
    step = 1 if days <= MOST_PERIODS else 7 if days <= 7 * MOST_PERIODS else 14
    today = now().date()
    periods = [Period(today - timedelta(back)) for back in range(0, days, step)][::-1]
    since = datetime.combine(periods[0].last_day - timedelta(step - 1), time(), UTC)
    _add_disabled(session, periods, since, step)
    _add_costs(session, periods, since, step)
    return Trends(
        days,
        step,
        periods,
        _funnel(session),
        _durations(session, SummaryRow.proved_at, since),
        _durations(session, SummaryRow.landed_at, since),
        _landings(session),
    )


def _seconds(moment: Any) -> sql.ColumnElement[int]:
    return sql.cast(sql.extract("epoch", moment), sql.BigInteger)


def _period_of(moment: Any, since: datetime, step: int) -> sql.Label[int]:
    """Return SQL for the index of a time's period. Whatever is earlier falls in the first."""
    index = (_seconds(moment) - int(since.timestamp())) // (step * _DAY)
    return sql.case((moment < since, 0), else_=index).label("period")


def _add_disabled(session: Session, periods: list[Period], since: datetime, step: int) -> None:
    row = DisabledRow
    lasted = row.enabled_at.is_(None) | (row.enabled_at >= row.disabled_at)
    for moment, change in ((row.disabled_at, 1), (row.enabled_at, -1)):
        group = (row.platforms, _period_of(moment, since, step))
        changes = sql.select(*group, sql.func.count()).where(lasted, moment.is_not(None))
        for platforms, index, tests in session.execute(changes.group_by(*group)):
            for platform in (platforms or "all").split(","):
                for period in periods[index:]:
                    period.disabled[platform] = period.disabled.get(platform, 0) + change * tests


def _add_costs(session: Session, periods: list[Period], since: datetime, step: int) -> None:
    def period_at(index: int) -> Period:
        return periods[min(index, len(periods) - 1)]

    days = sql.select(DailyRunsRow).where(DailyRunsRow.day >= str(since.date()))
    for day in session.scalars(days):
        period = period_at((date.fromisoformat(day.day) - since.date()).days // step)
        period.runs += day.runs
        period.runner_seconds += day.seconds
    use, total, group = ModelUseRow, sql.func.sum, _period_of(ModelUseRow.at, since, step)
    sums = (total(use.input_tokens + use.output_tokens), total(use.cost))
    uses = sql.select(group, *sums, sql.func.count().filter(use.cost.is_(None)))
    for index, tokens, cost, unpriced in session.execute(
        uses.where(use.at >= since).group_by(group)
    ):
        period = period_at(index)
        period.model_tokens += int(tokens)
        period.model_cost += cost or 0
        period.unpriced += unpriced


def _funnel(session: Session) -> Funnel:
    row, count = SummaryRow, sql.func.count
    reached = (count(), count().filter(row.reproduced), count(row.proved_at), count(row.landed_at))
    known, reproduced, fixed, landed = session.execute(
        sql.select(*reached).where(row.state != "verify")
    ).one()
    backlog = sql.select(DisabledRow.repository, DisabledRow.number, DisabledRow.test)
    untried = backlog.filter_by(investigation_id=None).distinct().subquery()
    found = known + session.scalars(sql.select(count()).select_from(untried)).one()
    return Funnel(found, known, reproduced, fixed, landed)


def _durations(session: Session, end: Any, since: datetime) -> Durations:
    own = sql.select(_seconds(end) - _seconds(InvestigationRow.created_at))
    own = own.join_from(SummaryRow, InvestigationRow)
    own = own.where(SummaryRow.state.not_in(("joined", "verify")), end >= since)
    waits = sorted(session.connection().scalars(own).all())
    edges = [0, *(bisect_left(waits, limit or inf) for limit in _LIMITS)]
    return Durations(
        max(median(waits), 0) if waits else None,
        [Bucket(limit, b - a) for limit, (a, b) in zip(_LIMITS, pairwise(edges), strict=True)],
    )


def _landings(session: Session) -> LandingCounts:
    names = {True: "held", False: "failed_again", None: "not_checked"}
    group = (LandingRow.held, LandingRow.reverted_at.is_not(None))
    fixes = sql.select(*group, sql.func.count()).where(~LandingRow.is_skip).group_by(*group)
    found = Counter[str]()
    for held, reverted, count in session.execute(fixes):
        found["reverted" if reverted else names[held]] += count
    return LandingCounts(**found)
