"""Make folders list their entries in a seeded order, as another file system might."""

from __future__ import annotations

import glob
import os
import pathlib
import random
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

from ..instrument import Instrument


class _Entries(Iterator[Any], AbstractContextManager[Any]):
    """An iterator that is also a context manager, like the result of os.scandir."""

    def __init__(self, entries: list[Any]) -> None:
        self.entries = iter(entries)

    def __next__(self) -> Any:
        return next(self.entries)

    def __exit__(self, *error: object) -> None:
        pass

    def close(self) -> None:
        pass


class Attached(Instrument):
    def collected(self) -> None:
        listdir, scandir = os.listdir, os.scandir

        def shuffled_listdir(*arguments: Any, **named: Any) -> list[Any]:
            return self.arranged(sorted(listdir(*arguments, **named)))

        def shuffled_scandir(*arguments: Any, **named: Any) -> _Entries:
            with scandir(*arguments, **named) as entries:
                return _Entries(self.arranged(sorted(entries, key=lambda entry: entry.name)))

        # Some versions of pathlib and glob keep references of their own.
        holders = [
            getattr(pathlib, "_NormalAccessor", None),
            getattr(glob, "_StringGlobber", None),
        ]
        for name, original, shuffled in (
            ("listdir", listdir, shuffled_listdir),
            ("scandir", scandir, shuffled_scandir),
        ):
            setattr(os, name, shuffled)
            for holder in holders:
                if getattr(holder, name, None) is original:
                    setattr(holder, name, staticmethod(shuffled))

    def arranged(self, entries: list[Any]) -> list[Any]:
        """Shuffle by seed. 0 is sorted and 1 reversed, the orders that tests most often assume."""
        seed = self.options["seed"]
        if seed == 1:
            entries.reverse()
        elif seed:
            random.Random(seed).shuffle(entries)
        return entries
