"""Switches that make the stand-in misbehave as GitHub does."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass

from tests.standin_github.web import HttpError


@dataclass
class _Switch:
    method: str
    path: str
    times: float
    act: Callable


class Faults:
    """Each switch takes a method, or a pattern of them, and a pattern to find in the path."""

    def __init__(self):
        self._switches = []

    def intercept(self, method, path, act, times=1):
        """Answer with `act(proceed)`, where `proceed()` does the real work and gives its answer."""
        self._switches.append(_Switch(method, path, times, act))

    def fail(self, method, path, status=502, *, times=1, message="Server Error", headers=None):
        response = HttpError(status, message, headers=headers).response
        self.intercept(method, path, lambda proceed: response, times)

    def fail_after_succeeding(self, method, path, status=502, *, times=1):
        def act(proceed):
            proceed()
            return HttpError(status, "Server Error").response

        self.intercept(method, path, act, times)

    def exhaust_rate_limit(self, path="^/repos", *, reset=None):
        reset = reset or int(time.time()) + 3600
        headers = {
            "X-RateLimit-Limit": 5000,
            "X-RateLimit-Remaining": 0,
            "X-RateLimit-Reset": reset,
        }
        message = "API rate limit exceeded for user ID 1."
        self.fail(".*", path, 403, times=float("inf"), message=message, headers=headers)

    def clear(self):
        self._switches.clear()

    def apply(self, request, proceed):
        for switch in self._switches:
            matches = re.fullmatch(switch.method, request.method) and re.search(
                switch.path, request.path
            )
            if matches and switch.times > 0:
                switch.times -= 1
                return switch.act(proceed)
        return proceed()
