"""Make CI's failure happen here: at CI's commit, then on main."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from triage.analysis.diagnosis import variations
from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.detector import Detectors, Likelihood, Reproducer
from triage.analysis.diagnosis.variations import ARM_SECONDS, in_ci_order
from triage.analysis.jobs.arms import Arm, Tally
from triage.analysis.jobs.experiments import SearchResult
from triage.analysis.jobs.trials import Conditions
from triage.ingest.evidence.model import Evidence

MOST_VARIANTS = 24


@dataclass(frozen=True)
class Reproduction:
    """The searches for the failure. It is stored as JSON."""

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
    case: Case,
    evidence: Evidence,
    ci_commit: str | None,
    variants: Sequence[str],
    detectors: Detectors,
) -> Reproduction:
    """Search for the failure. `variants` are further tests of the issue's name, as for dtypes."""
    search = partial(_search, case, _reproducers(case, evidence, variants, detectors))
    if ci_commit is None or ci_commit == case.plain.commit:
        return Reproduction(None, search(case.plain))
    at_ci = search(replace(case.plain, commit=ci_commit))
    if at_ci.hit is None:
        return Reproduction(at_ci, search(case.plain))
    same = replace(at_ci.hit.arm, conditions=at_ci.hit.first("failed") or case.plain)
    again = case.search(same.but(commit=case.plain.commit))
    if again.hit:
        return Reproduction(at_ci, again)
    # A renamed polluter or a shifted random stream also turns those very conditions green.
    anew = search(case.plain)
    return Reproduction(at_ci, SearchResult(again.tallies + anew.tallies, anew.hit))


def _search(case: Case, reproducers: Sequence[Reproducer], plain: Conditions) -> SearchResult:
    """Try each reproducer until the test fails, or is seen not to run at all."""
    tallies: tuple[Tally, ...] = ()
    for reproducer in reproducers:
        if arms := reproducer.arms(plain):
            found = case.search(*arms)
            tallies += found.tallies
            verdicts = {run.verdict for tally in tallies for run in tally.runs}
            if found.hit or verdicts <= {"not-run", "skipped"}:
                return SearchResult(tallies, found.hit)
    return SearchResult(tallies)


def _reproducers(
    case: Case, evidence: Evidence, variants: Sequence[str], detectors: Detectors
) -> list[Reproducer]:
    """Return the causes' reproducers among the general ones, the likeliest and cheapest first."""

    def as_in_ci(plain: Conditions) -> list[Arm]:
        ordered = in_ci_order(plain, evidence)
        arms = [Arm("in CI's order", ordered)] if ordered.before else []
        arms.append(Arm("alone", plain))
        for test in variants[:MOST_VARIANTS]:
            arms.append(Arm(f"alone, as {test.rpartition('::')[2]}", replace(plain, target=test)))
        return arms + variations.interpreters(case, ordered)

    def repeated(plain: Conditions) -> list[Arm]:
        arms = [
            Arm("alone, repeated", replace(plain, seed=1, repeat=1), 20, seconds=ARM_SECONDS / 2),
            variations.random_seeds(plain, 400),
        ]
        if evidence.ran_before:
            ordered = replace(in_ci_order(plain, evidence), seed=1)
            arms.append(Arm("in CI's order, repeated", ordered, 10, seconds=ARM_SECONDS / 2))
        return arms

    def fresh(plain: Conditions) -> list[Arm]:
        return [Arm("alone, in a fresh process", replace(plain, fresh=True))]

    def fresh_as_in_ci(plain: Conditions) -> list[Arm]:
        ordered = replace(in_ci_order(plain, evidence), fresh=True)
        return [Arm("in CI's order, in a fresh process", ordered)] if ordered.before else []

    reproducers = [
        Reproducer(Likelihood.SUSPECTED, as_in_ci),
        Reproducer(Likelihood.COMMON, repeated),
        *(each for detector in detectors.values() for each in detector.reproducers(case, evidence)),
        Reproducer(Likelihood.LAST_RESORT, fresh),
        Reproducer(Likelihood.LAST_RESORT, fresh_as_in_ci),
    ]
    return sorted(reproducers, key=lambda reproducer: reproducer.likelihood)
