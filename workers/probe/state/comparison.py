"""Compare the state around one test or import, leaving out the stretches that are paused."""

from __future__ import annotations

import contextlib
import gc

from .changes import StateChange
from .snapshot import StateSnapshot, Surroundings
from .tracer import ChangeTracer

# When this few are undone, the run also finds the statements that made them.
MOST_TRACED = 6
# pytest sets these for the length of a test, so a pause within it shows them as changed.
_PYTESTS_OWN = ("warnings ", "sys std", "logging.getLogger() ")


class Comparison:
    """Collects the changes that one test or import makes, and undoes those with the given keys."""

    def __init__(self, run: Surroundings, undone: list[str], importing: str = "") -> None:
        self.run, self.undone, self.importing = run, undone, importing
        self.changes: dict[str, StateChange] = {}
        self.snapshot: StateSnapshot | None = None
        self.tracer: ChangeTracer | None = None
        self.stretches = 0
        self.resume()

    def resume(self) -> None:
        if self.snapshot is None:
            self.stretches += 1
            self.snapshot = StateSnapshot(self.run, self.undone, self.importing)
            if 0 < len(self.undone) <= MOST_TRACED:
                self.tracer = ChangeTracer(self.snapshot, self.undone, self.run.own_file)

    def pause(self) -> None:
        if self.snapshot is None:
            return
        if self.tracer:
            self.tracer.stop()
        stacks = self.tracer.stacks if self.tracer else {}
        # Comparing makes many objects, which would set off a collection of the test's garbage.
        collecting = gc.isenabled()
        gc.disable()
        for key, change in self.snapshot.finish().items():
            self.changes[key] = change._replace(stack=stacks.get(key, change.stack))
        self.snapshot = self.tracer = None
        if collecting:
            gc.enable()

    def finish(self) -> list[StateChange]:
        """Stop comparing, undo what was asked for, and return all the changes."""
        was_paused = self.stretches > 1 or self.snapshot is None
        self.pause()
        for key in [key for key in self.changes if was_paused and key.startswith(_PYTESTS_OWN)]:
            del self.changes[key]
        for key, change in self.changes.items():
            if key in self.undone:
                with contextlib.suppress(Exception):
                    change.undo()
        return list(self.changes.values())
