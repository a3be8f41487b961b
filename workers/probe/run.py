"""The entry point of the process that runs tests: a new interpreter, or a supervisor's fork."""

from __future__ import annotations

import atexit
import json
import os
import sys
import threading
import traceback
from typing import Any, NoReturn

from .other_worker import Workers
from .recorder import Recorder


def run_and_exit(request: dict[str, Any]) -> NoReturn:
    """Run the requested tests, and exit without Python's usual clean-up."""
    status = 1
    try:
        workers = Workers(request) if "overlap" in request["instruments"] else None
        recorder = Recorder(workers.request if workers else request)
        if request["framework"] == "unittest":
            from .unittest_driver import run
        else:
            from .pytest_driver import run
        status = run(recorder)
        if workers:
            workers.gather(recorder)
        recorder.close()
        if request.get("warming"):
            _shut_down()
        sys.stdout.flush()
        sys.stderr.flush()
    except BaseException:
        traceback.print_exc()
    finally:
        # Unloading PyTorch takes longer than most tests do.
        os._exit(status)


def _shut_down() -> None:
    """Join threads and run exit handlers, which often write caches that a later run sees."""
    for thread in threading.enumerate():
        if not thread.daemon and thread is not threading.current_thread():
            thread.join(0.5)
    atexit._run_exitfuncs()


def main(request_file: str) -> None:
    with open(request_file, encoding="utf-8") as file:
        request = json.load(file)
    run_and_exit(request)
