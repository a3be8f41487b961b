"""A repository to sweep. Its investigations are put in their stages, and run no test."""

from contextlib import ExitStack

import sqlalchemy as sql

from tests.samples import LEAKY
from triage.analysis.facts.results import Conclusion
from triage.analysis.facts.stages import Event
from triage.base.settings import Settings
from triage.service.runtime.state import Service
from triage.service.sweeps.sweeper import sweep
from triage.service.sweeps.tasks import process_backlog
from triage.store.queries.hints import add_hint
from triage.store.queries.transitions import change_stage, store_fact
from triage.store.setup import open_database
from triage.store.tables.investigations import InvestigationRow

NAME = "acme/widgets"
FLAKE = "Another case of trunk flakiness has been found [here](https://github.com/a/b/runs/{})."
TO_REVIEW = (
    *(Event.LOCATED, Event.REPRODUCED, Event.DIAGNOSED),
    *(Event.PATCH_WRITTEN, Event.PATCH_PROVED, Event.PUBLISHED),
)


def title(name):
    return f"DISABLED test_{name} (__main__.TestPlanner)"


def aggregate(*names):
    lines = "".join(f"test_{name} (__main__.TestPlanner): linux\n" for name in names)
    return f"disable the following tests:\n```\n{lines}```"


def names(candidates):
    return [candidate.test.name.removeprefix("test_") for candidate in candidates]


class Tracker:
    def __init__(self, github, project):
        self.github, self._project, self._open = github, project, ExitStack()
        self.repo = github.add_repository(NAME)
        self.database = self._open.enter_context(
            open_database(Settings().home, Settings().database_url)
        )
        self.configure()

    def configure(self, keys="", toml="", skips=False):
        if skips and not self.repo.tip():
            self._project.commit(LEAKY)
            self.repo.push(self._project)
        skipping = f"sweep.skips = {str(skips).lower()}"
        self.github.configure(f'{toml}\n[repositories."{NAME}"]\n{skipping}\n{keys}')
        self.service = Service(Settings(), Settings().configuration(), self.database)

    def disable(self, name, body="Platforms: linux", **about):
        return self.repo.open_issue(title(name), body, **about)

    def sweep(self, **options):
        return sweep(self.service, NAME, **options)

    def process_backlog(self, *issues):
        """As the service does after webhooks about these issues."""
        with self.database.begin() as session:
            for issue in issues:
                add_hint(session, NAME.upper(), issue.number)
        process_backlog(self.service, NAME)

    def rows(self, table):
        with self.database.begin() as session:
            return session.scalars(sql.select(table).order_by(table.id)).all()

    @property
    def stages(self):
        return [row.stage for row in self.rows(InvestigationRow)]

    def add(self, *rows):
        with self.database.begin() as session:
            session.add_all(rows)

    def change(self, table, **values):
        with self.database.begin() as session:
            session.execute(sql.update(table).values(**values))

    def advance(self, number, *events, outcome=None, actor="triage"):
        with self.database.begin() as session:
            row = session.get_one(InvestigationRow, number)
            for event in (Event.STARTED, *events):
                change_stage(session, row, event, "by the test", actor)
            if outcome:
                store_fact(session, row, "conclusion", Conclusion(outcome))
                change_stage(session, row, Event.CONCLUDED, outcome, actor)

    def close(self):
        self._open.close()
