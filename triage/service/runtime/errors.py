"""Logging and back-off for the errors that the service retries."""

import logging

from triage.base.errors import TriageError
from triage.github.errors import RateLimitError

LONGEST_PAUSE_SECONDS = 900
_log = logging.getLogger(__name__)


def retry_delay(error: Exception, failures: int) -> float:
    """Return the seconds to wait before retrying what has now failed that often."""
    if isinstance(error, RateLimitError):
        return error.seconds
    return float(min(2 ** min(failures - 1, 10), LONGEST_PAUSE_SECONDS))


def log_error(error: Exception, **context: object) -> str:
    """Log an error, and return it in words for a maintainer."""
    if isinstance(error, TriageError):
        _log.warning(str(error), extra=context)
        return str(error)
    _log.error("unexpected error", exc_info=error, extra=context)
    return f"an unexpected {type(error).__name__}; the service's log has the traceback"
