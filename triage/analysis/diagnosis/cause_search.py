"""The state and the experiments that the causes' finders share."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from triage.analysis.diagnosis import variations
from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.cause import Cause, CauseKind
from triage.analysis.diagnosis.contrast import cause_by_contrast, contrast, measure_rate
from triage.analysis.jobs.arms import Arm, Tally, Variation
from triage.analysis.jobs.trials import Conditions

_SEED_NAMES: dict[Variation, str] = {
    "seed": "random seed",
    "hash_seed": "hash seed",
    "listing": "listing order",
}


@dataclass
class CauseSearch:
    """A search for what turns off a failure that the test shows when it is run alone."""

    case: Case
    # The runs that measured how often it fails.
    rate: Tally
    # What was varied without turning the failure off.
    ruled_out: tuple[Tally, ...] = ()
    # The tests that ran before it when it was first seen to fail, usually as in CI.
    failed_after: tuple[str, ...] = ()
    saw_a_pass: bool = False
    # Fields of `Cause` that are worth reporting whichever cause is found.
    details: dict[str, Any] = field(default_factory=dict)

    @property
    def conditions(self) -> Conditions:
        return self.rate.arm.conditions

    def first_passing(self, arms: Sequence[Arm]) -> Arm | None:
        """Try the arms in order, and return the first run that passes as an arm of its own."""
        if not arms:
            return None
        found = self.case.search(*arms, wanted="passed")
        self.ruled_out += tuple(tally for tally in found.tallies if tally.always_failed)
        self.saw_a_pass |= found.hit is not None
        conditions = found.hit and found.hit.first("passed")
        return Arm(found.hit.arm.label, conditions) if found.hit and conditions else None

    def by_contrast(self, kind: CauseKind, label: str, control: Arm | None) -> Cause | None:
        """Return the cause if `control` turns the failure off. `label` names the failing side."""
        failing = self.rate.arm.but(label)
        cause = cause_by_contrast(kind, self.case, failing, control) if control else None
        return cause and replace(cause, ruled_out=self.ruled_out)

    def by_seed(self, kind: CauseKind, varied: Variation, bad: Arm, good: Arm) -> Cause | None:
        """Return the cause if the seed of `bad` always fails and that of `good` always passes."""
        case, name = self.case, _SEED_NAMES[varied]
        # The random seed stays put in any case, so that only `varied` differs between the sides.
        result = contrast(
            case,
            replace(bad, label=f"with a failing {name}", vary=()),
            replace(good, label=f"with a passing {name}", vary=()),
        )
        if not result.clean:
            return None
        start = bad.conditions
        if varied == "listing" and "listing" not in start.instruments:
            start = variations.listings(start).conditions
        spread = measure_rate(case, Arm(f"over many {name}s", start, vary=(varied,)))
        sources = case.trial(bad.label, bad.conditions).observations.get("seeds", {})
        return Cause(
            kind,
            spread if spread.failed else result.failing,
            result.control,
            pinned=result.failing,
            ruled_out=self.ruled_out,
            random_sources=tuple(sorted(sources)) if varied == "seed" else (),
        )
