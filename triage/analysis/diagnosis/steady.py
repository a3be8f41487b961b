"""Causes of a test that fails every time that it is run alone: find what turns the failure off."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from triage.analysis.diagnosis import variations
from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.cause import Cause, CauseKind
from triage.analysis.diagnosis.chance import paced_cause, seeded_cause
from triage.analysis.diagnosis.contrast import contrast
from triage.analysis.diagnosis.numerics.rounding import measure_rounding
from triage.analysis.jobs.arms import Arm, Tally
from triage.analysis.jobs.experiments import Minimise, Search


class _Search:
    def __init__(self, case: Case, rate: Tally) -> None:
        self.case, self.rate, self.arm = case, rate, rate.arm
        self.conditions = rate.arm.conditions
        self.ruled_out: tuple[Tally, ...] = ()
        self.saw_a_pass = False

    def passing(self, arms: Sequence[Arm]) -> Arm | None:
        """The first run of these that passes."""
        if not arms:
            return None
        found = self.case.run(Search(tuple(arms), "passed"))
        self.ruled_out += tuple(tally for tally in found.tallies if tally.always_failed)
        self.saw_a_pass |= found.hit is not None
        conditions = found.hit and found.hit.first("passed")
        return Arm(found.hit.arm.label, conditions) if found.hit and conditions else None

    def cause(self, kind: CauseKind, label: str, control: Arm | None) -> Cause | None:
        result = control and contrast(self.case, self.arm.but(label), control)
        return Cause(kind, result.failing, result.control) if result and result.settled else None

    def interpreter(self) -> Cause | None:
        version = self.case.job_config.interpreter(self.conditions.python).version
        control = self.passing(variations.interpreters(self.case, self.conditions))
        return self.cause("environment", f"on Python {version}", control)

    def prerequisites(self) -> Cause | None:
        ordered = self.passing(variations.file_orders(self.case, self.conditions)[:2])
        ordered = ordered or self.passing(variations.folder_order(self.case, self.conditions))
        if ordered is None:
            return None
        narrowing = ordered.but("narrowing down the earlier tests")
        needed = self.case.run(Minimise(narrowing, "before", "passed")).items
        control = ordered.but("after the tests that it needs", before=needed) if needed else None
        cause = self.cause("order-dependence", "alone", control)
        return cause and replace(cause, prerequisites=needed or ())

    def randomness(self) -> Cause | None:
        control = self.passing([variations.random_seeds(self.conditions, 60)])
        return seeded_cause(self.case, self.arm, control, "seed") if control else None

    def hash_order(self) -> Cause | None:
        arms = [variations.listings(self.conditions), variations.hash_seeds(self.conditions)]
        control = self.passing(arms)
        if control is None:
            return None
        is_hash = control.conditions.hash_seed != self.conditions.hash_seed
        return seeded_cause(self.case, self.arm, control, "hash_seed" if is_hash else "listing")

    def pace(self) -> Cause | None:
        control = self.passing(variations.calms(self.conditions))
        return self.cause("timing", "at its normal pace", control)

    def threads(self) -> Cause | None:
        control = self.passing(variations.thread_counts(self.case, self.conditions))
        return self.cause("resource", "with this machine's thread count", control)

    def switches(self) -> Cause | None:
        control = self.passing(variations.switches(self.case, self.conditions))
        return self.cause("environment", "with the default switches", control)

    def first(self, *attempts: Callable[[], Cause | None]) -> Cause | None:
        cause = next(filter(None, (attempt() for attempt in attempts)), None)
        return cause and replace(cause, ruled_out=self.ruled_out)


def steady_cause(case: Case, rate: Tally) -> Cause:
    """The kind stays unknown where only history can say more."""
    search = _Search(case, rate)
    if cause := search.first(search.interpreter, search.prerequisites):
        return cause
    # Any reordering of a sum can tip a tolerance, so those switches would only mislead here.
    rounding = measure_rounding(case, rate)
    if rounding and rounding.explained:
        return Cause("tolerance", rate, rounding=rounding, ruled_out=search.ruled_out)
    cause = search.first(
        search.randomness, search.hash_order, search.pace, search.threads, search.switches
    )
    if cause is None and search.saw_a_pass:
        # A pass that no change explains: the failure was not so steady after all.
        cause = paced_cause(case, rate)
    return replace(cause or Cause("unknown", rate, ruled_out=search.ruled_out), rounding=rounding)
