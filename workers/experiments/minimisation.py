"""Find the fewest items that keep a verdict, by delta debugging."""

from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from typing import TypeVar

from triage.analysis.jobs.experiments import Minimise, MinimiseResult
from triage.analysis.jobs.trials import Conditions, Verdict
from workers.trials.trial_runner import TrialRunner

T = TypeVar("T")
_NOT_A_PASS: tuple[Verdict, ...] = ("failed", "failed-otherwise", "skipped", "not-run")


def fewest(
    items: Sequence[T], holds: Callable[[list[T]], bool], unlikely: Container[T] = ()
) -> list[T]:
    """Return a minimal subsequence that `holds`, which must be true of all the items together.

    Usually one item is enough, so where the later half does not hold the earlier is assumed to.
    The `unlikely` items are left out until that has come to nothing.
    """
    shown = list(items)
    assumed = [item for item in shown if item not in unlikely] or shown
    while len(assumed) > 1:
        middle = len(assumed) // 2
        if holds(assumed[middle:]):
            shown = assumed = assumed[middle:]
        else:
            assumed = assumed[:middle]
    return assumed if assumed == shown or holds(assumed) else delta_debug(shown, holds)


def delta_debug(items: Sequence[T], holds: Callable[[list[T]], bool]) -> list[T]:
    """Return a subsequence that `holds` and from which no one item can be removed.

    `holds` must be true of all the items together.
    """
    kept, parts = list(items), 2
    while len(kept) > 1:
        size = -(-len(kept) // parts)
        starts = range(0, len(kept), size)
        # Later items first: what ran just before a test is the likeliest to matter.
        pieces = (kept[start : start + size] for start in reversed(starts))
        rests = (kept[:start] + kept[start + size :] for start in starts)
        if parts == 2 and (half := next(filter(holds, pieces), None)):
            kept = half
        elif parts > 2 and (rest := next(filter(holds, rests), None)):
            kept, parts = rest, max(parts - 1, 2)
        elif size == 1:
            break
        else:
            parts = min(2 * parts, len(kept))
    return kept


def _items(conditions: Conditions, dimension: str) -> list[str]:
    instrument, _, option = dimension.partition(".")
    return list(
        conditions.instruments[instrument][option] if option else getattr(conditions, dimension)
    )


def _with_only(conditions: Conditions, dimension: str, items: list[str]) -> Conditions:
    instrument, _, option = dimension.partition(".")
    if option:
        options = conditions.instruments[instrument] | {option: items}
        return replace(conditions, instruments=conditions.instruments | {instrument: options})
    if dimension == "variables":
        return replace(conditions, variables={name: conditions.variables[name] for name in items})
    return replace(conditions, **{dimension: tuple(items)})  # type: ignore[arg-type]


def minimise(runner: TrialRunner, request: Minimise) -> MinimiseResult:
    """Find the fewest items of one dimension of the conditions that keep the verdict."""
    arm, keys = request.arm, set[str]()

    def holds(items: list[str]) -> bool:
        conditions = _with_only(arm.conditions, request.dimension, items)
        subset = replace(arm, label=f"{arm.label} ({len(items)})", conditions=conditions)
        tally = runner.tally(
            subset, until=["failed"] if request.wanted == "failed" else _NOT_A_PASS
        )
        keys.update(run.key for run in tally.runs)
        return tally.failed > 0 if request.wanted == "failed" else tally.always_passed

    items = _items(arm.conditions, request.dimension)
    if holds([]):
        return MinimiseResult((), len(keys))
    unlikely: set[str] = set()
    for guess in map(set, (*request.likeliest, items)):
        subset = [item for item in items if item in guess]
        if subset and holds(subset):
            return MinimiseResult(tuple(fewest(subset, holds, unlikely)), len(keys))
        unlikely.update(subset)
    return MinimiseResult(None, len(keys))
