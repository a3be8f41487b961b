"""Put together what `investigate` and `verify` both need, with a runner on this machine."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from triage.cli.progress import Progress
from triage.drafts import Drafts
from triage.evidence.finder import find_evidence
from triage.investigation.dossier import Request
from triage.investigation.driving import Driver
from triage.investigation.hardware import this_architecture, this_machine
from triage.investigation.intake import Source
from triage.investigation.rounds import workplace_of
from triage.investigation.trust import look_for_branch
from triage.issues.model import DisabledTest, Issue
from triage.jobs.spec import Workplace
from triage.profile import Profile
from triage.reports.document import plain
from triage.reports.uncommitted import uncommitted_words
from triage.settings import Configuration, RepositorySettings, Settings
from triage.store.database import reading
from triage.store.setup import open_database
from triage.store.trust import trusted_commits
from workers import sandbox
from workers.devices.tools import is_mask
from workers.interpreters import describe
from workers.runner import local_runner


def workplace_for(
    configuration: Configuration,
    repository: RepositorySettings,
    pythons: Sequence[str] | None,
    checkout: Path | None,
) -> Workplace:
    profile = Profile.extended_by(configuration.profile)
    chosen = pythons or repository.pythons or [default_python(checkout)]
    interpreters = tuple(dict.fromkeys(describe(python, profile) for python in chosen))
    return workplace_of(configuration, repository, interpreters)


def default_python(checkout: Path | None) -> str:
    """The checkout's own environment, else the active one, else ours."""
    folders = [checkout and checkout / ".venv", *map(os.getenv, ("VIRTUAL_ENV", "CONDA_PREFIX"))]
    pythons = (Path(folder, "bin/python") for folder in folders if folder)
    return str(next(filter(Path.exists, pythons), sys.executable))


def own_masks() -> tuple[str, ...]:
    return tuple(sorted(f"{name}={value}" for name, value in os.environ.items() if is_mask(name)))


def without_sandbox(workplace: Workplace) -> str | None:
    """Why runs here are not sandboxed, if they are not."""
    if not workplace.sandbox.enabled:
        return "the sandbox is turned off in triage.toml"
    return sandbox.why_unavailable()


@dataclass(frozen=True)
class Workshop:
    settings: Settings
    source: Source
    workplace: Workplace
    progress: Progress

    def request(self) -> Request:
        source = self.source
        checkout = None if source.is_our_clone else str(source.repository.path)
        interpreters = self.workplace.interpreters
        request = Request(source.main, interpreters, this_machine(), source.name, checkout=checkout)
        request = replace(request, uncommitted=self._uncommitted)
        return replace(request, masks=own_masks(), architecture=this_architecture())

    @cached_property
    def _uncommitted(self) -> tuple[str, ...]:
        return () if self.source.is_our_clone else self.source.repository.uncommitted()

    def request_for(
        self, issue: Issue, test: DisabledTest, logs: Sequence[Path], online: bool
    ) -> Request:
        evidence = find_evidence(
            issue,
            test,
            logs,
            self.settings,
            online=online,
            progress=self.progress.working_on,
            source_repo=self.source.name,
        )
        commit = self.source.commit(evidence.environment.commit)
        look_for_branch(self.source, commit, self.workplace.repository)
        return replace(self.request(), issue=issue, test=test, evidence=evidence, ci_commit=commit)

    @contextmanager
    def driver(self) -> Iterator[Driver]:
        home, source = self.settings.home, self.source
        allowed = self.workplace.sandbox.allow_unsandboxed
        if self._uncommitted:
            self.progress.say(plain(uncommitted_words(self._uncommitted, source.main)))
        with (
            open_database(home, self.settings.database_url) as database,
            local_runner(home, source.repository) as runner,
        ):
            name = (source.name or "").lower() or str(source.repository.path)
            with reading(database) as session:
                trusted = trusted_commits(session, name)
            yield Driver(
                home,
                database,
                replace(self.workplace, trusted=trusted),
                Drafts(source.repository, runner.folder / "drafts"),
                runner,
                self.progress,
                self.settings.configuration().model,
                None if allowed else without_sandbox(self.workplace),
                name,
                source.is_our_clone,
            )
