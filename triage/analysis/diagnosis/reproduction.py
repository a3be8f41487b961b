"""Make CI's failure happen here: at CI's commit, then on main."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from triage.analysis.diagnosis import variations
from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.variations import ARM_SECONDS
from triage.analysis.jobs.arms import Arm, Tally
from triage.analysis.jobs.experiments import Search, SearchResult
from triage.analysis.jobs.trials import Conditions
from triage.ingest.evidence.model import Evidence

MOST_VARIANTS = 24
# Longer orders are not worth running twice to warm a cache.
MOST_TESTS_WARMED = 50
_COUNT_OF_ZERO = re.compile(r"(?<![\w.])0(?![\w.])|cache|exists", re.IGNORECASE)

Rung = Callable[[Conditions], Sequence[Arm]]


@dataclass(frozen=True)
class Reproduction:
    # None where CI's commit is main itself, unknown, not in the repository, or refused.
    at_ci_commit: SearchResult | None
    on_main: SearchResult
    # CI's commit is not on main, and there was no sandbox for it.
    ci_commit_refused: bool = False

    @property
    def hit(self) -> Tally | None:
        return self.on_main.hit or (self.at_ci_commit.hit if self.at_ci_commit else None)

    @property
    def tallies(self) -> tuple[Tally, ...]:
        return (self.at_ci_commit.tallies if self.at_ci_commit else ()) + self.on_main.tallies


def reproduce(
    case: Case, evidence: Evidence, ci_commit: str | None, variants: Sequence[str]
) -> Reproduction:
    """`variants` are further tests that the issue's name stands for, such as other dtypes."""
    ladder = _Ladder(case, evidence, variants)
    if ci_commit in (None, case.plain.commit):
        return Reproduction(None, ladder.climb(case.plain))
    assert ci_commit is not None
    at_ci = ladder.climb(replace(case.plain, commit=ci_commit))
    if at_ci.hit is None:
        return Reproduction(at_ci, ladder.climb(case.plain))
    same = replace(at_ci.hit.arm, conditions=at_ci.hit.first("failed") or case.plain)
    again = case.run(Search((same.but(commit=case.plain.commit),)))
    if again.hit:
        return Reproduction(at_ci, again)
    # A renamed polluter or a shifted random stream also turns those very conditions green.
    anew = ladder.climb(case.plain)
    return Reproduction(at_ci, SearchResult(again.tallies + anew.tallies, anew.hit))


class _Ladder:
    """Ways to run the test, the likeliest and cheapest first."""

    def __init__(self, case: Case, evidence: Evidence, variants: Sequence[str]) -> None:
        self.case, self.evidence, self.variants = case, evidence, variants[:MOST_VARIANTS]

    def climb(self, plain: Conditions) -> SearchResult:
        tallies: tuple[Tally, ...] = ()
        for rung in self._rungs():
            if arms := tuple(rung(plain)):
                found = self.case.run(Search(arms))
                tallies += found.tallies
                if found.hit or _cannot_run(tallies):
                    return SearchResult(tallies, found.hit)
        return SearchResult(tallies)

    def _rungs(self) -> Iterator[Rung]:
        case, failure = self.case, self.evidence.failure
        suggests_cache = bool(failure and _COUNT_OF_ZERO.search(failure.message or ""))
        order_unknown = self.evidence.ran_before is None
        suggests_order = bool(failure and failure.passed_in_new_process)
        yield self._as_ci
        if suggests_cache:
            yield self._warm
        if order_unknown and suggests_order:
            yield self._orders
        yield self._chance
        if not suggests_cache:
            yield self._warm
        if order_unknown and not suggests_order:
            yield self._orders
        yield lambda plain: [variations.hash_seeds(plain), variations.listings(plain)]
        yield variations.stresses
        if not order_unknown:
            yield self._orders
        yield lambda plain: variations.folder_order(case, plain)
        yield lambda plain: variations.thread_counts(case, plain)
        # With no failure to match, whatever a forced switch breaks would pass for CI's failure.
        if case.expected:
            yield lambda plain: variations.switches(case, plain)
        yield lambda plain: [Arm("alone, in a fresh process", replace(plain, fresh=True))]
        yield self._as_ci_afresh

    def _in_ci_order(self, plain: Conditions) -> Conditions:
        return replace(plain, before=self.evidence.ran_before or ())

    def _as_ci(self, plain: Conditions) -> list[Arm]:
        arms = [Arm("in CI's order", self._in_ci_order(plain))] if self.evidence.ran_before else []
        arms.append(Arm("alone", plain))
        for test in self.variants:
            arms.append(Arm(f"alone, as {test.rpartition('::')[2]}", replace(plain, target=test)))
        return arms + variations.interpreters(self.case, self._in_ci_order(plain))

    def _as_ci_afresh(self, plain: Conditions) -> list[Arm]:
        fresh = replace(self._in_ci_order(plain), fresh=True)
        return [Arm("in CI's order, in a fresh process", fresh)] if fresh.before else []

    def _warm(self, plain: Conditions) -> list[Arm]:
        arms = [Arm("with the files of an earlier run", replace(plain, warm_runs=1))]
        ordered = self._in_ci_order(plain)
        if 0 < len(ordered.before) <= MOST_TESTS_WARMED:
            label = "in CI's order, with the files of an earlier run"
            arms.append(Arm(label, replace(ordered, warm_runs=1)))
        return arms

    def _chance(self, plain: Conditions) -> list[Arm]:
        arms = [
            Arm("alone, repeated", replace(plain, seed=1, repeat=1), 20, seconds=ARM_SECONDS / 2),
            variations.random_seeds(plain, 400),
        ]
        if self.evidence.ran_before:
            ordered = replace(self._in_ci_order(plain), seed=1)
            arms.append(Arm("in CI's order, repeated", ordered, 10, seconds=ARM_SECONDS / 2))
        return arms

    def _orders(self, plain: Conditions) -> list[Arm]:
        twice = Arm("a second time in one process", replace(plain, before=(plain.target,)))
        return [*variations.file_orders(self.case, plain), twice]


def _cannot_run(tallies: Sequence[Tally]) -> bool:
    return all(run.verdict in ("not-run", "skipped") for tally in tallies for run in tally.runs)
