"""Look at a repository's issues and its source. Nothing is stored here."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from triage.codec import load
from triage.git import Repository
from triage.github.clones import throwaway_clone
from triage.github.faults import RateLimitError
from triage.github.issues import find_by_title, open_with_label, updated_since
from triage.service.core import Service
from triage.store.columns import now
from triage.store.database import reading
from triage.store.marks import mark
from triage.store.sweeps import SeenIssueRow
from triage.sweeps.reading import Reader
from triage.sweeps.skipped import Scan, scan

# Between searches the list of updated issues serves, which does not lag and shows closes. Only a
# search shows up an issue that was deleted or transferred.
SEARCH_EVERY = timedelta(days=1)
# Further back than this, a busy repository's list of updates costs more than a search.
LONGEST_LIST = timedelta(days=2)
# For the search's lag, and for a clock that differs from GitHub's.
OVERLAP = timedelta(minutes=15)
# So that a first sweep leaves most of the hour's requests to other work.
MOST_CITED_READS = 500


@dataclass(frozen=True)
class Progress:
    """How far a repository has been read, in seconds since the epoch."""

    swept: float = 0
    listed: float = 0
    searched: float = 0
    # The quarantine label of that search.
    label: str | None = None


@dataclass(frozen=True)
class Survey:
    began: datetime
    # Those that are new or have changed.
    issues: tuple[SeenIssueRow, ...] = ()
    # None where the source was not looked at.
    scan: Scan | None = None
    # None for a look at only some issues.
    progress: Progress | None = None
    # False if GitHub's search left some out.
    complete: bool = True
    # Issues that skips cite, and that are left for the next sweep.
    unread: int = 0


def progress_in(session: Session, repository: str) -> Progress:
    return load(Progress, mark(session, f"sweep:{repository}"))


def scan_in(session: Session, repository: str) -> tuple[Scan, float]:
    """The latest, and when it was begun."""
    stored = mark(session, f"skips:{repository}")
    return load(Scan, stored.get("scan", {})), stored.get("began", 0)


def seen_in(session: Session, repository: str) -> dict[int, SeenIssueRow]:
    seen = session.scalars(select(SeenIssueRow).filter_by(repository=repository))
    return {row.number: row for row in seen}


def survey_all(service: Service, repository: str, *, dry_run: bool = False) -> Survey:
    began, reader = now(), _reader(service, repository)
    with reading(service.database) as session:
        before = progress_in(session, repository)
    moment, complete = began.timestamp(), True
    can_list = moment - before.listed < LONGEST_LIST.total_seconds()
    searched_lately = moment - before.searched < SEARCH_EVERY.total_seconds()
    if can_list and searched_lately and before.label == reader.label:
        since = began - timedelta(seconds=moment - before.listed) - OVERLAP
        for raw in updated_since(reader.github, repository, since):
            reader.take(raw)
        progress = replace(before, swept=moment, listed=moment)
    else:
        complete = _search(reader)
        # The next list covers this time too, for what the search did not show yet.
        listed = before.listed if can_list else moment
        progress = Progress(moment, listed, moment if complete else 0, reader.label)
    survey = _with_skips(service, reader, began, dry_run)
    return replace(survey, progress=progress, complete=complete)


def survey_some(service: Service, repository: str, numbers: Collection[int]) -> Survey:
    began, reader = now(), _reader(service, repository)
    for number in numbers:
        reader.fetch(number)
    if reader.changed.keys() & reader.known.keys():
        # An issue is often closed by the very commit that turns it into a skip.
        return _with_skips(service, reader, began, dry_run=False)
    return Survey(began, tuple(reader.changed.values()))


def _reader(service: Service, repository: str) -> Reader:
    label = service.configuration.repository(repository).quarantine_label
    with reading(service.database) as session:
        return Reader(service.github(), repository, label, seen_in(session, repository))


def _search(reader: Reader) -> bool:
    github, repository = reader.github, reader.repository
    # Those with the label are listed next, and are left out here if a query can name it.
    apart = None if set(reader.label or "") & set('",\\') else reader.label
    found = find_by_title(github, repository, "DISABLED", without_label=apart)
    labelled = open_with_label(github, repository, reader.label) if reader.label else []
    listed = {raw["number"]: raw for raw in (*found.issues, *labelled)}
    for raw in sorted(listed.values(), key=lambda raw: raw["updated_at"], reverse=True):
        reader.take(raw)
    # Absence from a search proves nothing, so each is asked after.
    for number, known in reader.known.items():
        if known.disables and number not in listed:
            reader.fetch(number)
    return found.complete


def _with_skips(service: Service, reader: Reader, began: datetime, dry_run: bool) -> Survey:
    """The source is read after the issues, so that it is at least as new as they are."""
    name, section = service.repository(reader.repository)
    source, found = name or reader.repository, Scan()
    if section.sweep.skips:
        with reading(service.database) as session:
            earlier = scan_in(session, reader.repository)[0]
        with _main_of(service, source, dry_run) as clone:
            main, bare = clone.at(clone.resolve("HEAD") or ""), source.lower() == reader.repository
            found = scan(main, reader.repository, earlier, bare=bare)
    unread = {skip.number for skip in found.skips} - reader.known.keys() - reader.changed.keys()
    with suppress(RateLimitError):
        for number in sorted(unread, reverse=True)[:MOST_CITED_READS]:
            reader.fetch(number, cited=True)
    left = len(unread - reader.changed.keys())
    return Survey(began, tuple(reader.changed.values()), found, unread=left)


@contextmanager
def _main_of(service: Service, source: str, dry_run: bool) -> Iterator[Repository]:
    if dry_run:
        with throwaway_clone(source, service.settings) as clone:
            yield clone
    else:
        yield service.clone(source, 0).repository
