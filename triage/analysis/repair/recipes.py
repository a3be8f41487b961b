"""The gate's last use of a cause's recipes. It goes once the gate is told by its caller."""

from triage.analysis.diagnosis.cause import Cause

_WITHOUT_RECIPES = ("timing", "resource", "environment", "regression", "unknown")


def waits_for_acceptance(cause: Cause) -> bool:
    return cause.suspects_product and cause.as_intended().kind not in _WITHOUT_RECIPES
