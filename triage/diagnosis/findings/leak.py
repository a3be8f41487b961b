"""What a polluter leaves behind."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Leaks:
    pass
