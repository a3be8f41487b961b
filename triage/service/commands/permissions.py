"""Which project a pull request or an issue belongs to, and who may give commands there."""

from dataclasses import dataclass

from sqlalchemy.orm import Session

from triage.base.settings import RepositorySettings
from triage.github.client import GitHub
from triage.github.users import User, can_write
from triage.service.runtime.state import Service
from triage.store.queries.investigations import request_of
from triage.store.tables.investigations import InvestigationRow
from triage.store.tables.threads import ThreadRow, thread_at

# Machine users, which GitHub shows as people, and which can write to PyTorch.
_MACHINES = ("pytorchbot", "pytorchmergebot", "facebook-github-bot")


@dataclass(frozen=True)
class CommandScope:
    """The project and the settings that apply to commands in one thread or repository."""

    # Where the project's code lives.
    source: str | None
    section: RepositorySettings
    # None on a pull request that is not one of ours.
    thread: ThreadRow | None = None

    @property
    def repositories(self) -> list[str]:
        """Where write access counts. Maintainers may lack it on a fork, and its owner upstream."""
        names = filter(None, (self.section.review_repo, self.source))
        return list(dict.fromkeys(name.lower() for name in names))

    def is_review_bot(self, user: User) -> bool:
        login = user.login.lower()
        return any(
            login in (bot, f"{bot}[bot]") for bot in map(str.lower, self.section.review.bots)
        )

    def is_machine(self, user: User) -> bool:
        return user.is_bot or user.login.lower() in _MACHINES or self.is_review_bot(user)

    def authorizes(self, github: GitHub, user: User) -> bool:
        """Whether a user may give commands. False if GitHub will not say; an outage raises."""
        if not user.id or self.is_machine(user):
            return False
        if user.id in self.section.review.allowlist:
            return True
        return any(can_write(github, name, user.login) for name in self.repositories)


def repository_scopes(service: Service) -> dict[str, CommandScope]:
    """Return the repositories in which other people's pull requests take commands."""
    scopes: dict[str, CommandScope] = {}
    for source, _ in map(service.repository, service.configuration.served):
        # Where trackers share a project, its own section says who may give commands in it.
        for tracker in service.trackers_of(source):
            scope = CommandScope(*service.repository(tracker))
            for name in scope.repositories if scope.section.publish else ():
                scopes.setdefault(name, scope)
    return scopes


def scope_at(
    service: Service, session: Session, repository: str, number: int
) -> CommandScope | None:
    """Return the scope of a pull request or an issue, or None if it takes no commands."""
    thread = thread_at(session, repository, number)
    if thread is None:
        return repository_scopes(service).get(repository.lower())
    request = request_of(session, session.get_one(InvestigationRow, thread.investigation_id))
    return CommandScope(request.repository, service.section_for(request), thread)


def may_write(service: Service, session: Session, repository: str, number: int) -> bool:
    """Whether publishing is turned on for a pull request or an issue."""
    scope = scope_at(service, session, repository, number)
    return (scope.section if scope else service.repository(repository)[1]).publish
