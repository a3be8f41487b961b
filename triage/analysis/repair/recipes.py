"""Which recipes may answer which cause. A regression has none: a test must not agree with a bug."""

from collections.abc import Iterator
from importlib import import_module

from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.cause import Cause, CauseKind
from triage.analysis.repair.candidate import Candidate, Recipe

# Modules of this package, loaded only when their cause comes up.
_RECIPES: dict[CauseKind, tuple[str, ...]] = {
    "stale-cache": ("caches",),
    "order-dependence": ("caches", "cleanups"),
    "randomness": ("seeds",),
    "hash-order": ("unordered",),
    "tolerance": ("tolerances",),
    "outdated-expectation": ("refreshing",),
}


def waits_for_acceptance(cause: Cause) -> bool:
    """Whether a recipe may change the test once a maintainer accepts what the product does."""
    return cause.suspects_product and cause.as_intended().kind in _RECIPES


def candidates(case: Case, cause: Cause) -> Iterator[Candidate]:
    for name in () if cause.suspects_product else _RECIPES.get(cause.kind, ()):
        recipe: Recipe = import_module(f"{__package__}.{name}").recipe
        yield from recipe(case, cause)
