"""From a reproduced failure to its cause."""

from dataclasses import replace

from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.cause import Cause, CauseKind
from triage.analysis.diagnosis.chance import intermittent_cause
from triage.analysis.diagnosis.contrast import (
    Contrast,
    confirm_fresh,
    contrast,
    measure_rate,
    rerun_failing,
)
from triage.analysis.diagnosis.history import with_history
from triage.analysis.diagnosis.leaks import name_leaks
from triage.analysis.diagnosis.numerics.rounding import measure_rounding
from triage.analysis.diagnosis.steady import steady_cause
from triage.analysis.diagnosis.triggers import (
    option_cause,
    triggered_cause,
    with_fewest_options,
    with_fewest_variables,
    without_idle_settings,
    without_idle_triggers,
    without_variables,
)
from triage.analysis.jobs.arms import Arm, Tally

# Once a run has hung for its whole deadline, the others are given only this long.
HANG_SECONDS = 30
_OUT_OF_MEMORY = ("MemoryError", "OutOfMemoryError", "_ArrayMemoryError")


def diagnose(case: Case, found: Tally) -> Cause | None:
    """Experiments run in forks; if fresh processes do not bear them out, all is done afresh.

    None if no fresh process ever shows the failure.
    """
    conditions = found.first("failed")
    assert conditions is not None
    as_found = Arm(found.arm.label, conditions)
    hangs = found.failure is not None and found.failure.outcome == "timed-out"
    seconds = conditions.seconds or (HANG_SECONDS if hangs else None)
    for fresh in (False, True)[conditions.fresh :]:
        plain = replace(case.plain, commit=conditions.commit, fresh=fresh, seconds=seconds)
        here = replace(case, plain=plain)
        cause = _cause(here, as_found.but(fresh=fresh, seconds=seconds))
        if cause and (cause := _confirmed(here, cause)):
            cause = _with_memory(here, replace(_deepened(here, cause), as_found=as_found))
            return _if_it_still_fails(here, cause)
    rate = found.plus(measure_rate(case, as_found.but(fresh=True)))
    if not rate.failed_in_fresh_process:
        return None
    return _if_it_still_fails(case, Cause("unknown", rate, as_found=as_found))


def _if_it_still_fails(case: Case, cause: Cause) -> Cause:
    """Passes show nothing about a failure that has stopped by itself meanwhile."""
    again = rerun_failing(case, cause.failing, "cause")
    if again.failed:
        return replace(cause, again=again)
    return Cause("unknown", cause.failing, as_found=cause.as_found, again=again)


def _cause(case: Case, arm: Arm) -> Cause | None:
    """None if the failure cannot be had again."""
    arm = without_idle_settings(case, without_idle_triggers(case, arm))
    arm, variables = with_fewest_variables(case, arm)
    arm, options = with_fewest_options(case, arm)
    triggered = triggered_cause(case, arm)
    if isinstance(triggered, Cause):
        # Narrowing a failure that is a matter of chance can leave any variable standing.
        needed = variables and _variable_cause(case, triggered.failing.arm, variables)
        options = options if option_cause(case, triggered.failing.arm, options) else ()
        return replace(triggered, variables=variables if needed else (), options=options)
    by_options = option_cause(case, triggered, options)
    if variables and (cause := _variable_cause(case, triggered, variables)):
        return replace(cause, options=options if by_options else ())
    if by_options:
        return by_options
    rate = measure_rate(case, triggered)
    if not rate.failed:
        return None
    if rate.always_failed:
        return steady_cause(case, rate)
    rounding = measure_rounding(case, rate)
    if rounding and rounding.explained:
        return Cause("tolerance", rate, rounding=rounding)
    return intermittent_cause(case, rate)


def _variable_cause(case: Case, arm: Arm, names: tuple[str, ...]) -> Cause | None:
    settings = ", ".join(f"{name}={arm.conditions.variables[name]}" for name in names)
    result = contrast(case, arm.but(f"with {settings}"), without_variables(arm, names))
    if not result.settled:
        return None
    threads = set(case.job_config.profile.thread_variables) - set(case.plain.variables)
    kind: CauseKind = "resource" if threads.intersection(names) else "environment"
    return Cause(kind, result.failing, result.control, variables=names)


def _confirmed(case: Case, cause: Cause) -> Cause | None:
    failing, control = confirm_fresh(case, cause.failing, cause.control)
    if not failing.failed_in_fresh_process:
        return None
    spoilt = cause.control and control and cause.control.always_passed and not control.always_passed
    # A race may be lost at any pace, so there the rates decide.
    if control and spoilt and not (cause.kind == "timing" and Contrast(failing, control).settled):
        return None
    return replace(cause, failing=failing, control=control)


def _deepened(case: Case, cause: Cause) -> Cause:
    if cause.polluters and cause.failing.arm.conditions.before and cause.failing.always_failed:
        cause = replace(cause, leaks=name_leaks(case, cause.failing.arm))
    return with_history(case, cause)


def _with_memory(case: Case, cause: Cause) -> Cause:
    errors = cause.failing.failure.errors if cause.failing.failure else ()
    ran_out = any(error.exception in _OUT_OF_MEMORY for error in errors)
    conditions = cause.failing.first("failed")
    if conditions is None or not (ran_out or cause.kind == "resource"):
        return cause
    trial = case.trial(cause.failing.arm.label, replace(conditions, fresh=True))
    return replace(
        cause,
        kind="resource" if cause.kind == "unknown" else cause.kind,
        peak_memory_mib=trial.peak_memory_mib,
        peak_device_mib=trial.peak_device_mib,
    )
