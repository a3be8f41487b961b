"""Validate the names, links and settings from which requests are built."""

import re
from datetime import UTC, datetime
from urllib.parse import urlsplit

from triage.base.errors import InputError
from triage.base.settings import Settings

API_VERSION = "2022-11-28"
PUBLIC_API = "https://api.github.com"
REPOSITORY = r"[A-Za-z0-9_][\w-]*/(?!\.\.?(?![\w.-]))[\w.-]+"


def repository_path(name: str) -> str:
    if not re.fullmatch(REPOSITORY, name, re.ASCII):
        raise InputError(f"{name!r} is not a repository's name; write it as OWNER/REPO")
    return f"/repos/{name}"


def api_url(settings: Settings) -> str:
    url = settings.github_api_url.strip().rstrip("/")
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or "@" in url:
        raise InputError(f"GITHUB_API_URL is not a plain address like {PUBLIC_API}; correct it")
    return url


def site_url(settings: Settings) -> str:
    """Return the web address: github.com for api.github.com, or a server's without /api/v3."""
    url = api_url(settings)
    if url.endswith("/api/v3"):
        return url.removesuffix("/api/v3")
    return url.replace("://api.", "://", 1)


def repository_in(path: str) -> str | None:
    """Return the repository that an API path is about."""
    named = re.match(rf"/repos/({REPOSITORY})", path, re.ASCII)
    return named[1] if named else None


def timestamp(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


def token(settings: Settings) -> str | None:
    # A token read from a file ends in a newline, and HTTP libraries quote a header they refuse.
    text = settings.github_token.get_secret_value().strip() if settings.github_token else ""
    if not re.fullmatch(r"[!-~]*", text):
        raise InputError("GITHUB_TOKEN holds spaces or other stray characters; set it again")
    return text or None


def write_seconds(settings: Settings) -> float:
    """Return the configured least time between two writes."""
    text = settings.triage_github_write_seconds.strip()
    if not re.fullmatch(r"\d{1,4}(\.\d*)?|\.\d+", text, re.ASCII):
        raise InputError("TRIAGE_GITHUB_WRITE_SECONDS is not a number of seconds; correct it")
    return float(text)


def check_site(host: str, settings: Settings) -> None:
    """Refuse a link to another site, whose names would mean something else to our API."""
    own = urlsplit(api_url(settings)).netloc.lower()
    if host.lower().removeprefix("www.") not in ("github.com", own, own.removeprefix("api.")):
        raise InputError(f"{host} is not the GitHub in use; set GITHUB_API_URL to its API")
