"""Find out what a credential may write, as far as GitHub tells without a write being tried."""

from dataclasses import dataclass

from triage.github.addresses import repository_path
from triage.github.client import GitHub
from triage.github.retries import with_retries
from triage.github.transport import Transport


@dataclass(frozen=True)
class WritePermissions:
    """The kinds of thing that our credential may write in one repository."""

    is_app: bool
    # An App's permissions that are at "write", or all that a classic token's scopes give.
    # None for any other token: GitHub does not say.
    writes: frozenset[str] | None


def access_to(github: GitHub, repository: str) -> WritePermissions:
    """Return our write permissions, from the App's installation or the token's scopes."""
    if installation := github.credentials.installation_on(repository):
        granted = (name for name, level in installation.permissions.items() if level != "read")
        return WritePermissions(True, frozenset(granted))
    credential, what = github.credentials.for_repository(repository), f"read {repository}"
    if credential.login or credential.secret is None:
        # No token, or an App that is installed elsewhere.
        return WritePermissions(credential.login is not None, frozenset())
    transport, path = Transport(github.url), repository_path(repository)
    response = with_retries(lambda: transport.send(credential, "GET", path, what))
    if (listed := response.headers.get("x-oauth-scopes")) is None:
        return WritePermissions(False, None)
    scopes = {scope.strip() for scope in listed.split(",")}
    enough = "repo" in scopes or ("public_repo" in scopes and not response.json(what)["private"])
    writes = {"contents", "issues", "pull_requests"} if enough else set()
    writes |= {"actions"} if "repo" in scopes else set()
    writes |= {"workflows"} if "workflow" in scopes else set()
    return WritePermissions(False, frozenset(writes))
