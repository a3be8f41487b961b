"""Set library switches before the tests: `{"pkg.flag": value}` assigns, or calls a function."""

from __future__ import annotations

import pkgutil

from ..instrument import Instrument


class Attached(Instrument):
    def collected(self) -> None:
        for name, value in self.options.items():
            path, _, attribute = name.rpartition(".")
            owner = pkgutil.resolve_name(path)
            if callable(getattr(owner, attribute)):
                getattr(owner, attribute)(value)
            else:
                setattr(owner, attribute, value)
