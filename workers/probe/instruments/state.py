"""Compare the state of the process around each test that runs before the target. Options:

undo       the changes to take back before the next test, by their ids
libraries  also look inside the modules that are not the project's
places     instead, report the ways by which the target may find these folders
"""

from __future__ import annotations

import contextlib
import sys
from typing import Any

from ..instrument import Instrument
from ..state.changes import StateChange
from ..state.files import roots_of
from ..state.objects import attributes_of
from ..state.routes import VariableReads, attributes_towards
from ..state.snapshot import StateSnapshot
from ..state.tracer import ChangeTracer
from ..state.walker import Walker

MOST_CHANGES = 300
# When this few are undone, the run also finds the statements that made them.
MOST_TRACED = 4


class Attached(Instrument):
    def process_started(self) -> None:
        self.roots = roots_of(self.tree)
        self.found: list[dict[str, Any]] = []
        self.number = 0
        self.snapshot: StateSnapshot | None = None
        self.tracer: ChangeTracer | None = None
        self.routes: dict[str, Any] = {}

    def file_of(self, module: Any) -> str | None:
        file = attributes_of(module).get("__file__")
        return self.in_tree(file) if isinstance(file, str) else None

    def own_file(self, path: str) -> str | None:
        """Return a project file's path. PyTorch never counts: it is too large to walk."""
        file = self.in_tree(path)
        return None if not file or file.startswith("torch/") or "site-packages" in file else file

    def is_own(self, module: Any) -> bool:
        file = attributes_of(module).get("__file__")
        return isinstance(file, str) and self.own_file(file) is not None

    def test_started(self, test: str, is_target: bool) -> None:
        if "places" in self.options:
            self.reads = VariableReads(self.in_tree)
        elif not is_target:
            self.snapshot = StateSnapshot(
                self.roots, self.is_own, self.options.get("libraries", False)
            )
            ids = [text.partition(" ") for text in self.options.get("undo", ())]
            self.undone = [key for number, _, key in ids if number == str(self.number)]
            if self.undone and len(ids) <= MOST_TRACED:
                self.tracer = ChangeTracer(self.snapshot, self.undone, self.own_file)

    def test_finished(self, test: str, is_target: bool) -> None:
        if "places" in self.options:
            self.routes = self.find_routes()
        if self.snapshot is None:
            return
        if self.tracer:
            self.tracer.stop()
        changes = self.snapshot.finish()
        self.found += [self.described(change, test) for change in changes.values()]
        for key, change in changes.items():
            if key in self.undone:
                with contextlib.suppress(Exception):
                    change.undo()
        self.snapshot = self.tracer = None
        self.number += 1

    def described(self, change: StateChange, test: str) -> dict[str, Any]:
        assert self.snapshot is not None
        description = change.description
        for name, root in list(self.roots.items())[:-1]:
            description = description.replace(root, f"<{name}>")
        return {
            "id": f"{self.number} {change.key}",
            "rank": change.rank,
            "leak": {
                "polluter": test,
                "description": description[:300],
                "kind": change.kind,
                "module": change.place.module,
                "path": change.place.path,
                "file": self.file_of(sys.modules.get(change.place.module)),
                "name": change.name,
                "how": change.how,
                "restore": change.restore,
                "also_named": self.snapshot.walker.other_names(change.place)[:8],
                "stack": self.tracer.stacks.get(change.key, []) if self.tracer else [],
            },
        }

    def find_routes(self) -> dict[str, Any]:
        variables = list(self.reads.names)[:50]
        walker = Walker(self.is_own)
        walker.walk(dict(sys.modules), libraries=False)
        attributes = {}
        for place in self.options["places"]:
            root, _, rest = place.partition("/")
            attributes[place] = attributes_towards(
                f"{self.roots.get(root)}/{rest}",
                self.tree,
                walker,
                lambda name: self.file_of(sys.modules.get(name)),
            )
        return {"variables": variables, "attributes": attributes}

    def observation(self) -> Any:
        if "places" in self.options:
            return self.routes
        return sorted(self.found, key=lambda found: found["rank"])[-MOST_CHANGES:]
