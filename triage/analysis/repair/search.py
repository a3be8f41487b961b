"""Search for a repair: rank what the recipes offer, and try it best first in one run each."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain

from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.repair.candidate import Candidate
from triage.analysis.repair.ranking import Place, cost, objection, ranked
from triage.analysis.repair.trial_patches import holds

# Yields every patch that might do, in any order, and nothing where it does not apply.
Recipe = Callable[[Case, Cause], Iterable[Candidate]]

MOST_TRIAL_RUNS = 16
# Of patches that differ only in a value, such as a seed.
MOST_ALIKE = 2


def search(
    case: Case, cause: Cause, recipes: Sequence[Recipe], costly: Sequence[Recipe] = ()
) -> Iterator[Candidate]:
    """Yield the recipes' acceptable patches with which a run that failed passes, the best first."""
    offered = (candidate for recipe in recipes for candidate in recipe(case, cause))
    best_first = ranked(case.main, offered, faults(case, cause))
    later = (candidate for recipe in costly for candidate in recipe(case, cause))
    acceptable = (candidate for candidate in later if objection(case.main, candidate) is None)
    held: Counter[tuple[str, float]] = Counter()
    runs_left = MOST_TRIAL_RUNS
    for candidate in chain(best_first, acceptable):
        likeness = candidate.title, cost(case.main, candidate)
        if held[likeness] >= MOST_ALIKE or not (runs_left or candidate.measured):
            continue
        runs_left -= not candidate.measured
        if candidate.measured or holds(case, cause, candidate):
            held[likeness] += 1
            yield candidate


def faults(case: Case, cause: Cause) -> list[Place]:
    """Return the statements that leak state, or else those through which the test fails."""
    leaking = [(frame.file, frame.line) for leak in cause.confirmed_leaks for frame in leak.stack]
    return leaking or [(site.file, site.first_line) for site in case.sites]
