"""A numeric error, set against what rounding explains."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Rounding:
    pass
