"""Causes of a test that sometimes fails and sometimes passes when it is run alone."""

from dataclasses import replace

from triage.analysis.diagnosis import variations
from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.cause import Cause, CauseKind
from triage.analysis.diagnosis.contrast import contrast, measure_rate
from triage.analysis.jobs.arms import Arm, Tally, Variation

_SEED_NAMES: dict[Variation, str] = {
    "seed": "random seed",
    "hash_seed": "hash seed",
    "listing": "listing order",
}


def seeded_cause(case: Case, failing: Arm, passing: Arm, varied: Variation) -> Cause | None:
    """Shown when one seed always fails and another always passes."""
    name = _SEED_NAMES[varied]
    # The random seed stays put in any case, so that only `varied` differs between the sides.
    result = contrast(
        case,
        replace(failing, label=f"with a failing {name}", vary=()),
        replace(passing, label=f"with a passing {name}", vary=()),
    )
    if not result.clean:
        return None
    start = failing.conditions
    if varied == "listing" and "listing" not in start.instruments:
        start = variations.listings(start).conditions
    spread = measure_rate(case, Arm(f"over many {name}s", start, vary=(varied,)))
    kind: CauseKind = "randomness" if varied == "seed" else "hash-order"
    sources = case.trial(failing.label, failing.conditions).observations.get("seeds", {})
    return Cause(
        kind,
        spread if spread.failed else result.failing,
        result.control,
        pinned=result.failing,
        random_sources=tuple(sorted(sources)) if varied == "seed" else (),
    )


def intermittent_cause(case: Case, rate: Tally) -> Cause:
    failing, passing = rate.first("failed"), rate.first("passed")
    if failing and passing:
        pinned = [Arm("", conditions, 4, vary=()) for conditions in (failing, passing)]
        bad, good = case.compare(*(arm.but("with one seed kept") for arm in pinned))
        seed_decides = bad.always_failed and good.always_passed
        if seed_decides and (cause := seeded_cause(case, pinned[0], pinned[1], "seed")):
            return cause
    return paced_cause(case, rate)


def paced_cause(case: Case, rate: Tally) -> Cause:
    """Screen the paces with a few runs each, then test the most telling on runs of their own."""
    usual = rate.arm.but("at its normal pace", undisturbed=True)
    arms = [*variations.stresses(usual.conditions), *variations.calms(usual.conditions)]
    screened = case.compare(*(replace(arm, runs=6, least_runs=3) for arm in arms))

    ranked = sorted(screened, key=_share)
    calm, harsh = (_anew(tally) for tally in (ranked[0], ranked[-1]))
    pairs = [(harsh, usual), (usual, calm)]
    if _share(ranked[-1]) - _share(rate) < _share(rate) - _share(ranked[0]):
        pairs.reverse()
    # On a machine that others are using, the normal pace drifts; the two extremes do not.
    for failing, control in (*pairs, (harsh, calm)):
        result = contrast(case, failing, control)
        if result.settled:
            return Cause("timing", result.failing, result.control)
    return Cause("unknown", rate, ruled_out=screened)


def _share(tally: Tally) -> float:
    return tally.failed / len(tally.runs)


def _anew(tally: Tally) -> Arm:
    return tally.arm.but(repeat=tally.arm.conditions.repeat + len(tally.runs))
