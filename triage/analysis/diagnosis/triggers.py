"""Causes that were added to make the test fail: a warm cache, earlier tests, a pace, a variable.

Each is taken away in turn. What the failure cannot do without is narrowed down and contrasted.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.diagnosis.contrast import contrast, fails, measure_rate, tries_to_see
from triage.analysis.jobs.arms import Arm
from triage.analysis.jobs.experiments import Minimise
from triage.analysis.jobs.trials import Conditions


@dataclass(frozen=True)
class Trigger:
    # Labels the runs without it.
    control: str
    without: Callable[[Conditions], Conditions]
    # Given the failing arm and the control: a cause that may not be settled yet, or None.
    explain: Callable[[Case, Arm, Arm], Cause | None]


def _fewest(case: Case, arm: Arm, dimension: str) -> tuple[str, ...] | None:
    """The fewest items that fail, with repeats where single runs do not settle it."""
    once = replace(arm, label=f"narrowing down {dimension.replace('before', 'the earlier tests')}")
    items = case.run(Minimise(replace(once, runs=1), dimension)).items
    if items is None or len(items) > 2:
        rate = measure_rate(case, arm)
        if rate.failed and not rate.always_failed:
            return case.run(Minimise(replace(once, runs=tries_to_see(rate)), dimension)).items
    return items


def _order(case: Case, failing: Arm, control: Arm) -> Cause | None:
    polluters = _fewest(case, failing, "before")
    if not polluters:
        return None
    label = "after the polluter" + "s" * (len(polluters) > 1)
    failing = failing.but(label, before=polluters)
    files = failing.conditions.test_files
    others = tuple(file for file in files if file != case.test.partition("::")[0])
    importing = failing.but("after importing another test file", before=(), files=others)
    if others and fails(case, importing.label, importing.conditions):
        failing, polluters = importing, others
    result = contrast(case, failing, control)
    if not result.settled:
        return None
    return Cause("order-dependence", result.failing, result.control, polluters=polluters)


def _cache(case: Case, failing: Arm, control: Arm) -> Cause | None:
    failing = failing.but("with a warm cache")
    result = contrast(case, failing, control)
    if not result.settled:
        return None
    places = case.trial(
        failing.label, result.failing.first("failed") or failing.conditions
    ).left_behind
    if len(places) > 1:
        # What PyTorch leaves is the likeliest, and the search takes the last items first.
        ranked = tuple(sorted(places, key=case.job_config.profile.is_compile_cache))
        clearing = failing.but("with places cleared", tries_to_see(result.failing), forget=ranked)
        places = case.run(Minimise(clearing, "forget", "passed")).items or ()
    return Cause("stale-cache", result.failing, result.control, cache_places=places)


def _timing(case: Case, failing: Arm, control: Arm) -> Cause | None:
    result = contrast(case, failing, control)
    return Cause("timing", result.failing, result.control) if result.settled else None


def _switch(case: Case, failing: Arm, control: Arm) -> Cause | None:
    result = contrast(case, failing, control)
    return Cause("environment", result.failing, result.control) if result.settled else None


TRIGGERS = (
    Trigger("at its normal pace", lambda c: c.without_instrument("timing"), _timing),
    Trigger("without that switch", lambda c: c.without_instrument("switches"), _switch),
    Trigger("with a cold cache", lambda c: replace(c, warm_runs=0), _cache),
    Trigger("alone", lambda c: replace(c, before=()), _order),
)


def without_idle_triggers(case: Case, arm: Arm) -> Arm:
    for trigger in TRIGGERS:
        simpler = trigger.without(arm.conditions)
        if simpler != arm.conditions and fails(case, trigger.control, simpler):
            arm = Arm(arm.label, simpler)
    if all(trigger.without(arm.conditions) == arm.conditions for trigger in TRIGGERS):
        return arm.but("alone")
    return arm


def triggered_cause(case: Case, arm: Arm) -> Cause | Arm:
    """The cause, or else the simplest arm that is still seen to fail."""
    for trigger in TRIGGERS:
        control = Arm(trigger.control, trigger.without(arm.conditions))
        if control.conditions == arm.conditions:
            continue
        if cause := trigger.explain(case, arm, control):
            return cause
        if simpler := measure_rate(case, control).first("failed"):
            arm = Arm("alone", simpler)
    return arm


def with_fewest_variables(case: Case, arm: Arm) -> tuple[Arm, tuple[str, ...]]:
    """The arm with only the variables that it needs, and those of them that turn it off.

    The others are needed only for the test to run at all.
    """
    variables = arm.conditions.variables
    names = _fewest(case, arm, "variables") if variables else None
    if names is None:
        return arm, ()
    arm = arm.but(variables={name: variables[name] for name in names})
    if not names:
        return arm, ()
    controls = [without_variables(arm, (name,)) for name in names]
    tallies = case.compare(*controls)
    return arm, tuple(name for name, tally in zip(names, tallies, strict=True) if tally.passed)


def without_idle_settings(case: Case, arm: Arm) -> Arm:
    """Most failures need neither CI's variables nor its options, which one run shows."""
    bare = arm.but(variables={}, options=())
    both = arm.conditions.variables and arm.conditions.options
    label = "without CI's variables and options"
    return bare if both and fails(case, label, bare.conditions) else arm


def with_fewest_options(case: Case, arm: Arm) -> tuple[Arm, tuple[str, ...]]:
    """As `with_fewest_variables`, for command-line options."""
    needed = _fewest(case, arm, "options") if arm.conditions.options else None
    if needed is None:
        return arm, ()
    arm = arm.but(options=needed)
    tallies = case.compare(*(without_options(arm, (one,)) for one in needed)) if needed else ()
    return arm, tuple(one for one, tally in zip(needed, tallies, strict=True) if tally.passed)


def without_options(arm: Arm, options: tuple[str, ...]) -> Arm:
    kept = tuple(option for option in arm.conditions.options if option not in options)
    return arm.but(f"without {', '.join(options)}", options=kept)


def option_cause(case: Case, arm: Arm, options: tuple[str, ...]) -> Cause | None:
    """The cause, if the failure comes and goes with these options."""
    if not options:
        return None
    result = contrast(case, arm.but(f"with {', '.join(options)}"), without_options(arm, options))
    if not result.settled:
        return None
    return Cause("environment", result.failing, result.control, options=options)


def without_variables(arm: Arm, names: tuple[str, ...]) -> Arm:
    kept = {name: value for name, value in arm.conditions.variables.items() if name not in names}
    return arm.but(f"without {', '.join(names)}", variables=kept)
