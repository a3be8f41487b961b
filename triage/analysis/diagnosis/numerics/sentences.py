"""Put a measured error into words."""

from triage.analysis.diagnosis.findings import BoundKind
from triage.analysis.diagnosis.numerics.error_model import MeasuredComparison

# The probe's stand-in for a NaN, an infinity or a division by zero.
_UNBOUNDED = 1e200


def figure(value: float) -> str:
    """Write a number to two digits, as Python source would."""
    if value >= _UNBOUNDED:
        return "unbounded"
    digits, _, exponent = f"{value:.1e}".partition("e")
    if value == 0 or -3 < int(exponent) < 4:
        return f"{float(f'{value:.2g}'):g}"
    return f"{digits.removesuffix('.0')}e{int(exponent)}"


def error_seen(measured: MeasuredComparison, kind: BoundKind, tried: int) -> str:
    """Say how large the worst error was, and on which inputs."""
    inputs = len(measured.samples)
    if inputs > 1:
        over = f"Over {inputs} inputs"
    elif tried > 1:
        over = "On the test's inputs, which are fixed and cannot be varied,"
    else:
        over = "On the test's own inputs"
    error = "error by the test's own formula" if measured.own.formula else f"{kind} error"
    bound = measured.bound(kind)
    against = f"a bound of {figure(bound)}" if bound else f"no {kind} allowance"
    return f"{over} the worst {error} was {figure(measured.worst(kind))}, against {against}."


def rounding_verdict(measured: MeasuredComparison, kind: BoundKind) -> str:
    """Say how much of the error rounding explains."""
    dtype, limit = measured.own.dtype, figure(measured.limit(kind))
    if measured.explained:
        return f"Rounding in {dtype} explains up to {limit}."
    if measured.scaled <= measured.relative_limit and (drift := measured.drift):
        return (
            f"The results lie {'above' if drift > 0 else 'below'} the expected values by "
            f"{figure(abs(drift))} of their size on average, and rounding in {dtype} leans "
            "neither way."
        )
    if measured.worst(kind) > measured.limit(kind):
        return f"Rounding in {dtype} explains no more than {limit}."
    return (
        f"That is up to {figure(measured.scaled)} of a value, and rounding in {dtype} explains "
        f"no more than {figure(measured.relative_limit)}."
    )
