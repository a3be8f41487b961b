"""Switches that make the stand-in misbehave as GitHub does."""

import random
import re
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from tests.standin_github.web import HttpError, Response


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
        # How many pages of a search to give with one result missing, marked incomplete.
        self.search_timeouts = 0
        # Of `randomly`, by kind.
        self.injected = Counter()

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

    def randomly(self, seed, *, outages=0.05, limits=0.02, retry_after=1, method=".*", path=""):
        """Until cleared: that share of 502s, half of them after the work, and of rate limits."""
        dice = random.Random(seed)

        def act(proceed):
            roll = dice.random()
            if roll >= outages + limits:
                return proceed()
            if roll >= outages:
                self.injected["rate limit"] += 1
                said, headers = (
                    "You have exceeded a secondary rate limit.",
                    {"Retry-After": retry_after},
                )
                return HttpError(429, said, headers=headers).response
            landed = roll < outages / 2
            if landed:
                proceed()
            self.injected["502 after" if landed else "502 before"] += 1
            return HttpError(502, "Server Error").response

        self.intercept(method, path, act, float("inf"))

    def exhaust_graphql_limit(self, *, reset=None):
        """Use up GraphQL's rate limit, which GitHub reports with a 200."""
        headers = {
            "X-RateLimit-Remaining": 0,
            "X-RateLimit-Reset": reset or int(time.time()) + 3600,
        }
        body = {"errors": [{"type": "RATE_LIMITED", "message": "API rate limit exceeded"}]}
        self.intercept("POST", "^/graphql", lambda _: Response(200, body, headers), float("inf"))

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
