"""Read from main's own commits whether a pull request landed, or was reverted."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from triage.base.git import Repository
from triage.github.pull_requests import PullState

# A commit that lands unchanged is older than its pull request.
_MARGIN = timedelta(days=30)
_RESOLVED = re.compile(r"^Pull[ -]Request[ -]resolved: *(\S+)", re.IGNORECASE | re.MULTILINE)
_REVERTS = re.compile(r"^This reverts commit ([0-9a-f]{7,64})\b", re.MULTILINE)
_SYNCED = re.compile(r"^(?:fbshipit-source-id|(?:Git|Piper)Origin-RevId):", re.MULTILINE)
_REVISION = re.compile(r"^Differential Revision: \W*(?:\S*/)?(D\d+)", re.MULTILINE)


@dataclass(frozen=True)
class LogEntry:
    """A commit on main."""

    sha: str
    at: datetime
    message: str


@dataclass(frozen=True)
class Landing:
    """The commit with which a pull request landed, how it landed, and any revert of it."""

    commit: LogEntry
    way: str
    revert: LogEntry | None = None


def entries_since(clone: Repository, main: str, since: datetime) -> list[LogEntry]:
    """Return main's commits from some time before `since`, oldest first."""
    options = ("-z", "--topo-order", "--reverse", "--no-show-signature", "--format=%H %ct %B")
    log = clone.git("log", *options, f"--since={(since - _MARGIN).isoformat()}", main)
    fields = (entry.split(" ", 2) for entry in log.split("\0") if entry)
    return [LogEntry(sha, datetime.fromtimestamp(int(at), UTC), text) for sha, at, text in fields]


def find_landings(pull: PullState, entries: Iterable[LogEntry]) -> list[Landing]:
    """Return a pull request's landings, oldest first. Unlike labels, main cannot be forged."""
    found: list[Landing] = []
    for entry in entries:
        last = found[-1] if found else None
        if last and last.revert is None:
            if _undoes(entry, last.commit) or _names_as_reverted(entry, pull, last.commit):
                found[-1] = replace(last, revert=entry)
        elif way := _way_of(entry, pull):
            found.append(Landing(entry, way))
        elif last and last.revert and _undoes(entry, last.revert):
            found.append(Landing(entry, "reland"))
    return found


def _way_of(entry: LogEntry, pull: PullState) -> str | None:
    if pull.merged and entry.sha == pull.merge_commit:
        return "merge-button"
    # A description that was copied from another pull request keeps that one's trailer.
    if trailers := _RESOLVED.findall(entry.message):
        is_ours = trailers[-1].lower() in (pull.url.lower(), f"#{pull.number}")
    else:
        subject = entry.message.partition("\n")[0].strip()
        titled = pull.state == "closed" and subject == f"{pull.title} (#{pull.number})"
        is_ours = titled or (entry.sha == pull.head_sha and not pull.merged)
    # A revert of ours may quote our trailer, but a fix that is a revert says so in its own text.
    if not is_ours or set(_REVERTS.findall(entry.message)) - set(_REVERTS.findall(pull.body)):
        return None
    return "sync" if _SYNCED.search(entry.message) else "merge-bot"


def _undoes(entry: LogEntry, earlier: LogEntry) -> bool:
    return any(earlier.sha.startswith(sha) for sha in _REVERTS.findall(entry.message))


def _names_as_reverted(entry: LogEntry, pull: PullState, landed: LogEntry) -> bool:
    """Whether a message reverts the pull request, as a bot, GitHub or a back-out words it."""
    lines = [f"Reverted {pull.url}", f"Reverts {pull.repository}#{pull.number}"]
    lines += [f"Original Phabricator Diff: {name}" for name in _REVISION.findall(landed.message)]
    named = "|".join(map(re.escape, lines))
    return bool(re.search(rf"^(?:{named})(?![\w/])", entry.message, re.IGNORECASE | re.MULTILINE))
