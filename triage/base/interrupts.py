"""Defer Ctrl-C and SIGTERM in code that shares locks with other threads.

KeyboardInterrupt can be raised between any two instructions. Inside `threading`, `logging` or
`concurrent.futures` it may leave a lock taken, and the other threads then wait for ever.
"""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType

# A signal this long after a deferred one raises at once, so that a stuck block can be left.
PATIENCE_SECONDS = 2.0
_POLL_SECONDS = 0.05


class DeferredInterrupt:
    """Records a signal that arrives inside `deferred_interrupts`."""

    def __init__(self) -> None:
        self._since: float | None = None
        # Called in the signal's handler, so it must take no lock.
        self.on_arrival: Callable[[], object] = lambda: None

    @property
    def received(self) -> bool:
        return self._since is not None

    def sleep(self, seconds: float, until: Callable[[], object] = lambda: False) -> None:
        """Sleep, ending early once a signal is received or `until` returns true."""
        deadline = time.monotonic() + seconds
        while not (self.received or until()) and (left := deadline - time.monotonic()) > 0:
            time.sleep(min(left, _POLL_SECONDS))

    def note(self, _number: int, _frame: FrameType | None) -> None:
        """Handle a signal: record the first, and raise on one that comes much later."""
        if self._since is None:
            self._since = time.monotonic()
            self.on_arrival()
        elif time.monotonic() - self._since >= PATIENCE_SECONDS:
            raise KeyboardInterrupt


@contextmanager
def deferred_interrupts() -> Iterator[DeferredInterrupt]:
    """Defer the KeyboardInterrupt that a signal would raise to the end of the block."""
    interrupt = DeferredInterrupt()
    try:
        with ExitStack() as handlers:
            if threading.current_thread() is threading.main_thread():
                for number in (signal.SIGINT, signal.SIGTERM):
                    if signal.getsignal(number) is signal.default_int_handler:
                        handlers.callback(signal.signal, number, signal.default_int_handler)
                        signal.signal(number, interrupt.note)
            yield interrupt
    finally:
        if interrupt.received:
            raise KeyboardInterrupt
