"""Open an investigation, or find it again, and drive it in the foreground until it rests."""

import fcntl
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session

from triage.codec import digest
from triage.drafts import Drafts
from triage.errors import InputError
from triage.investigation.context import Context
from triage.investigation.dossier import Request
from triage.investigation.reconciler import advance
from triage.investigation.stages import WORKING
from triage.jobs.spec import Executor, Workplace
from triage.settings import ModelSettings
from triage.store.bench import StoredBench, Watcher
from triage.store.database import Database
from triage.store.investigations import WAITING, create, start_round
from triage.store.reading import dossier_of
from triage.store.tables import InvestigationRow


@dataclass(frozen=True)
class Driver:
    home: Path
    database: Database
    workplace: Workplace
    drafts: Drafts
    executor: Executor
    watcher: Watcher
    model: ModelSettings
    unsafe: str | None
    # OWNER/REPO, or the path of the user's checkout.
    source: str
    # Our own clone moves on by itself, which should not throw unfinished work away.
    main_drifts: bool = False

    def drive(self, requests: Sequence[Request], again: bool = False) -> list[int]:
        """Returns the investigations' ids. `again` disregards all stored runs."""
        numbers = [self._drive(request, again) for request in requests]
        here = {name: getattr(requests[0], name) for name in ("main", "interpreters", "machine")}
        while requests[0].submission is None and (waiting := self._waiting()):
            self._drive(replace(waiting, **here), again)
        return numbers

    def _waiting(self) -> Request | None:
        """A test whose group has started again, and which must not drop out of it."""
        with self.database.begin() as session:
            rows = select(InvestigationRow).filter_by(source=self.source, inputs=WAITING)
            row = session.scalars(rows.order_by(InvestigationRow.id)).first()
            return dossier_of(session, row).request if row else None

    def _drive(self, request: Request, again: bool) -> int:
        identity = digest(self.source, request.subject, request.submission)
        with self._only_driver_of(identity):
            with self.database.begin() as session:
                purpose = "verify" if request.submission else "investigate"
                row = create(session, identity, purpose, self.source)
                self._start_if_due(session, row, request, again)
            bench = StoredBench(self.database, row, self.workplace, self.executor, self.watcher)
            context = Context(
                row.id, self.database, self.workplace, self.drafts, bench, self.model, self.unsafe
            )
            while taken := advance(context):
                self.watcher.moved(taken[0].reason, taken[1])
        return row.id

    def _setup(self) -> str:
        place = self.workplace
        settings = (place.repository.variables, place.repository.prepare, place.sandbox)
        return digest(place.interpreters, place.limits.run_seconds, place.profile, *settings)

    def _inputs(self, request: Request) -> str:
        evidence = replace(request.evidence, looked=(), source=None, url=None, copy=None)
        settings = (self._setup(), self.workplace.repository, self.model)
        return digest(request.main, request.ci_commit, evidence, *settings)

    def _start_if_due(
        self, session: Session, row: InvestigationRow, request: Request, again: bool
    ) -> None:
        stored = dossier_of(session, row) if row.round else None
        paused = stored and stored.conclusion and stored.conclusion.out_of_time
        unfinished = paused or (row.stage in WORKING and row.inputs != WAITING)
        if stored and self.main_drifts and unfinished and not again:
            request = replace(request, main=stored.request.main)
        if stored is None:
            reason = "asked for"
        elif again:
            reason = "asked to run everything again"
        elif row.inputs != self._inputs(request):
            reason = "main, the evidence or the set-up has changed"
        elif stored.conclusion and stored.conclusion.retry:
            reason = f"asked again after it ended as {stored.conclusion.outcome}"
        else:
            return
        setup = f"{self._setup()}-{uuid.uuid4().hex[:8]}" if again else self._setup()
        if not again and row.setup.startswith(setup):
            setup = row.setup
        start_round(session, row, request, self._inputs(request), setup, reason)
        row.test = dossier_of(session, row).test_name

    @contextmanager
    def _only_driver_of(self, identity: str) -> Iterator[None]:
        (self.home / "locks").mkdir(exist_ok=True)
        with (self.home / "locks" / identity).open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(
                    "another triage process is working on this test; wait for it or stop it"
                ) from None
            yield
