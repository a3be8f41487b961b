"""Find the in-source skips that cite an issue, and the tests that they keep from running."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from triage.base.devices import ISSUE_PLATFORMS
from triage.base.file_roles import holds_tests
from triage.base.git import Snapshot
from triage.ingest.issues.model import DisabledTest
from triage.ingest.source.skips import Skip, citing_skips
from triage.ingest.source.source_file import parse_source
from triage.ingest.source.syntax import Function, dotted_name, qualified_name

_MAY_CITE = r"issues/|#[0-9]"
# They add to a test's name what only collecting it would show.
_RENAMING = re.compile(r"(?<!mark\.)\b(?:parametrize|parameterized|ops|modules|optims)\b")
# The words by which a skip shows that it is for a platform.
_PLATFORMS = {
    "asan": "asan",
    "dynamo": "dynamo",
    "inductor": "inductor",
    "linux": "linux",
    "macos": "macos|darwin",
    "slow": "with_slow",
    "windows": "windows|win32",
    **{name: name for name in ISSUE_PLATFORMS},
}


@dataclass(frozen=True)
class CitingSkip:
    """A skip, and the issue that it cites."""

    number: int
    file: str
    line: int
    # The name of the test function that it is on, if it is on one.
    function: str | None = None
    # That test, if it is collected under its own name.
    test: DisabledTest | None = None

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True)
class SkipScan:
    """All the skips at one commit that cite an issue."""

    commit: str = ""
    skips: tuple[CitingSkip, ...] = ()


def scan(main: Snapshot, tracker: str, earlier: SkipScan, *, bare: bool) -> SkipScan:
    """Scan main, reading only files changed since `earlier`. `bare` takes #N as the tracker's."""
    if main.commit == earlier.commit:
        return earlier
    git = main.repository.git
    listed = git("grep", "-lzIE", "-e", _MAY_CITE, main.commit, "--", "*.py", allowed=(0, 1))
    files = {entry.partition(":")[2] for entry in listed.split("\0") if entry}
    skips = []
    if earlier.commit and main.repository.resolve(earlier.commit):
        names = git("diff-tree", "-r", "-z", "--name-only", earlier.commit, main.commit)
        changed = set(names.split("\0"))
        skips = [skip for skip in earlier.skips if skip.file not in changed]
        files &= changed
    for file in files:
        skips += _citing_in(main.read(file) or "", file, tracker, bare)
    return SkipScan(main.commit, tuple(sorted(skips, key=lambda s: (s.file, s.line, s.number))))


def _citing_in(source: str, file: str, tracker: str, bare: bool) -> Iterator[CitingSkip]:
    for number, skip in citing_skips(source, file, tracker, bare=bare):
        name = (skip.target or "").rpartition(".")[2]
        function = name if name.startswith("test") else None
        yield CitingSkip(number, file, skip.line, function, _test_of(skip, source))


def _test_of(skip: Skip, source: str) -> DisabledTest | None:
    """Return the skipped test if its name is certain. A wrong one would be reported as gone."""
    *classes, name = (skip.target or "").split(".")
    in_test_file = holds_tests(skip.file) or PurePosixPath(skip.file).match("test*.py")
    if not (name.startswith("test") and in_test_file and all("Test" in c for c in classes)):
        return None
    for statement in parse_source(source).statements:
        node = statement.node
        if isinstance(node, Function) and qualified_name((*statement.scopes, node)) == skip.target:
            if any(_RENAMING.search(dotted_name(each)) for each in node.decorator_list):
                return None
            return DisabledTest(name, classes[-1] if classes else None, skip.file, _platforms(skip))
    return None


def _platforms(skip: Skip) -> tuple[str, ...]:
    """Return the platforms that a skip mentions. A negated one gets none, which means all."""
    words = re.sub(r"""(['"])(?!(?:win32|darwin|linux)\1).*?\1""", "", skip.text).lower()
    if re.search(r"\bnot\b|unless|ifno|!=", words):
        return ()
    return tuple(name for name in sorted(_PLATFORMS) if re.search(_PLATFORMS[name], words))


def skipped_tests(
    named: Sequence[DisabledTest], skips: Sequence[CitingSkip]
) -> dict[DisabledTest, CitingSkip]:
    """Return the tests that an issue's skips cover, by the issue's own names if it has them."""
    covered: dict[DisabledTest, CitingSkip] = {}
    functions = {skip.function for skip in skips if skip.function}
    for skip in skips:
        own = [t for t in named if skip.function in (None, _defined_by(t.name, functions))]
        for test in own or filter(None, [skip.test]):
            covered.setdefault(test, skip)
    return covered


def _defined_by(name: str, functions: set[str]) -> str:
    """Return the function that a test's name was generated from: the longest it begins with."""
    fitting = (each for each in functions if re.match(rf"{re.escape(each)}(?![^_\[])", name))
    return max(fitting, key=len, default="")
