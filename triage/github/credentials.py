"""Choose the credential for each repository: the App's where it is installed, else the token."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar

import github

from triage.base.errors import InputError
from triage.base.settings import Settings
from triage.base.text import decode
from triage.github.addresses import api_url, repository_path, token
from triage.github.errors import BadTokenError, GoneError
from triage.github.retries import with_retries
from triage.github.transport import Credential, Json, Transport

# A token lasts an hour, and a clone or a push that starts with it must be able to finish.
RENEW_EARLY_SECONDS = 20 * 60
# How soon a new or a removed installation is noticed.
INSTALLATION_SECONDS = 5 * 60

Value = TypeVar("Value")

# For the whole process, by API, App and name: a value and the time when it goes stale.
_cache: dict[tuple[str, str, str], tuple[Any, float]] = {}
_lock = threading.RLock()


@dataclass(frozen=True)
class Installation:
    """The App as installed on one account."""

    id: int
    owner: str
    login: str
    permissions: dict[str, str]


class Credentials:
    """The configured token and GitHub App."""

    def __init__(self, settings: Settings) -> None:
        secret = token(settings)
        self._token = Credential("token" if secret else "anonymous", secret)
        self._url = api_url(settings)
        self._app_id, self._key = (settings.github_app_id or "").strip(), _private_key(settings)
        if bool(self._app_id) != bool(self._key):
            missing = "GITHUB_APP_PRIVATE_KEY or its _FILE" if self._app_id else "GITHUB_APP_ID"
            raise InputError(f"a GitHub App needs both its id and its key; set {missing} too")
        self.present = bool(secret or self._app_id)

    def for_repository(self, repository: str | None) -> Credential:
        """Return the credential to use there, renewing an App's token if needed."""
        installation = self.installation_on(repository) if repository else None
        if installation is None and self._token.secret is None:
            # Any installation may read what is public, with a far higher limit than no token has.
            installation = self.any_installation()
        return self._token_of(installation) if installation else self._token

    def installation_on(self, repository: str) -> Installation | None:
        """Return the App's installation there. One may cover only some of an owner's projects."""

        def fetch() -> tuple[Installation | None, float]:
            path = f"{repository_path(repository)}/installation"
            try:
                found = _installation(self._as_app("GET", path, f"find the App on {repository}"))
            except GoneError:
                found = None
            return found, INSTALLATION_SECONDS

        name = f"installation on {repository.lower()}"
        return self._cached(name, fetch) if self._app_id else None

    def any_installation(self) -> Installation | None:
        def fetch() -> tuple[Installation | None, float]:
            listed = self._as_app("GET", "/app/installations", "list the App's installations")
            return next(filter(None, map(_installation, listed)), None), INSTALLATION_SECONDS

        return self._cached("any installation", fetch) if self._app_id else None

    def forget(self) -> None:
        """Drop the App's cached tokens, which GitHub refuses once it is reinstalled."""
        with _lock:
            for key in [key for key in _cache if key[:2] == (self._url, self._app_id)]:
                del _cache[key]

    def _token_of(self, installation: Installation) -> Credential:
        def fetch() -> tuple[Credential, float]:
            path = f"/app/installations/{installation.id}/access_tokens"
            issued = self._as_app("POST", path, f"get the App's token for {installation.owner}")
            left = datetime.fromisoformat(issued["expires_at"]).timestamp() - time.time()
            name = f"app:{installation.owner}"
            return Credential(name, issued["token"], installation.login), left - RENEW_EARLY_SECONDS

        return self._cached(f"token of {installation.id}", fetch)

    def _cached(self, name: str, fetch: Callable[[], tuple[Value, float]]) -> Value:
        """Return a cached value. `fetch` gives a new one, and the seconds for which it holds."""
        key = (self._url, self._app_id, name)
        with _lock:
            if key not in _cache or _cache[key][1] <= time.time():
                fetched, seconds = fetch()
                _cache[key] = (fetched, time.time() + seconds)
            value: Value = _cache[key][0]
            return value

    def _as_app(self, verb: str, path: str, what: str) -> Any:
        transport, signed = Transport(self._url), Credential("app", self._jwt())
        try:
            return with_retries(lambda: transport.send(signed, verb, path, what).json(what))
        except BadTokenError:
            raise BadTokenError(
                "GitHub rejected the App's key; check GITHUB_APP_ID, that the key belongs to it, "
                "and this machine's clock"
            ) from None

    def _jwt(self) -> str:
        try:
            return github.Auth.AppAuth(self._app_id, self._key).token
        except Exception:
            # PyJWT and cryptography raise several kinds, and may quote the key.
            raise InputError(
                "the App's private key is not an RSA key in PEM form; "
                "give the .pem file from the App's settings as GITHUB_APP_PRIVATE_KEY_FILE"
            ) from None


def _installation(item: Json) -> Installation | None:
    if item["suspended_at"]:
        return None
    owner = (item["account"] or {}).get("login", "")
    return Installation(item["id"], owner, f"{item['app_slug']}[bot]", item["permissions"])


def _private_key(settings: Settings) -> str:
    if settings.github_app_private_key:
        # Environment files have no room for real line ends.
        return settings.github_app_private_key.get_secret_value().replace("\\n", "\n").strip()
    if (path := settings.github_app_private_key_file) is None:
        return ""
    try:
        return decode(path.expanduser().read_bytes()).replace("\r\n", "\n").strip()
    except OSError as error:
        raise InputError(
            f"cannot read {path}: {error.strerror}; check GITHUB_APP_PRIVATE_KEY_FILE"
        ) from None
