"""The stored details of a floating-point comparison that failed."""

from dataclasses import dataclass
from typing import Literal

BoundKind = Literal["relative", "absolute"]


@dataclass(frozen=True)
class Rounding:
    """A measured numeric error, set against what rounding explains."""

    explained: bool
    # The least precise format involved: float64, float32, tf32, float16 or bfloat16.
    dtype: str
    # The bound against which the three figures below are measured.
    bound: BoundKind
    worst_error: float
    old_bound: float
    # The most error that rounding explains.
    limit: float
    # How many different inputs were measured; 1 if the test's inputs cannot vary.
    inputs: int
    # Plain text for the report.
    sentence: str
    # The keys of the trials behind it.
    runs: tuple[str, ...] = ()
