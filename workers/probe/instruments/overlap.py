"""Run other tests in a second process, and decide how they overlap with the target. Options:

tests     the other worker's tests. Both workers start together, unless `in_turn` is set
in_turn   the target starts only once the other worker has ended
delay     seconds by which the other worker starts late, or the target if they are negative
shared    names of files, folders and ports. Each worker numbers its accesses to them from 0
hold      the other worker makes no access until the target is about to make this one; the target
          then waits while the other worker goes on
until     the other worker stops before this access, and lets the target finish first
pause     in place of waiting for the other worker, the target sleeps this long where it is held
patience  the longest wait in seconds, since a worker may be held with a lock that the other needs

The observation has each test's accesses, the project's lines up to the hold, and its length.
"""

from __future__ import annotations

import sys
from time import monotonic, sleep
from typing import Any

from ..accesses import Access, AccessWatcher
from ..instrument import Instrument

READY, GO = b"r", b"g"
MOST_ACCESSES = 1000
MOST_LINES = 4
# Longer than SQLite waits for a lock, so that the target sees the one that the other worker holds.
LOCK_SECONDS = 6


class Attached(Instrument):
    def process_started(self) -> None:
        self.channel, self.is_other = self.options["channel"], self.options["is_other"]
        self.shared = tuple(f"{name}/" for name in self.options.get("shared", ()))
        self.stop = self.options.get("until" if self.is_other else "hold")
        self.accesses: dict[str, list[dict[str, Any]]] = {}
        self.count = 0
        self.lines: list[str] = []
        self.held_at: list[str] = []
        self.held_seconds = 0.0
        self.watcher = AccessWatcher(self.tree, self.accessed)

    def test_started(self, test: str, is_target: bool) -> None:
        if not (self.is_other or is_target):
            return
        if not self.accesses:
            self.start()
        self.current = self.accesses.setdefault(test, [])
        self.watcher.active = True

    def start(self) -> None:
        if self.options.get("in_turn"):
            if not self.is_other:
                self.channel.wait_for(None, None)
            return
        self.channel.send(READY)
        self.channel.wait_for(READY, None)
        sleep(max(0, self.options.get("delay", 0) * (1 if self.is_other else -1)))

    def test_finished(self, test: str, is_target: bool) -> None:
        self.watcher.active = False
        if is_target and not self.is_other:
            self.channel.close()
        elif is_target and self.stop == self.count:
            self.let_the_other_go()

    def accessed(self, access: Access) -> None:
        frames = self.project_frames()
        self.note(access, frames)
        if not f"{access.name}/".startswith(self.shared):
            return
        number, self.count = self.count, self.count + 1
        lines = [f"{frame['file']}:{frame['line']}" for frame in frames]
        self.lines += [line for line in lines[:1] if [line] != self.lines[-1:]]
        if self.is_other and number == 0:
            self.channel.wait_for(GO, self.options["patience"])
        if number == self.stop:
            self.held_at = self.lines[-MOST_LINES:] + lines[1:][-1:]
            if access.begin:
                access.begin()
            self.let_the_other_go()

    def let_the_other_go(self) -> None:
        self.channel.send(GO)
        if self.is_other:
            self.channel.wait_for(None, self.options["patience"] + LOCK_SECONDS)
        else:
            began = monotonic()
            self.channel.wait_for(GO, self.options["patience"])
            sleep(self.options.get("pause", 0))
            self.held_seconds = round(monotonic() - began, 3)

    def note(self, access: Access, frames: list[dict[str, Any]]) -> None:
        noted: dict[str, Any] = {"kind": access.kind, "name": access.name, "action": access.action}
        # Many tests are watched only to choose among them, for which each name once is enough.
        brief = self.is_other and len(self.options["tests"]) > 1
        if len(self.current) < MOST_ACCESSES and not (brief and noted in self.current):
            self.current.append(noted if brief or not frames else {**noted, "frame": frames[0]})

    def project_frames(self) -> list[dict[str, Any]]:
        """Return the frames of the checkout's code, the outermost first."""
        frames: list[dict[str, Any]] = []
        frame: Any = sys._getframe()
        while frame:
            if file := self.cached_in_tree(frame.f_code.co_filename):
                name = frame.f_code.co_name
                frames.insert(0, {"file": file, "line": frame.f_lineno or 0, "function": name})
            frame = frame.f_back
        return frames

    def observation(self) -> dict[str, Any]:
        held = {"held_at": self.held_at, "held_seconds": self.held_seconds}
        return {"accesses": self.accesses, **held}
