"""Sign a person in through GitHub. Their token is used once, to learn who they are."""

from urllib.parse import urlencode

import requests

from triage.base.errors import InputError
from triage.base.settings import Settings
from triage.github.addresses import api_url, site_url
from triage.github.errors import OutageError
from triage.github.retries import with_retries
from triage.github.transport import Credential, Json, Transport
from triage.github.users import User, user_from

_WHAT = "sign in through GitHub"
_REMEDIES = {
    "bad_verification_code": "the code is wrong, used or expired; sign in again",
    "incorrect_client_credentials": "check GITHUB_CLIENT_ID and GITHUB_CLIENT_SECRET",
    "redirect_uri_mismatch": "add this site's callback URL to the App's settings",
}


def is_configured(settings: Settings) -> bool:
    return bool(settings.github_client_id and settings.github_client_secret)


def authorize_url(settings: Settings, redirect_uri: str, state: str) -> str:
    """Return the sign-in page. The browser comes back with `code` and a `state` to check."""
    query = {"client_id": _client(settings)[0], "redirect_uri": redirect_uri, "state": state}
    return f"{site_url(settings)}/login/oauth/authorize?{urlencode(query)}"


def signed_in_user(settings: Settings, code: str, redirect_uri: str) -> User:
    """Exchange a sign-in code for the identity of its user."""
    answer = _exchange(settings, code, redirect_uri)
    # A refusal is a 200 too.
    if "access_token" not in answer:
        remedy = _REMEDIES.get(answer.get("error", ""), "sign in again")
        raise InputError(f"GitHub refused the sign-in: {remedy}")
    transport, theirs = Transport(api_url(settings)), Credential(None, answer["access_token"])
    return user_from(
        with_retries(lambda: transport.send(theirs, "GET", "/user", _WHAT).json(_WHAT))
    )


def _exchange(settings: Settings, code: str, redirect_uri: str) -> Json:
    """Exchange a code for a token, with no retry, since a code works only once."""
    client_id, secret = _client(settings)
    form = {"client_id": client_id, "client_secret": secret, "code": code}
    try:
        response = requests.post(
            f"{site_url(settings)}/login/oauth/access_token",
            data=form | {"redirect_uri": redirect_uri},
            headers={"Accept": "application/json", "User-Agent": "triage"},
            timeout=30,
            allow_redirects=False,
        )
        if response.status_code >= 500:
            raise OutageError(_WHAT, f"GitHub answered {response.status_code}")
        answer: Json = response.json()
    except requests.RequestException as error:
        raise OutageError(_WHAT, f"no usable answer ({type(error).__name__})") from None
    return answer


def _client(settings: Settings) -> tuple[str, str]:
    if not (settings.github_client_id and settings.github_client_secret):
        raise InputError("signing in needs GITHUB_CLIENT_ID and GITHUB_CLIENT_SECRET; set both")
    secret = settings.github_client_secret.get_secret_value()
    return settings.github_client_id.strip(), secret.strip()
