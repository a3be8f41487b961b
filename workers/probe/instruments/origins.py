"""Report where the modules that a patch changes were imported from. Options:

files  the patched files, relative to the checkout
"""

from __future__ import annotations

import os
import sys
from typing import Any

from ..instrument import Instrument
from .usage import is_standard


class Attached(Instrument):
    def process_started(self) -> None:
        self.files = {file: self.module_names(file) for file in self.options["files"]}

    def module_names(self, file: str) -> list[str]:
        """Return the names that may import the file, or the outermost package around it."""
        parts = file.split("/")
        for depth in range(1, len(parts)):
            if os.path.isfile(os.path.join(self.tree, *parts[:depth], "__init__.py")):
                parts = parts[:depth]
                break
        else:
            parts = file[: -len(".py")].split("/") if file.endswith(".py") else []
        return [".".join(parts[start:]) for start in range(len(parts))]

    def observation(self) -> dict[str, Any]:
        # By its namespace, since asking a lazy module for an attribute would import it.
        origins = {
            name: object.__getattribute__(module, "__dict__").get("__file__")
            for name, module in list(sys.modules.items())
            if issubclass(type(module), type(sys))
        }
        files = {name: origin for name, origin in origins.items() if isinstance(origin, str)}
        loaded = set(self.files).intersection(map(self.in_tree, files.values()))
        elsewhere = {
            file: files[name]
            for file, names in self.files.items()
            for name in names
            if file not in loaded and name in files
            if not self.in_tree(files[name]) and not is_standard(files[name])
        }
        return {"loaded": sorted(loaded), "elsewhere": elsewhere}
