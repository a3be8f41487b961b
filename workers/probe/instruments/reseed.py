"""Shift every explicit seed by `offset`, so that a test which seeds itself sees other inputs.

Equal seeds stay equal, so two sides that are seeded alike still draw alike.
"""

from __future__ import annotations

import functools
import numbers
import random
from typing import Any

from ..import_hooks import when_imported
from ..instrument import Instrument

# Keeps a shifted seed clear of the small ones that tests use side by side.
STRIDE = 1_000_003


class Attached(Instrument):
    def process_started(self) -> None:
        self.shift_calls(random, "seed")
        self.shift_calls(random.Random, "seed", position=1)
        when_imported("numpy.random", self.shift_numpy)
        when_imported("torch", self.shift_torch)

    def shift_numpy(self, module: Any) -> None:
        self.shift_calls(module, "seed")
        self.shift_calls(module, "default_rng")
        for name in ("RandomState", "SeedSequence", "PCG64", "Philox", "MT19937", "SFC64"):
            self.shift_method(module, name, "__init__")

    def shift_torch(self, torch: Any) -> None:
        if hasattr(torch, "manual_seed"):
            self.shift_calls(torch, "manual_seed")
            self.shift_calls(torch.random, "manual_seed")
            self.shift_method(torch, "Generator", "manual_seed")

    def shifted(self, seed: Any) -> Any:
        if not isinstance(seed, numbers.Integral):
            return seed
        return (int(seed) + self.options["offset"] * STRIDE) % 2**32

    def shift_calls(self, owner: Any, name: str, position: int = 0) -> None:
        original = getattr(owner, name)

        @functools.wraps(original)
        def seed(*arguments: Any, **named: Any) -> Any:
            moved = [self.shifted(a) if i == position else a for i, a in enumerate(arguments)]
            named |= {key: self.shifted(named[key]) for key in ("seed", "a") if key in named}
            return original(*moved, **named)

        setattr(owner, name, seed)

    def shift_method(self, module: Any, name: str, method: str) -> None:
        """Replace a compiled class, which cannot be changed, by a subclass that shifts."""
        original = getattr(module, name)

        def is_instance(_: type, value: object) -> bool:
            return isinstance(value, original)

        passing = type("Passing", (type(original),), {"__instancecheck__": is_instance})
        subclass = passing(name, (original,), {"__module__": module.__name__})
        self.shift_calls(subclass, method, position=1)
        setattr(module, name, subclass)
