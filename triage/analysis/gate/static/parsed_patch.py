"""A patch as the reading checks see it, and what they hold against it."""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.gate.checks import Submission
from triage.analysis.gate.policy import GatePolicy
from triage.analysis.gate.static.modules import ModuleIndex, home, split_lines
from triage.base import file_roles
from triage.base.git import Snapshot
from triage.ingest.logs.model import Frame
from triage.ingest.source.pytest_config import is_configured_as_test
from triage.ingest.source.source_file import SourceFile

_HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
_MOST_SHOWN = 4


@dataclass(frozen=True)
class Offence:
    # A few words that name it, such as "swallowed assertion".
    kind: str
    place: str
    code: str = ""
    why: str = ""

    @classmethod
    def at(cls, node: ast.AST, kind: str, why: str = "") -> "Offence":
        module, line = home(node), getattr(node, "lineno", 1)
        if module is None:
            return cls(kind, "the patch", ast.unparse(node), why)
        last = line if hasattr(node, "body") else getattr(node, "end_lineno", line)
        code = " ".join(row.rstrip("\r\n") for row in module.lines[line - 1 : last])
        return cls(kind, f"{module.path}:{line}", code, why)

    def __str__(self) -> str:
        code = " ".join(self.code.encode(errors="replace").decode().split())
        quoted = f' "{code[:157] + "..." if len(code) > 160 else code}"' if code else ""
        kind = self.kind[0].upper() + self.kind[1:]
        return f"{kind} at {self.place}{quoted}{': ' if self.why else ''}{self.why}."


def describe(offences: Iterable[Offence]) -> str:
    """One sentence for each place, since the first reason is enough to mend it."""
    first: dict[str, Offence] = {}
    for offence in offences:
        first.setdefault(offence.place + offence.code, offence)
    shown = [str(offence) for offence in first.values()][:_MOST_SHOWN]
    more = len(first) - len(shown)
    return " ".join(shown) + (f" And {more} more." if more else "")


@dataclass(frozen=True)
class ChangedFile:
    path: str
    # None where the file does not exist.
    old: str | None
    new: str | None
    # By line number, in the new file and in the old one.
    added: dict[int, str]
    removed: dict[int, str]

    @property
    def is_binary(self) -> bool:
        return "\0" in (self.new or self.old or "")[:8000]

    def offence(self, line: int, kind: str, why: str = "") -> Offence:
        return Offence(kind, f"{self.path}:{line}", self.added.get(line) or self.removed[line], why)


class ParsedPatch:
    def __init__(
        self,
        case: Case,
        cause: Cause | None,
        policy: GatePolicy,
        submission: Submission,
        patched: Snapshot,
    ) -> None:
        self.case, self.cause, self.policy, self.submission = case, cause, policy, submission
        self.old = ModuleIndex(case.main, case.plain.import_paths)
        self.new = ModuleIndex(patched, case.plain.import_paths)
        self.test_file = case.test.partition("::")[0]

    @property
    def has_issue(self) -> bool:
        return bool(self.case.test or self.case.plain.command or self.cause)

    @property
    def may_update_expected(self) -> bool:
        """Whether expected results may change: the cause allows it, or no failure is at stake."""
        return self.policy.may_update_expected or not self.has_issue

    @property
    def may_refresh(self) -> bool:
        """Like `may_update_expected`, but false while a new value awaits a maintainer's word."""
        refresh = self.cause and self.cause.refresh
        return self.may_update_expected and not (refresh and refresh.held)

    @property
    def varies_by_version(self) -> bool:
        """Whether another version of Python or of a library, and no setting, made the test fail."""
        return self.policy.may_depend_on_version and not (self.cause and self.cause.settings)

    @cached_property
    def files(self) -> list[ChangedFile]:
        paths = self.case.scratch.changed_files(self.old.snapshot, self.new.snapshot)
        return [self._compare(path) for path in paths]

    def _compare(self, path: str) -> ChangedFile:
        old, new = self.old.snapshot.read(path), self.new.snapshot.read(path)
        if "\0" in (old or "")[:8000] + (new or "")[:8000]:
            return ChangedFile(path, old, new, {}, {})
        commits = (self.old.snapshot.commit, self.new.snapshot.commit)
        diff = self.case.scratch.repository.git(
            "diff-tree", "-p", "-U0", "--text", *commits, "--", f":(literal){path}"
        )
        before, after = split_lines(old or ""), split_lines(new or "")
        added: dict[int, str] = {}
        removed: dict[int, str] = {}
        for old_start, old_count, new_start, new_count in _HUNK.findall(diff):
            removed |= _numbered(before, int(old_start), int(old_count or 1))
            added |= _numbered(after, int(new_start), int(new_count or 1))
        return ChangedFile(path, old, new, added, removed)

    def belongs_to_tests(self, path: str) -> bool:
        named = path == self.test_file or file_roles.belongs_to_tests(path)
        return named or is_configured_as_test(self.old.snapshot, path)

    def modules(self, of_tests: bool | None = None) -> Iterator[tuple[SourceFile, SourceFile]]:
        """The changed Python files, old and new: those of the tests, of the product, or all."""
        for file in self.files:
            if file_roles.is_python(file.path) and of_tests in (
                None,
                self.belongs_to_tests(file.path),
            ):
                yield self.old.module(file.path), self.new.module(file.path)

    def new_nodes(self, of_tests: bool | None = None) -> Iterator[ast.AST]:
        """The syntax that starts on an added line and that no changed file held before."""
        for file in self.files:
            if file_roles.is_python(file.path) and of_tests in (
                None,
                self.belongs_to_tests(file.path),
            ):
                for node in ast.walk(self.new.module(file.path).tree):
                    line = getattr(node, "lineno", 0)
                    if line in file.added and file.added[line].strip() not in self._moved_lines:
                        yield node

    @cached_property
    def _moved_lines(self) -> set[str]:
        python = (file for file in self.files if file_roles.is_python(file.path))
        return {line.strip() for file in python for line in file.removed.values()}

    @property
    def failure_message(self) -> str:
        record = self.cause and self.cause.failing.failure
        return "\n".join(error.message for error in record.errors) if record else ""

    @property
    def failure_frames(self) -> list[Frame]:
        record = self.cause and self.cause.failing.failure
        return [frame for error in record.errors for frame in error.frames] if record else []


def _numbered(lines: Sequence[str], start: int, count: int) -> dict[int, str]:
    return dict(enumerate(lines[start - 1 : start - 1 + count], start)) if count else {}
