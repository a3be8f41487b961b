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

# For the whole process, by API, App and question: an answer and the time when it goes stale.
_cache: dict[tuple[str, str, str], tuple[Any, float]] = {}
_lock = threading.RLock()


@dataclass(frozen=True)
class _Installation:
    id: int
    owner: str
    slug: str
    permissions: dict[str, str]


class Credentials:
    """The configured token and GitHub App."""

    def __init__(self, settings: Settings) -> None:
        secret = token(settings)
        self._token = Credential("token" if secret else "anonymous", secret)
        self._app = _App.configured(settings)
        self.present = secret is not None or self._app is not None

    def for_repository(self, repository: str | None) -> Credential:
        """Return the credential to use there, renewing an App's token if needed."""
        if self._app is None:
            return self._token
        installation = self._app.installation_on(repository) if repository else None
        if installation is None and self._token.secret is None:
            # Any installation may read what is public, and gets a far higher limit than nobody.
            installation = self._app.any_installation()
        return self._app.credential(installation) if installation else self._token

    def app_is_installed(self, repository: str) -> bool:
        return self._app is not None and self._app.installation_on(repository) is not None

    def app_permissions(self, repository: str) -> dict[str, str] | None:
        """Return the App's permissions there, or None if it is not installed."""
        installation = self._app.installation_on(repository) if self._app else None
        return installation.permissions if installation else None

    def app_login(self) -> str | None:
        """Return the App's login, or None if it is installed nowhere."""
        installation = self._app.any_installation() if self._app else None
        return f"{installation.slug}[bot]" if installation else None

    def forget(self) -> None:
        """Drop the App's cached tokens, which GitHub refuses once it is reinstalled."""
        if self._app:
            self._app.forget()


class _App:
    def __init__(self, url: str, app_id: str, key: str) -> None:
        self._url = url
        self._id = app_id
        self._key = key

    @classmethod
    def configured(cls, settings: Settings) -> "_App | None":
        app_id, key = (settings.github_app_id or "").strip(), _private_key(settings)
        if bool(app_id) != bool(key):
            missing = "GITHUB_APP_PRIVATE_KEY or its _FILE" if app_id else "GITHUB_APP_ID"
            raise InputError(f"a GitHub App needs both its id and its key; set {missing} too")
        return cls(api_url(settings), app_id, key) if app_id else None

    def installation_on(self, repository: str) -> _Installation | None:
        # Asked of the repository, since an installation may cover only some of its owner's.
        def ask() -> tuple[_Installation | None, float]:
            path = f"{repository_path(repository)}/installation"
            try:
                found = _installation(self._ask("GET", path, f"find the App on {repository}"))
            except GoneError:
                found = None
            return found, INSTALLATION_SECONDS

        return self._cached(f"installation on {repository.lower()}", ask)

    def any_installation(self) -> _Installation | None:
        def ask() -> tuple[_Installation | None, float]:
            listed = self._ask("GET", "/app/installations", "list the App's installations")
            return next(filter(None, map(_installation, listed)), None), INSTALLATION_SECONDS

        return self._cached("any installation", ask)

    def credential(self, installation: _Installation) -> Credential:
        def ask() -> tuple[Credential, float]:
            path = f"/app/installations/{installation.id}/access_tokens"
            minted = self._ask("POST", path, f"get the App's token for {installation.owner}")
            left = datetime.fromisoformat(minted["expires_at"]).timestamp() - time.time()
            name, login = f"app:{installation.owner}", f"{installation.slug}[bot]"
            return Credential(name, minted["token"], login), left - RENEW_EARLY_SECONDS

        return self._cached(f"token of {installation.id}", ask)

    def forget(self) -> None:
        with _lock:
            for key in [key for key in _cache if key[:2] == (self._url, self._id)]:
                del _cache[key]

    def _cached(self, question: str, ask: Callable[[], tuple[Value, float]]) -> Value:
        key = (self._url, self._id, question)
        with _lock:
            if key not in _cache or _cache[key][1] <= time.time():
                answer, seconds = ask()
                _cache[key] = (answer, time.time() + seconds)
            value: Value = _cache[key][0]
            return value

    def _ask(self, verb: str, path: str, what: str) -> Any:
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
            return github.Auth.AppAuth(self._id, self._key).token
        except Exception:
            # PyJWT and cryptography raise several kinds, and may quote the key.
            raise InputError(
                "the App's private key is not an RSA key in PEM form; "
                "give the .pem file from the App's settings as GITHUB_APP_PRIVATE_KEY_FILE"
            ) from None


def _installation(item: Json) -> _Installation | None:
    if item["suspended_at"]:
        return None
    owner = (item["account"] or {}).get("login", "")
    return _Installation(item["id"], owner, item["app_slug"], item["permissions"])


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
