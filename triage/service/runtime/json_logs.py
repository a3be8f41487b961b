"""Log one JSON object a line, with every secret that we know of taken out."""

import logging
import re
import sys
from collections.abc import Iterator
from urllib.parse import unquote, urlsplit

import structlog
from pydantic import SecretStr

from triage.base.settings import Settings

_HIDDEN = "[hidden]"
# GitHub's tokens, an Authorization header, and the password in a URL.
_SECRET_SHAPES = (
    r"\b(?:gh[pousr]_|github_pat_)[\w.-]{16,}",
    r"(?<=Bearer )[\w.~+/=-]{12,}|(?<=Basic )[\w+/=]{12,}",
    r"(?<=://)[^\s/:@]+:[^\s/@]+(?=@)",
)
# Their lines at lower levels hold signed links, or one line for each request.
_TALKATIVE = ("httpx", "httpcore", "github", "urllib3", "alembic", "dbos", "uvicorn")


def _secrets_in(settings: Settings) -> Iterator[str]:
    for _, value in settings:
        if isinstance(value, SecretStr):
            secret = value.get_secret_value()
            yield from (line for line in secret.splitlines() if line)
            if "://" in secret and (password := urlsplit(secret).password):
                yield from (password, unquote(password))


class _Redacting(structlog.stdlib.ProcessorFormatter):
    def __init__(self, settings: Settings) -> None:
        known = sorted(_secrets_in(settings), key=len, reverse=True)
        self._secrets = re.compile("|".join([*map(re.escape, known), *_SECRET_SHAPES]))
        steps = structlog.processors
        super().__init__(
            foreign_pre_chain=[
                steps.TimeStamper("iso"),
                structlog.stdlib.add_log_level,
                structlog.stdlib.add_logger_name,
                structlog.stdlib.ExtraAdder(),
                steps.format_exc_info,
            ],
            processors=[self.remove_processors_meta, self._redact, steps.JSONRenderer()],
        )

    def _redact(self, _: object, __: str, event: structlog.typing.EventDict) -> dict[str, object]:
        return {
            key: value if isinstance(value, int | float) else self._secrets.sub(_HIDDEN, str(value))
            for key, value in event.items()
        }


def log_as_json(settings: Settings) -> None:
    """Send all of this process's logging to standard error, as redacted JSON."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Redacting(settings))
    logging.basicConfig(level=logging.INFO, handlers=[handler], force=True)
    for name in _TALKATIVE:
        logging.getLogger(name).setLevel(logging.WARNING)
    # DBOS would otherwise add a plain handler of its own.
    logging.getLogger("dbos").handlers = [handler]
    logging.getLogger("dbos").propagate = False
