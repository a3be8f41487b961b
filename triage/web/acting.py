"""What the buttons and the API do. A person's permission is asked of GitHub at each act."""

from triage.conversation.orders import submit
from triage.conversation.places import Place
from triage.conversation.table import BY_NAME
from triage.errors import InputError
from triage.github.users import User, can_read
from triage.investigation.intake import read_issue
from triage.issues.load import issue_named
from triage.service.core import Service
from triage.service.requests import ask_for
from triage.store.commands import Channel, CommandRow
from triage.store.database import reading
from triage.store.investigations import lead_of
from triage.store.landings import OfferRow
from triage.store.reading import request_of
from triage.sweeps.holds import approve
from triage.web.access import Refusal
from triage.web.sessions import Visitor
from triage.web.views.detail import seen_in


def may_act_somewhere(service: Service, user: User) -> bool:
    places = (Place(*service.repository(name)) for name in service.configuration.served)
    return any(place.obeys(service.github(), user) for place in places)


def may_read_everywhere(service: Service, user: User) -> bool:
    """Whether no served repository is hidden from them, since the dashboard shows them all."""
    for name in service.configuration.served:
        source, section = service.repository(name)
        names = {name, source or name} if user.id not in section.review.allowlist else ()
        if not all(can_read(service.github(), each, user.login) for each in names):
            return False
    return True


def _check_permission(service: Service, visitor: Visitor, place: Place) -> None:
    if visitor.user and not place.obeys(service.github(), visitor.user):
        where = " or ".join(place.repositories)
        needed = f"write access to {where}, or its allowlist" if where else "the operator's token"
        raise Refusal(403, f"{visitor.login} may not do that", f"It takes {needed}.")


def _served_place(service: Service, repository: str) -> Place:
    if repository.lower() not in service.configuration.served:
        remedy = f'add [repositories."{repository}"] to triage.toml'
        raise InputError(f"{repository} is not served here; {remedy}")
    return Place(*service.repository(repository))


def give_command(
    service: Service,
    visitor: Visitor,
    number: int,
    name: str,
    text: str,
    seen: str,
    key: str | None = None,
) -> CommandRow:
    if name not in BY_NAME:
        raise InputError(f"there is no command {name[:40]!r}; use one of {', '.join(BY_NAME)}")
    if name == "fix" and not text.strip():
        raise InputError("fix needs to know what to change; say so in its text")
    with reading(service.database) as session:
        request = request_of(session, lead_of(session, number))
    _check_permission(service, visitor, Place(request.repository, service.section_for(request)))
    with service.database.begin() as session:
        offer = session.get(OfferRow, lead_of(session, number).id)
        if name == "lgtm" and (offer is None or seen != seen_in(offer)):
            detail = "Nothing was approved. Load it again, and read the commit and the text."
            raise Refusal(409, "That is not what would go upstream now", detail)
        # The colon keeps the text from being read as part of another command.
        said = f"{name}: {text}" if text.strip() else name
        return submit(session, number, said, visitor.login, Channel.DASHBOARD, key)[0]


def investigate(service: Service, visitor: Visitor, reference: str) -> list[int]:
    """The investigations of the issue's tests."""
    named = issue_named(reference, service.settings)
    if named is None:
        raise InputError("that is not an issue on GitHub; give its URL, or OWNER/REPO#N")
    repository, number = named
    _check_permission(service, visitor, _served_place(service, repository))
    issue = read_issue(f"{repository}#{number}", service.settings)
    # GitHub follows an issue that has been moved to another repository.
    if issue.repository and issue.repository.lower() != repository.lower():
        _check_permission(service, visitor, _served_place(service, issue.repository))
    reason = "asked for in the dashboard"
    with service.database.begin() as session:
        return [ask_for(service, session, issue, t, reason, visitor.login).id for t in issue.tests]


def release_batch(service: Service, visitor: Visitor, repository: str) -> int:
    _check_permission(service, visitor, _served_place(service, repository))
    with service.database.begin() as session:
        return approve(session, repository, visitor.login)
