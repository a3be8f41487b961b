"""Put every source of randomness under one seed, and report which ones the run drew from.

Seeding happens once, at the start, so that a test which seeds for later ones still does.
The observation maps each source that was used to a digest of its final state.
"""

from __future__ import annotations

import contextlib
import os
import random
import sys
import zlib
from collections.abc import Callable, Iterator
from typing import Any

from ..import_hooks import when_imported
from ..instrument import Instrument

# These ask for randomness to name things, which says nothing about a test's inputs.
NAME_GENERATORS = ("tempfile", "multiprocessing", "_pytest", "concurrent", "torch.")


# Made unseeded by preloaded libraries. Every fork would otherwise draw the same numbers from them.
_INHERITED: list[random.Random] = []


@contextlib.contextmanager
def noting_generators() -> Iterator[None]:
    """Note the unseeded generators made during a preload, so that each fork seeds them."""
    seed = random.Random.seed

    def noting_seed(generator: random.Random, a: Any = None, version: int = 2) -> None:
        if a is None and not _is_for_a_name(2):
            _INHERITED.append(generator)
        seed(generator, a, version)

    random.Random.seed = noting_seed  # type: ignore[assignment,method-assign]
    try:
        yield
    finally:
        random.Random.seed = seed  # type: ignore[method-assign]


def _digest(state: object) -> int:
    return zlib.crc32(repr(state).encode())


class Attached(Instrument):
    def process_started(self) -> None:
        self.seed: int = self.options["seed"]
        self.readers: dict[str, Callable[[], object]] = {}
        self.initial: dict[str, int] = {}
        self.drawn: dict[str, int] = {}
        self.entropy = random.Random(f"entropy {self.seed}")
        self.process = os.getpid()
        random.seed(self.seed)
        self.watch("random", random.getstate)
        for generator in _INHERITED:
            generator.seed(self.entropy.randbytes(16))
        self.watch("random.Random", lambda: [generator.getstate() for generator in _INHERITED])
        self.replace_system_entropy()
        when_imported("numpy.random", self.seed_numpy)
        when_imported("torch", self.seed_torch)

    def watch(self, source: str, reader: Callable[[], object]) -> None:
        self.readers[source] = reader
        self.initial[source] = _digest(reader())

    def draw(self, source: str, size: int, system: Callable[[int], bytes]) -> bytes:
        # A child of the test must not repeat its parent's or its siblings' bytes.
        if os.getpid() != self.process or _is_for_a_name(3):
            return system(size)
        self.drawn[source] = self.seed
        return self.entropy.randbytes(size)

    def replace_system_entropy(self) -> None:
        self.urandom, seed = os.urandom, random.Random.seed

        def seeded_urandom(size: int) -> bytes:
            return self.draw("os.urandom", size, self.urandom)

        def seeded_seed(generator: random.Random, a: Any = None, version: int = 2) -> None:
            if a is None:
                a = self.draw("random.Random", 16, self.urandom)
            seed(generator, a, version)

        os.urandom = vars(random)["_urandom"] = seeded_urandom
        random.Random.seed = seeded_seed  # type: ignore[assignment,method-assign]

    def seed_numpy(self, module: Any) -> None:
        def seeded_bits(count: int) -> int:
            drawn = self.draw("numpy.random.default_rng", count // 8, self.urandom)
            return int.from_bytes(drawn, "big")

        # Importing NumPy draws its global generator's seed.
        self.drawn.pop("os.urandom", None)
        module.seed(self.seed)
        self.watch("numpy.random", lambda: [_listed(part) for part in module.get_state()])
        if hasattr(module, "bit_generator"):
            module.bit_generator.randbits = seeded_bits

    def seed_torch(self, torch: Any) -> None:
        if hasattr(torch, "manual_seed"):
            torch.manual_seed(self.seed)
            self.watch("torch", lambda: torch.get_rng_state().tolist())

    def observation(self) -> dict[str, int]:
        final = {source: _digest(read()) for source, read in self.readers.items()}
        used = {source: state for source, state in final.items() if state != self.initial[source]}
        return {**used, **self.drawn}


def _listed(part: Any) -> object:
    return part.tolist() if hasattr(part, "tolist") else part


def _is_for_a_name(depth: int) -> bool:
    frame: Any = sys._getframe(depth)
    while frame and frame.f_globals.get("__name__") in ("random", "secrets", "uuid"):
        frame = frame.f_back
    return bool(frame) and str(frame.f_globals.get("__name__")).startswith(NAME_GENERATORS)
