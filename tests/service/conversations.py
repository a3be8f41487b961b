"""The `conversation` fixture: comments on a draft, by webhook or polling, with no phase run."""

import pytest

from tests.standin_github.basics import BOT
from triage.service.comments.deliveries import handle_deliveries, store_delivery
from triage.service.comments.outbox import send_all
from triage.service.comments.polling import poll, scan_new_threads
from triage.store.tables.agenda import AgendaRow
from triage.store.tables.commands import CommandRow
from triage.store.tables.investigations import InvestigationRow
from triage.store.tables.marks import MarkRow
from triage.store.tables.threads import ThreadRole, record_thread


class Conversation:
    """A queued investigation with a draft. No phase runs, so nothing here costs a test run."""

    def __init__(self, site):
        self.site, self.github, self.by_webhook = site, site.github, True
        self.sent = 0
        site.ask()
        site.fork.commit({"note.txt": "one\ntwo\n"}, branch="triage/1-test", by=BOT)
        self.pull = self.ours(site.fork.open_pull("triage/1-test", "Fix", by=BOT), ThreadRole.DRAFT)
        self.catch_up()

    def ours(self, issue, role):
        with self.site.service.database.begin() as session:
            row = session.get_one(InvestigationRow, 1)
            thread = record_thread(
                session, row, role, issue.repository.name, issue.number, issue.url
            )
            thread.head = getattr(issue, "head_sha", None)
        return issue

    def open_upstream(self, by=BOT):
        return self.site.upstream.open_pull("triage/1-test", "Fix", source=self.site.fork, by=by)

    def deliver(self, *deliveries):
        for delivery in deliveries:
            store_delivery(self.site.service, delivery.id, delivery.event, delivery.body)
        handle_deliveries(self.site.service)

    def catch_up(self):
        """Take in all that has happened, by webhook alone or by polling alone, and answer."""
        if self.by_webhook:
            new, self.sent = self.github.deliveries[self.sent :], len(self.github.deliveries)
            self.deliver(*new)
        else:
            poll(self.site.service)
        scan_new_threads(self.site.service)
        send_all(self.site.service)

    @property
    def commands(self):
        return [(row.name, row.admitted) for row in self.site.rows(CommandRow)]

    @property
    def paused(self):
        return self.site.rows(AgendaRow)[0].paused

    @property
    def errors(self):
        marks = self.site.rows(MarkRow)
        return {m.name: m.value["text"] for m in marks if m.name.startswith("trouble:") and m.value}

    def headlines(self, issue=None):
        return [c.body.split("**")[1] for c in (issue or self.pull).bot_comments]


@pytest.fixture
def conversation(site):
    return Conversation(site)


@pytest.fixture(params=["webhook", "polling"])
def either_way(request, conversation):
    conversation.by_webhook = request.param == "webhook"
    return conversation
