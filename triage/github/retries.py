"""The one retry policy, for the API, downloads and git alike."""

from collections.abc import Callable
from typing import TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt

from triage.github.errors import OutageError, RateLimitError

ATTEMPTS = 4
FIRST_PAUSE_SECONDS = 0.5
# A longer rate limit is reported with its end, and the caller decides whether to wait.
LONGEST_PAUSE_SECONDS = 20

Result = TypeVar("Result")


def with_retries(action: Callable[[], Result], longest_wait: float = 0) -> Result:
    """Run `action` until it succeeds. One that writes must first check for its own result.

    `longest_wait` is for a caller that would rather wait out a longer rate limit, in seconds.
    """
    policy = Retrying(
        retry=retry_if_exception(lambda error: _is_transient(error, longest_wait)),
        wait=_pause,
        stop=stop_after_attempt(ATTEMPTS),
        reraise=True,
    )
    return policy(action)


def _is_transient(error: BaseException, longest_wait: float) -> bool:
    if isinstance(error, RateLimitError):
        return error.seconds <= max(LONGEST_PAUSE_SECONDS, longest_wait)
    return isinstance(error, OutageError)


def _pause(state: RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    asked = error.seconds if isinstance(error, RateLimitError) else 0
    return max(asked, FIRST_PAUSE_SECONDS * 2.0 ** (state.attempt_number - 1))
