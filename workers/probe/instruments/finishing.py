"""Make the target's threads, pool tasks and asyncio tasks finish in one order. Option:

order  "first to last" or "last to first", among those that one thread or task starts

Each waits for its turn before it begins, but not for long, since it may be needed sooner. Without
an order nothing waits. The observation is the largest number that one thread or task started.
"""

from __future__ import annotations

import asyncio
import contextlib
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from time import monotonic, sleep
from typing import Any

from ..instrument import Instrument

# How long after the latest start no further one is expected.
QUIET_SECONDS = 0.1
# How long a turn is waited for while no other work ends.
PATIENCE_SECONDS = 1.0
POLL_SECONDS = 0.002
MOST_ORDERED = 40
_POOLS = ("concurrent.futures", "multiprocessing")


class _Work:
    """One thread or task, among those that have the same starter."""

    def __init__(self, group: list[_Work]) -> None:
        self.group, self.number, self.started = group, len(group), monotonic()
        self.began = False
        self.is_done: Callable[[], bool] = lambda: False
        group.append(self)

    def pauses(self, order: str | None) -> Iterator[float]:
        """Yield pauses until it is this one's turn."""
        self.began = True
        awaited, since = 0, monotonic()
        while order and self.number < MOST_ORDERED and monotonic() - since < PATIENCE_SECONDS:
            # One that a full pool has not begun may be waiting for this one's thread.
            later = [work for work in self.group[self.number + 1 :] if work.began]
            ahead = self.group[: self.number] if order == "first to last" else later
            left = sum(not work.is_done() for work in ahead)
            if not left and monotonic() - self.group[-1].started > QUIET_SECONDS:
                return
            if left != awaited:
                awaited, since = left, monotonic()
            yield POLL_SECONDS


class Attached(Instrument):
    def process_started(self) -> None:
        self.order: str | None = self.options.get("order")
        self.groups: dict[object, list[_Work]] = {}
        self.undo = contextlib.ExitStack()

    def test_started(self, test: str, is_target: bool) -> None:
        if is_target:
            self.wrap(threading.Thread, "start", self.start_thread)
            self.wrap(ThreadPoolExecutor, "submit", self.submit)
            self.wrap(asyncio.BaseEventLoop, "create_task", self.create_task)

    def test_finished(self, test: str, is_target: bool) -> None:
        self.undo.close()

    def observation(self) -> int:
        return max(map(len, self.groups.values()), default=0)

    def wrap(self, owner: type, name: str, wrapper: Callable[..., Any]) -> None:
        real = getattr(owner, name)
        self.undo.callback(setattr, owner, name, real)
        setattr(owner, name, lambda *given, **named: wrapper(real, *given, **named))

    def new_work(self, starter: object) -> _Work:
        return _Work(self.groups.setdefault(starter, []))

    def in_turn(self, work: _Work, function: Callable[..., Any]) -> Callable[..., Any]:
        def wait_and_call(*given: Any, **named: Any) -> Any:
            for pause in work.pauses(self.order):
                sleep(pause)
            return function(*given, **named)

        return wait_and_call

    def start_thread(self, start: Any, thread: Any) -> None:
        code = getattr(thread, "_target", None) or thread
        # A pool's own threads last as long as the pool.
        if not str(getattr(code, "__module__", "")).startswith(_POOLS):
            work = self.new_work(threading.current_thread())
            work.is_done = lambda: work.began and not thread.is_alive()
            thread.run = self.in_turn(work, thread.run)
        start(thread)

    def submit(self, submit: Any, pool: Any, function: Any, /, *given: Any, **named: Any) -> Any:
        work = self.new_work(threading.current_thread())
        future = submit(pool, self.in_turn(work, function), *given, **named)
        work.is_done = future.done
        return future

    def create_task(self, create: Any, loop: Any, coro: Any, **named: Any) -> Any:
        if not (loop.is_running() and asyncio.iscoroutine(coro)):
            return create(loop, coro, **named)
        work = self.new_work(asyncio.current_task(loop))

        async def wait_and_run() -> Any:
            for pause in work.pauses(self.order):
                await asyncio.sleep(pause)
            return await coro

        task = create(loop, wait_and_run() if self.order else coro, **named)
        if self.order:
            # A task that is cancelled while it waits would leave a coroutine never awaited.
            task.add_done_callback(lambda _: coro.close())
        work.is_done = task.done
        return task
