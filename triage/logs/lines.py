"""A cursor over a log that skips to lines of interest without visiting the rest in Python."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

# Longer lines are cut before any pattern but the few that read lists of tests sees them.
MOST_CHARACTERS = 2_000
MOST_KEPT_BYTES = 16 << 20
_BEHIND_BYTES = 32 << 10

ESCAPE = r"\x1b(?:\[[0-9;:?]*+[@-~]|[_\]][^\x07\x1b\n]{0,200}+(?:\x07|\x1b\\))"
# What a CI service puts before each line.
_STAMP = (
    r"2\d\d\d-\d\d-\d\dT[0-9:.]++Z ?"  # GitHub Actions
    r"|\[(?:2\d\d\d-\d\d-\d\dT)?\d\d:\d\d:[0-9.]++Z?\] ?"  # Buildkite, Jenkins
    r"|[0-2]\d:\d\d:\d\d(?:\.\d++)?(?: |(?=[\r\n])|\Z)"  # a bare clock
    r"|[A-S][a-u][a-y] [ 0-3]\d \d\d:\d\d:\d\d ?"  # ts(1), as on CircleCI
)
# `gh run view --log` starts each line with the job and the step.
_JOB_AND_STEP = r"[^\t\n]{1,200}+\t[^\t\n]{1,200}+\t(?:\xef\xbb\xbf)?(?=2\d\d\d-)"
# The first branch is only a quicker way through the commonest case.
_LEAD = rf"(?>2.{{26}}Z (?=[^\x1b\xef\[0-2])|(?:{_STAMP}|\xef\xbb\xbf|{ESCAPE})*+)"

_FIRST_CHARACTER = re.compile(r"(?:[\w #=!~-]|\\[^\w]|\[[\w-]+\])(?![*+?{])")
_ESCAPES = re.compile(ESCAPE.encode())
_PREFIX = re.compile(rf"(?:{_JOB_AND_STEP})?(?:{_STAMP}|\xef\xbb\xbf)*+".encode())
_LINE_PREFIXES = re.compile(rb"\n(?:2.{26}Z (?=[a-z])|%b)" % _PREFIX.pattern)
_HAS_JOB_AND_STEP = re.compile(rf"(?m)^{_JOB_AND_STEP}".encode())


class Line(NamedTuple):
    number: int
    text: str


def _decode(raw: bytes) -> str:
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw.decode("cp1252", errors="replace")


def clean(raw: bytes) -> str:
    """A line as a terminal would leave it, less the CI service's prefix."""
    if b"\x1b" in raw:
        raw = _ESCAPES.sub(b"", raw)
    prefix = _PREFIX.match(raw)
    assert prefix
    raw = raw[prefix.end() :].rstrip()
    return _decode(raw[raw.rfind(b"\r") + 1 :])


def clean_block(raw: bytes) -> str:
    """Many lines at once; `raw` starts with the line feed before its first line."""
    if b"\x1b" in raw:
        raw = _ESCAPES.sub(b"", raw)
    if b"\r" in raw:
        raw = raw.replace(b"\r", b"")
    return _LINE_PREFIXES.sub(b"\n", raw).decode(errors="replace")


@dataclass(frozen=True)
class Stretch:
    """Consecutive lines, still raw, since most are never looked at."""

    first_line: int
    parts: tuple[bytes, ...]

    def holds(self, *words: str) -> bool:
        return any(word.encode() in part for word in words for part in self.parts)

    def line_at(self, offset: int) -> int:
        """The number of the line that starts at `offset` in `text`."""
        return self.first_line - 1 + bisect_right(self._line_starts, offset)

    @cached_property
    def _line_starts(self) -> list[int]:
        return [found.start() for found in re.finditer("\n", self.text)]

    @cached_property
    def text(self) -> str:
        return "".join(clean_block(part) for part in self.parts)


def _dispatch(starts: Mapping[str, Sequence[str]]) -> tuple[list[str], str]:
    """One pattern for all rules, and the rule that each of its groups stands for.

    Patterns that share a first character share a branch, and each group comes last, so that
    the regex engine dismisses most lines on one byte.
    """
    branches: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for name, patterns in starts.items():
        for pattern in patterns:
            first = _FIRST_CHARACTER.match(pattern)
            split = first.end() if first else 0
            branches[pattern[:split]].append((name, pattern[split:]))
    ordered = sorted(branches.items(), key=lambda branch: not branch[0])
    names = [name for _, rests in ordered for name, _ in rests]
    return names, "|".join(
        first + "(?:" + "|".join(f"{rest}()" for _, rest in rests) + ")" for first, rests in ordered
    )


class Scanner:
    """`starts` maps a rule's name to the patterns with which its lines begin."""

    def __init__(
        self,
        blocks: Iterator[bytes],
        starts: Mapping[str, Sequence[str]],
        overflow: Callable[[Stretch], None],
    ) -> None:
        self._blocks = blocks
        self._overflow = overflow
        # `_at` is always on the line feed before the next unread line.
        self._text = b"\n" + next(blocks, b"")
        self._at = self._counted_to = self._kept_from = 0
        self._lines_counted = 0
        self._kept: list[bytes] = []
        self._kept_bytes = 0
        self._kept_first_line = 1
        self._earlier = b""
        self._rules, rules = _dispatch(starts)
        job = f"(?:{_JOB_AND_STEP})?+" if _HAS_JOB_AND_STEP.search(self._text, 0, 4096) else ""
        self._starts = re.compile(rf"\n{job}{_LEAD}(?:{rules})".encode())

    @property
    def number(self) -> int:
        """The number of the next unread line."""
        passed = self._text[self._counted_to : self._at]
        # `replace` finds line feeds with memchr, several times as fast as `count`.
        self._lines_counted += len(passed) - len(passed.replace(b"\n", b""))
        self._counted_to = self._at
        return self._lines_counted + 1

    def seek(self) -> str | None:
        """Stop before the next line that a rule starts, and name the rule."""
        while not (found := self._starts.search(self._text, self._at)):
            self._at = len(self._text) - 1
            if not self._refill():
                return None
        self._at = found.start()
        return self._rule(found)

    def rule_ahead(self) -> str | None:
        found = self._starts.match(self._text, self._at)
        return self._rule(found) if found else None

    def peek(self) -> Line | None:
        """The next line that is not blank, left unread."""
        while (raw := self._raw_ahead()) is not None:
            if text := clean(raw[: 8 * MOST_CHARACTERS]):
                return Line(self.number, text[:MOST_CHARACTERS])
            self._at += len(raw) + 1
        return None

    def skip(self) -> None:
        self.read_raw()

    def read(self) -> Line:
        return Line(self.number, clean(self.read_raw()[: 8 * MOST_CHARACTERS])[:MOST_CHARACTERS])

    def read_raw(self) -> bytes:
        raw = self._raw_ahead()
        if raw is None:
            return b""
        self._at += len(raw) + 1
        return raw

    def read_until(self, stop: Callable[[str], object], most: int) -> list[Line]:
        """The lines, blank ones left out, before the first for which `stop` holds."""
        lines: list[Line] = []
        while len(lines) < most and (line := self.peek()) and not stop(line.text):
            lines.append(line)
            self.skip()
        return lines

    def ahead_to(self, marker: bytes, most_bytes: int) -> tuple[bytes, str] | None:
        """If a line with `marker` is near: the raw text before it, and that line. None is read."""
        found = self._text.find(marker, self._at, self._at + most_bytes)
        if found < 0:
            blocks, size = [], len(self._text) - self._at
            while found < 0 and size < most_bytes and (block := next(self._blocks, None)):
                blocks.append(block)
                if (within := block.find(marker)) >= 0:
                    found = size + within
                size += len(block)
            if not blocks:
                return None
            self._extend(blocks)
        if not 0 <= found - self._at <= most_bytes:
            return None
        start, end = self._text.rfind(b"\n", 0, found), self._text.index(b"\n", found)
        return self._text[self._at : start], clean(self._text[start + 1 : end][:MOST_CHARACTERS])

    def pass_over(self, raw: bytes) -> None:
        """Move past what `ahead_to` gave."""
        self._at += len(raw)

    def behind(self, most: int) -> list[Line]:
        """Up to `most` of the lines just passed, blank ones left out."""
        text, end, number = self._text, self._at, self.number
        if end < _BEHIND_BYTES:
            text = self._earlier + text[:end]
            end = len(text)
        lines: list[Line] = []
        first = max(0, end - _BEHIND_BYTES)
        while len(lines) < most and (start := text.rfind(b"\n", first, end)) >= 0:
            number -= 1
            if cleaned := clean(text[start + 1 : end]):
                lines.append(Line(number, cleaned[-MOST_CHARACTERS:]))
            end = start
        return lines[::-1]

    def take(self) -> Stretch:
        """Everything passed since the last call."""
        last = self._text[self._kept_from : self._at]
        stretch = Stretch(self._kept_first_line, (*self._kept, last))
        self._kept, self._kept_bytes, self._kept_from = [], 0, self._at
        self._kept_first_line = self.number
        return stretch

    def _rule(self, found: re.Match[bytes]) -> str:
        return self._rules[(found.lastindex or 0) - 1]

    def _raw_ahead(self) -> bytes | None:
        if self._at == len(self._text) - 1 and not self._refill():
            return None
        return self._text[self._at + 1 : self._text.index(b"\n", self._at + 1)]

    def _refill(self) -> bool:
        block = next(self._blocks, None)
        if block is not None:
            self._extend([block])
        return block is not None

    def _extend(self, blocks: list[bytes]) -> None:
        if self._kept_bytes > MOST_KEPT_BYTES:
            self._overflow(self.take())
        self._kept.append(self._text[self._kept_from : self._at])
        self._kept_bytes += self._at - self._kept_from
        self._lines_counted = self.number - 1
        passed = self._text[max(0, self._at - _BEHIND_BYTES) : self._at]
        self._earlier = (self._earlier + passed)[-_BEHIND_BYTES:]
        self._text = b"".join([memoryview(self._text)[self._at :], *blocks])
        self._at = self._counted_to = self._kept_from = 0
