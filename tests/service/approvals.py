"""The `review_of` fixture: an open draft that can be approved and followed upstream."""

from contextlib import ExitStack
from datetime import timedelta

import pytest

from triage.reports.markdown import markdown
from triage.service.commands.handlers import lgtm
from triage.service.commands.intake import submit_command
from triage.service.review.iterations import ActiveIteration
from triage.service.runtime.context import ReconcileContext
from triage.service.upstream.status import status_blocks
from triage.service.upstream.sync import act_on_threads, read_threads
from triage.store.queries.review import iteration_for
from triage.store.tables.agenda import wake
from triage.store.tables.commands import Channel, CommandRow
from triage.store.tables.landings import ApprovalRow
from triage.store.tables.threads import ThreadRow, mark_thread_changed, threads_of


class OpenDraft:
    """Investigation 1, with its draft open."""

    def __init__(self, site):
        site.proved()
        site.settle()
        self.site, (self.draft,) = site, site.fork.pulls or site.upstream.pulls

    @property
    def stage(self):
        return self.site.investigation().stage

    @property
    def status(self):
        investigation, service = self.site.investigation(), self.site.service
        section = service.section_for(investigation.facts.request)
        with service.database.begin() as session:
            return markdown(status_blocks(session, investigation, section))

    def submit(self, text, **fields):
        with self.site.service.database.begin() as session:
            command = submit_command(session, 1, text, "maintainer", Channel.CLI)
            for name, value in fields.items():
                setattr(command, name, value)
        return command.id

    def run_lgtm(self, number):
        """Only the `lgtm`, so that a test can see what it has done before any other phase."""
        (command,) = self.site.rows(CommandRow, id=number)
        with self.site.service.database.begin() as session:
            iteration = iteration_for(session, 1, command)
        self.run(lambda ctx: lgtm.run(ActiveIteration.of(ctx, iteration), command))
        return self.site.rows(CommandRow, id=number)[0]

    def run(self, *phases):
        with ExitStack() as cleanups:
            for phase in phases:
                phase(ReconcileContext(self.site.service, 1, cleanups))

    def approve(self, words=""):
        number = self.submit(f"lgtm {words}")
        self.site.settle()
        assert self.site.rows(CommandRow, id=number)[0].answer.startswith("**Approved")
        return self.site.upstream.pulls[-1]

    def refusal(self, words="", **fields):
        command = self.run_lgtm(self.submit(f"lgtm {words}", **fields))
        assert command.refused
        return command.answer

    def notice_changes(self, *, only_upstream=False):
        """As after a webhook or a poll. The other phases would put a push through the gate."""
        with self.site.service.database.begin() as session:
            for thread in threads_of(session, 1):
                mark_thread_changed(session, thread)
        self.run(read_threads, act_on_threads) if only_upstream else self.site.settle()

    def wait(self, **span):
        """Let time pass, with no news."""
        columns = {ThreadRow: ("read_at", "undecided_since"), ApprovalRow: ("look_at",)}
        with self.site.service.database.begin() as session:
            for table, names in columns.items():
                for row in session.query(table):
                    for name in (name for name in names if getattr(row, name)):
                        setattr(row, name, getattr(row, name) - timedelta(**span))
            wake(session, 1)
        self.site.service._clones.clear()
        self.site.settle()


@pytest.fixture
def review_of(site, warm_database):
    """Takes more keys for the repository's table."""

    def opened(settings="", in_project=False):
        site.configure(repository=settings)
        if in_project:
            file = site.github.configuration
            file.write_text(file.read_text().replace(site.fork.name, site.upstream.name))
        return OpenDraft(site)

    return opened
