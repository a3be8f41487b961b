"""An expected value that is out of date."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Refresh:
    pass
