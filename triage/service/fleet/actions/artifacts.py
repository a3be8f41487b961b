"""Read a workflow run's artifact. Code under test ran beside it, so none of it is trusted."""

import json
import lzma
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import IO, TypeVar

from triage.analysis.jobs.protocol import FinishedTrial, JobOutcome
from triage.base.codec import load
from triage.github.actions import artifacts_of
from triage.github.client import GitHub
from triage.github.downloads import Downloads
from triage.github.errors import GoneError

NAME = "triage-job"
# One JSON value a line. The outcome is written last, so without it the trials may stop anywhere.
TRIALS, OUTCOME = "trials.jsonl", "ending.json"

LARGEST_ARCHIVE_BYTES = 256 << 20
LARGEST_MEMBER_BYTES = 1 << 30
LONGEST_LINE_BYTES = 32 << 20
MOST_TRIALS = 20_000

_DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError)

T = TypeVar("T")


class UnusableArtifact(Exception):
    """The artifact cannot be read. The message completes "the artifact ..."."""


class JobArtifact:
    """The zip archive with a job's trials and outcome."""

    def __init__(self, file: IO[bytes]) -> None:
        try:
            self._archive = zipfile.ZipFile(file)
        except (*_DAMAGE, ValueError):
            raise UnusableArtifact("is not a zip archive") from None

    def outcome(self) -> JobOutcome | None:
        return next(self._values(OUTCOME, JobOutcome), None)

    def trials(self) -> Iterator[FinishedTrial]:
        """Yield the trials, and raise UnusableArtifact at the first that is not whole."""
        return self._values(TRIALS, FinishedTrial)

    def _values(self, name: str, kind: type[T]) -> Iterator[T]:
        if name not in self._archive.namelist():
            return
        about = self._archive.getinfo(name)
        # zipfile gives no more than the size that is declared, but bounds its work only for these.
        if about.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise UnusableArtifact(f"has a {name} that is packed in an unusual way")
        if about.file_size > LARGEST_MEMBER_BYTES:
            raise UnusableArtifact(f"has a {name} of over {LARGEST_MEMBER_BYTES:,} bytes")
        try:
            with self._archive.open(name) as member:
                for number in count(1):
                    if not (line := member.readline(LONGEST_LINE_BYTES + 1)):
                        return
                    if len(line) > LONGEST_LINE_BYTES or number > MOST_TRIALS:
                        raise UnusableArtifact(f"has too much in {name} at line {number}")
                    yield load(kind, json.loads(line))
        except (*_DAMAGE, ValueError):
            raise UnusableArtifact(f"has a damaged {name}") from None


@contextmanager
def open_artifact(
    github: GitHub, downloads: Downloads, repository: str, run: int
) -> Iterator[JobArtifact]:
    """Download and open a run's artifact, or raise UnusableArtifact."""
    ours = [artifact for artifact in artifacts_of(github, repository, run) if artifact.name == NAME]
    if not ours:
        raise UnusableArtifact("is missing")
    with tempfile.TemporaryFile() as file:

        def save(chunks: Iterator[bytes]) -> None:
            file.seek(0)
            file.truncate()
            for chunk in chunks:
                file.write(chunk)
                if file.tell() > LARGEST_ARCHIVE_BYTES:
                    raise UnusableArtifact(f"is over {LARGEST_ARCHIVE_BYTES:,} bytes")

        try:
            downloads.fetch(ours[0].path, f"download the artifact of run {run}", save)
        except GoneError:
            raise UnusableArtifact("has expired") from None
        yield JobArtifact(file)
