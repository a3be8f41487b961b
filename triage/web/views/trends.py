"""The figures behind the charts. Days are UTC."""

from bisect import bisect_right
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from statistics import median

import sqlalchemy as sql
from sqlalchemy.orm import Session

from triage.store.columns import now
from triage.store.landings import LandingRow
from triage.store.summaries import DailyRunsRow, SummaryRow
from triage.store.sweeps import DisabledRow
from triage.store.tables import InvestigationRow, ModelUseRow

MOST_POINTS = 31
MOST_PLATFORMS = 5
_HOUR, _DAY = 3600, 86400
_WAITS = {"< 1 h": _HOUR, "< 1 d": _DAY, "< 7 d": 7 * _DAY, "< 30 d": 30 * _DAY}


@dataclass(frozen=True)
class Figures:
    """One value of each series for each label."""

    labels: list[str]
    series: dict[str, list[float]]

    @property
    def is_empty(self) -> bool:
        return not any(map(any, self.series.values()))


@dataclass(frozen=True)
class Trends:
    days: int
    # The days that one label of `disabled`, `runner_minutes` and `model_cost` stands for.
    step: int
    disabled: Figures
    funnel: dict[str, int]
    time_to_fix: Figures
    median_seconds: dict[str, float | None]
    held: dict[str, int]
    runner_minutes: Figures
    runs: int
    model_cost: Figures
    model_tokens: int
    # Uses of a model whose price is not known, and so is not in `model_cost`.
    unpriced: int


def trends_of(session: Session, days: int) -> Trends:
    step = 1 if days <= MOST_POINTS else 7 if days <= 7 * MOST_POINTS else 14
    today = now().date()
    ends = [today - timedelta(back) for back in range(0, days, step)][::-1]
    since = datetime.combine(ends[0] - timedelta(step - 1), time(), UTC)
    daily = session.scalars(sql.select(DailyRunsRow).where(DailyRunsRow.day >= str(since.date())))
    spent = [(date.fromisoformat(each.day), each.runs, each.seconds) for each in daily]
    uses = session.scalars(sql.select(ModelUseRow).where(ModelUseRow.at >= since)).all()
    waits = _waits(session, since)
    return Trends(
        days,
        step,
        _disabled(session, ends),
        _funnel(session),
        Figures([*_WAITS, "longer"], {name: _binned(each) for name, each in waits.items()}),
        {name: median(each) if each else None for name, each in waits.items()},
        _held(session),
        _summed(ends, "Runner minutes", [(day, seconds / 60) for day, _, seconds in spent]),
        sum(runs for _, runs, _ in spent),
        _summed(ends, "US dollars", [(use.at.date(), use.cost or 0) for use in uses]),
        sum(use.input_tokens + use.output_tokens for use in uses),
        sum(use.cost is None for use in uses),
    )


def _summed(ends: list[date], name: str, amounts: list[tuple[date, float]]) -> Figures:
    sums = [0.0] * len(ends)
    for day, amount in amounts:
        sums[bisect_right(ends, min(day, ends[-1]) - timedelta(1))] += amount
    return Figures(list(map(str, ends)), {name: [round(each, 2) for each in sums]})


def _disabled(session: Session, ends: list[date]) -> Figures:
    """At the end of each day. A test counts once for each platform that it is disabled on."""
    spells: dict[str, list[tuple[date, date]]] = defaultdict(list)
    rows = sql.select(DisabledRow.platforms, DisabledRow.disabled_at, DisabledRow.enabled_at)
    for platforms, since, until in session.execute(rows):
        for platform in platforms.split(","):
            spells[platform or "all"].append((since.date(), until.date() if until else date.max))
    largest = sorted(spells, key=lambda platform: (-len(spells[platform]), platform))
    kept = {platform: spells[platform] for platform in largest[:MOST_PLATFORMS]}
    if others := largest[MOST_PLATFORMS:]:
        kept["others"] = [spell for platform in others for spell in spells[platform]]
    series = {
        name: [float(sum(since <= day < until for since, until in each)) for day in ends]
        for name, each in kept.items()
    }
    return Figures(list(map(str, ends)), series)


def _funnel(session: Session) -> dict[str, int]:
    row, count = SummaryRow, sql.func.count
    reached = (count(), count().filter(row.reproduced), count(row.proved_at), count(row.landed_at))
    known, reproduced, fixed, landed = session.execute(
        sql.select(*reached).where(row.state != "verify")
    ).one()
    backlog = sql.select(DisabledRow.repository, DisabledRow.number, DisabledRow.test)
    untried = backlog.filter_by(investigation_id=None).distinct().subquery()
    found = known + session.scalars(sql.select(count()).select_from(untried)).one()
    steps = {"found": found, "investigated": known, "reproduced": reproduced}
    return steps | {"fixed": fixed, "landed": landed}


def _waits(session: Session, since: datetime) -> dict[str, list[float]]:
    """The seconds from an investigation's start, for patches proved or landed since then."""
    own = sql.select(InvestigationRow.created_at).join(SummaryRow)
    own = own.where(SummaryRow.state.in_(("open", "closed")))
    return {
        name: [
            max((end - start).total_seconds(), 0)
            for start, end in session.execute(own.add_columns(column).where(column >= since))
        ]
        for name, column in (("proved", SummaryRow.proved_at), ("landed", SummaryRow.landed_at))
    }


def _binned(waits: list[float]) -> list[float]:
    bins = Counter(bisect_right(list(_WAITS.values()), wait) for wait in waits)
    return [bins[index] for index in range(len(_WAITS) + 1)]


def _held(session: Session) -> dict[str, int]:
    words = {True: "held", False: "failed again", None: "not yet checked"}
    fixes = sql.select(LandingRow.held, LandingRow.reverted_at).where(~LandingRow.is_skip)
    landings = session.execute(fixes)
    found = Counter("reverted" if reverted else words[held] for held, reverted in landings)
    return {word: found[word] for word in ("held", "failed again", "reverted", "not yet checked")}
