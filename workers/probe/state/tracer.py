"""Find the statements of the project that made some changes, by checking after every line."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from .changes import Stack, Watch, own_frames
from .snapshot import StateSnapshot, changes_of

MOST_LINES = 20_000


class ChangeTracer:
    """Records the stack at which each of the changes with these `keys` was made."""

    def __init__(
        self, snapshot: StateSnapshot, keys: list[str], in_tree: Callable[[str], str | None]
    ) -> None:
        self.snapshot, self.keys, self.in_tree = snapshot, keys, functools.cache(in_tree)
        self.lines_left = MOST_LINES
        self.known = 0
        self.watches: list[Watch] = []
        self.last_lines: dict[FrameType, int] = {}
        # For each change that is in force, the stack that made it, outermost first.
        self.stacks: dict[str, Stack] = {}
        self.previous = sys.gettrace()
        sys.settrace(self.called)

    def stop(self) -> None:
        sys.settrace(self.previous)

    def called(self, frame: FrameType, event: str, argument: object) -> Any:
        return (
            self.stepped if self.lines_left > 0 and self.in_tree(frame.f_code.co_filename) else None
        )

    def stepped(self, frame: FrameType, event: str, argument: object) -> Any:
        self.lines_left -= 1
        if self.lines_left <= 0:
            return None
        changed = {change.key for watch in self.relevant() for change in changes_of(watch)}
        for key in self.keys:
            if key not in changed:
                self.stacks.pop(key, None)
            elif key not in self.stacks:
                self.stacks[key] = self.stack(frame)
        if event == "return":
            self.last_lines.pop(frame, None)
        else:
            self.last_lines[frame] = frame.f_lineno
        return self.stepped

    def relevant(self) -> list[Watch]:
        """Return the watches that may report the keys. Imports add more during the test."""
        snapshot = self.snapshot
        count = len(snapshot.settings) + len(snapshot.walker.watches)
        if count != self.known:
            self.known = count
            self.watches = [w for w in snapshot.watches if any(map(w.may_report, self.keys))]
        return self.watches

    def stack(self, innermost: FrameType) -> Stack:
        return own_frames(innermost, self.last_lines.get(innermost), self.in_tree)
