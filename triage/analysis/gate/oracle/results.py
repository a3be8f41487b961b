"""The report of the probe's `replay` instrument, and the comparison of two results in it."""

import math
from dataclasses import dataclass, field
from typing import Any

# Stands among a result's parts for whether the call raised, and what.
RAISED = "raised"
# Python's floats may have been worked out in single precision.
_LEAST_TOLERANCE = 1e-6
# A sum that cancels keeps the rounding errors of its terms.
_CANCELLATION = 64


@dataclass(frozen=True)
class CallResult:
    """What one replayed call returned or raised."""

    call: str
    raised: str | None = None
    # The file and the line that raised.
    place: tuple[str, int] = ("", 0)
    # By part, such as an attribute; "" is the whole value.
    values: dict[str, Any] = field(default_factory=dict)
    texts: dict[str, str] = field(default_factory=dict)
    # The coarsest precision among the floats, and the largest float among the arguments.
    epsilon: float = 0
    magnitude: float = 0

    def parts_with(self, other: "CallResult") -> list[str]:
        return [RAISED, *(part for part in self.values if part in other.values)]

    def agrees(self, other: "CallResult | None", part: str) -> bool:
        """Return whether one part of two results is the same, up to rounding."""
        if other is None or self.raised != other.raised:
            return False
        if part == RAISED or self.raised:
            return True
        if part not in self.values or part not in other.values:
            return False
        epsilon = abs(max(self.epsilon, other.epsilon))
        relative = max(math.sqrt(epsilon), _LEAST_TOLERANCE)
        absolute = _CANCELLATION * epsilon * self.magnitude
        return _close(self.values[part], other.values[part], relative, absolute)

    def describe(self, part: str) -> str:
        """Return the words that complete "the call ..."."""
        if self.raised:
            return f"raises {self.raised}"
        if part == RAISED:
            return f"gives `{self.texts['']}`" if "" in self.texts else "raises nothing"
        where = f" for `{part.removeprefix(' -> ')}`" if part else ""
        return f"gives `{self.texts.get(part)}`{where}"


def _close(one: Any, other: Any, relative: float, absolute: float) -> bool:
    if isinstance(one, list) and isinstance(other, list):
        # The small elements of an array carry the rounding errors of its large ones.
        largest = max((abs(item) for item in one if isinstance(item, float)), default=0)
        absolute = max(absolute, relative**2 * _CANCELLATION * largest)
        pairs = zip(one, other, strict=False)
        return len(one) == len(other) and all(_close(a, b, relative, absolute) for a, b in pairs)
    if {type(one), type(other)} in ({float}, {float, int}):
        return math.isclose(one, other, rel_tol=relative, abs_tol=abs(absolute))
    return bool(one == other)


@dataclass(frozen=True)
class ReplayedInput:
    """One input: a sequence of calls, of which at most one is varied."""

    # By position, from the varied call on.
    results: dict[int, CallResult] = field(default_factory=dict)
    # What was varied and its recorded value, such as `n=130`; "" for one such as 0 or a mode.
    subject: str = ""
    lines: dict[str, frozenset[int]] = field(default_factory=dict)


@dataclass(frozen=True)
class ReplayReport:
    """The results of one version of the code. An input that crashed or hung is missing."""

    inputs: dict[str, ReplayedInput] = field(default_factory=dict)

    def at(self, name: str, position: int) -> CallResult | None:
        return self.inputs[name].results.get(position) if name in self.inputs else None


def recorded_input(name: str) -> str:
    """Return the name of the test's own input, of which this one is a variation."""
    return name.partition(".")[0]
