"""Change the pace of the target test. Options:

load             busy processes for each CPU, while the test is held to two CPUs
switch_interval  the interpreter's thread switch interval, in seconds
thread_delay     seconds by which each new thread starts late
task_delay       seconds for which the event loop stalls as each of its first tasks starts
line_delay       the longest pause before each line of the project's code in another thread
sleep_factor     how much longer each sleep of the test's own thread or task lasts
"""

from __future__ import annotations

import contextlib
import os
import random
import subprocess
import sys
import threading
import time
import weakref
from types import FrameType
from typing import Any

from ..import_hooks import when_imported
from ..instrument import Instrument

SPIN = "print(flush=True)\nwhile True: pass"
# Enough to reorder threads, without making a long loop outlast the deadline.
MOST_LINE_DELAYS = 2000
MOST_LATE_TASKS = 3


class Attached(Instrument):
    def process_started(self) -> None:
        self.active = False
        self.undo = contextlib.ExitStack()
        self.sleep = time.sleep
        if "sleep_factor" in self.options:
            # Before the test file is imported, which may take `sleep` by name.
            time.sleep = self.longer_sleep
        if self.options.keys() & {"sleep_factor", "task_delay"}:
            when_imported("asyncio", self.pace_tasks)

    def longer_sleep(self, seconds: Any, /) -> None:
        stretched = self.active and threading.current_thread() is threading.main_thread()
        self.sleep(seconds * self.options["sleep_factor"] if stretched else seconds)

    def pace_tasks(self, asyncio: Any) -> None:
        create, sleep = asyncio.BaseEventLoop.create_task, asyncio.sleep
        # The tasks that a running loop was given, as opposed to the test's own.
        background: weakref.WeakSet[Any] = weakref.WeakSet()
        delays = (
            [self.options["task_delay"]] * MOST_LATE_TASKS if "task_delay" in self.options else []
        )

        def create_task(loop: Any, coro: Any, **named: Any) -> Any:
            if not (self.active and loop.is_running()):
                return create(loop, coro, **named)
            # A stall keeps the loop's order of ready callbacks, on which a test may rely.
            if delays:
                loop.call_soon(self.sleep, delays.pop())
            task = create(loop, coro, **named)
            background.add(task)
            return task

        async def longer_sleep(delay: Any, *given: Any, **named: Any) -> Any:
            if self.active and asyncio.current_task() not in background:
                delay *= self.options.get("sleep_factor", 1)
            return await sleep(delay, *given, **named)

        asyncio.BaseEventLoop.create_task, asyncio.sleep = create_task, longer_sleep

    def test_started(self, test: str, is_target: bool) -> None:
        self.active = is_target
        if not is_target:
            return
        if "load" in self.options:
            self.occupy_cpus(self.options["load"])
        if "switch_interval" in self.options:
            self.undo.callback(sys.setswitchinterval, sys.getswitchinterval())
            sys.setswitchinterval(self.options["switch_interval"])
        if "thread_delay" in self.options or "line_delay" in self.options:
            self.delays_left = MOST_LINE_DELAYS
            self.chance = random.Random(random.getstate()[1][1])
            self.undo.callback(threading.settrace, None)
            threading.settrace(self.thread_started)

    def test_finished(self, test: str, is_target: bool) -> None:
        self.active = False
        self.undo.close()

    def occupy_cpus(self, each: int) -> None:
        count = os.cpu_count() or 1
        if hasattr(os, "sched_setaffinity"):
            cpus = sorted(os.sched_getaffinity(0))[:2]
            count = len(cpus)
            for thread in os.listdir("/proc/self/task"):
                with contextlib.suppress(ProcessLookupError):
                    os.sched_setaffinity(int(thread), cpus)
        command = [sys.executable, "-I", "-S", "-c", SPIN]
        spinners = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(each * count)]
        for spinner in spinners:
            self.undo.enter_context(spinner)
            self.undo.callback(spinner.kill)
            assert spinner.stdout is not None
            spinner.stdout.readline()

    def thread_started(self, frame: FrameType, event: str, argument: object) -> None:
        sys.settrace(self.function_called if "line_delay" in self.options else None)
        self.sleep(self.options.get("thread_delay", 0))

    def function_called(self, frame: FrameType, event: str, argument: object) -> Any:
        return self.line_reached if self.in_tree(frame.f_code.co_filename) else None

    def line_reached(self, frame: FrameType, event: str, argument: object) -> Any:
        if self.delays_left > 0:
            self.delays_left -= 1
            self.sleep(self.chance.uniform(0, self.options["line_delay"]))
        return self.line_reached
