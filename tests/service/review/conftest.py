import re

import pytest

from triage.service.commands.intake import submit_command
from triage.service.comments.polling import poll
from triage.store.tables.commands import Channel, CommandRow
from triage.store.tables.iterations import FindingRow, IterationRow


class Review:
    """A maintainer's view of a `site`."""

    def __init__(self, site):
        self.site = site

    def catch_up(self, *, troubled=False):
        poll(self.site.service)
        self.site.settle(troubled=troubled)

    def order(self, text, channel=Channel.CLI, number=1):
        """Give a command without GitHub, and return its answer."""
        with self.site.service.database.begin() as session:
            (command,) = submit_command(session, number, text, "maintainer", channel)
        self.site.settle()
        return self.plain(self.site.rows(CommandRow, id=command.id)[0].answer)

    def say(self, thread, text):
        """Give a command in a comment, and return its answer."""
        thread.comment(text)
        self.catch_up()
        return self.plain(self.site.rows(CommandRow)[-1].answer)

    def turn_off_the_sandbox(self):
        self.site.close()
        file = self.site.github.configuration
        file.write_text(file.read_text().replace("allow_unsandboxed = true", "enabled = false"))

    def status(self, thread):
        return self.plain(thread.bot_comments[0].body)

    @staticmethod
    def plain(markdown):
        return re.sub(r"\\(\W|_)", r"\1", markdown).replace("\u200b", "")

    @property
    def story(self):
        return [(each.kind, each.verdict) for each in self.site.rows(IterationRow)]

    @property
    def findings(self):
        return [finding.state for finding in self.site.rows(FindingRow)]


@pytest.fixture
def review(site):
    return Review(site)
