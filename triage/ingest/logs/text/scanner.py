"""A cursor that skips to a log's lines of interest without visiting the rest in Python."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Generic, TypeVar

from triage.ingest.logs.text.lines import LEAD, MOST_CHARACTERS, Line, LineRange, clean, line_count

MOST_KEPT_BYTES = 16 << 20
_BEHIND_BYTES = 64 << 10
_FIRST_CHARACTER = re.compile(r"(?:[\w #=!~-]|\\[^\w]|\[[\w-]+\])(?![*+?{])")

RuleT = TypeVar("RuleT")


def _dispatch(starts: Mapping[RuleT, Sequence[str]]) -> tuple[list[RuleT], str]:
    """Combine all rules into one pattern, and list the rule that each group stands for.

    Patterns that share a first character share a branch, and each group comes last, so that the
    regex engine dismisses most lines on one byte.
    """
    branches: dict[str, list[tuple[RuleT, str]]] = defaultdict(list)
    for rule, patterns in starts.items():
        for pattern in patterns:
            first = _FIRST_CHARACTER.match(pattern)
            split = first.end() if first else 0
            branches[pattern[:split]].append((rule, pattern[split:]))
    ordered = sorted(branches.items(), key=lambda branch: not branch[0])
    rules = [rule for _, rests in ordered for rule, _ in rests]
    return rules, "|".join(
        first + "(?:" + "|".join(f"{rest}()" for _, rest in rests) + ")" for first, rests in ordered
    )


def _find(block: bytes, marker: bytes, start: int, end: int) -> int:
    """Find `marker` by its first byte, which is many times as fast while that byte is rare."""
    for _ in range(40):
        start = block.find(marker[:1], start, end)
        if start < 0 or block.startswith(marker, start):
            return start
        start += 1
    return block.find(marker, start, end)


class Scanner(Generic[RuleT]):
    """A cursor over `blocks` of whole lines, each of which begins and ends with a line feed.

    `starts` maps a rule to the patterns with which its lines begin. Lines that were passed are kept
    for `take`, or go to `overflow` once there are too many.
    """

    def __init__(
        self,
        blocks: Iterator[bytes],
        starts: Mapping[RuleT, Sequence[str]],
        overflow: Callable[[LineRange], None],
    ) -> None:
        self._blocks = blocks
        self._overflow = overflow
        self._block = next(blocks, b"\n")
        self._earlier = b"\n"
        self._later: deque[bytes] = deque()
        # `_at` is always on the line feed before the next unread line.
        self._at = self._counted_to = self._kept_from = 0
        self._lines_counted = 0
        self._kept: list[tuple[bytes, int, int]] = []
        self._kept_bytes = 0
        self._kept_first_line = 1
        self._rules, rules = _dispatch(starts)
        self._starts = re.compile(rf"\n{LEAD}(?:{rules})".encode())

    @property
    def number(self) -> int:
        """The number of the next unread line."""
        if self._counted_to < self._at:
            self._lines_counted += line_count(self._block[self._counted_to : self._at + 1])
            self._counted_to = self._at
        return self._lines_counted + 1

    def seek(self) -> RuleT | None:
        """Move to the next line that matches a rule, and return the rule."""
        while not (found := self._starts.search(self._block, self._at)):
            if not self._next_block():
                return None
        self._at = found.start()
        return self._rules[(found.lastindex or 0) - 1]

    def rule_ahead(self) -> RuleT | None:
        """Return the rule that the next line matches, without moving."""
        found = self._starts.match(self._block, self._at)
        return self._rules[(found.lastindex or 0) - 1] if found else None

    def peek(self) -> Line | None:
        """Return the next line that is not blank, leaving it unread."""
        while end := self._line_end():
            if text := self._cleaned(end):
                return Line(self.number, text)
            self._move_to(end)
        return None

    def skip(self) -> None:
        if end := self._line_end():
            self._move_to(end)

    def read(self) -> Line:
        line = self.peek() or Line(self.number, "")
        self.skip()
        return line

    def read_raw(self) -> memoryview:
        """Read the next line uncleaned and at its full length."""
        end = self._line_end()
        raw = memoryview(self._block)[self._at + 1 : end]
        self.skip()
        return raw

    def read_until(self, stop: Callable[[str], object], most: int) -> list[Line]:
        """Read up to `most` non-blank lines, stopping before one for which `stop` holds."""
        lines: list[Line] = []
        while len(lines) < most and (end := self._line_end()):
            if text := self._cleaned(end):
                if stop(text):
                    break
                lines.append(Line(self.number, text))
            self._move_to(end)
        return lines

    def ahead_to(self, marker: bytes, most_bytes: int) -> tuple[LineRange, str] | None:
        """Look ahead for a line with `marker`; return the lines before it, and that line."""
        parts: list[tuple[bytes, int, int]] = []
        start = self._at
        for block in chain([self._block], tuple(self._later), self._read_ahead()):
            found = _find(block, marker, start, start + most_bytes)
            if found >= 0:
                begins, ends = block.rfind(b"\n", 0, found), block.index(b"\n", found)
                line = clean(block[begins + 1 : min(ends, begins + MOST_CHARACTERS)])
                return LineRange(self.number, (*parts, (block, start, begins))), line
            parts.append((block, start, len(block) - 1))
            most_bytes -= len(block) - start
            start = 0
            if most_bytes <= 0:
                break
        return None

    def skip_range(self, line_range: LineRange) -> None:
        """Move past a range that `ahead_to` returned."""
        for _ in line_range.parts[1:]:
            self._next_block()
        self._at = line_range.parts[-1][2]

    def upcoming(self, size: int) -> bytes:
        """Return about `size` bytes of whole raw lines, leaving them unread."""
        text = self._block[self._at : self._at + size]
        if len(text) < size:
            following = next(chain(tuple(self._later), self._read_ahead()), b"")
            text += following[1 : size - len(text)]
        return text[: text.rfind(b"\n")]

    def backwards(self) -> Iterator[Line]:
        """Yield the non-blank lines just passed, the latest first."""
        text, end, number = self._block, self._at, self.number
        if end < _BEHIND_BYTES:
            text = self._earlier[-_BEHIND_BYTES:-1] + text[:end]
            end = len(text)
        first = max(0, end - _BEHIND_BYTES)
        while (start := text.rfind(b"\n", first, end)) >= 0:
            number -= 1
            if cleaned := clean(text[start + 1 : end]):
                yield Line(number, cleaned[-MOST_CHARACTERS:])
            end = start

    def behind(self, most: int) -> list[Line]:
        """Return the last `most` non-blank lines that were passed, in order."""
        return list(islice(self.backwards(), most))[::-1]

    def take(self) -> LineRange:
        """Return every line passed since the last call."""
        last = (self._block, self._kept_from, self._at)
        line_range = LineRange(self._kept_first_line, (*self._kept, last))
        self._kept, self._kept_bytes, self._kept_from = [], 0, self._at
        self._kept_first_line = self.number
        return line_range

    def _line_end(self) -> int:
        """Return where the next line ends, or 0 after the last."""
        if self._at == len(self._block) - 1 and not self._next_block():
            return 0
        return self._block.index(b"\n", self._at + 1)

    def _cleaned(self, end: int) -> str:
        end = min(end, self._at + 8 * MOST_CHARACTERS)
        return clean(self._block[self._at + 1 : end])[:MOST_CHARACTERS]

    def _move_to(self, line_end: int) -> None:
        self._lines_counted = self.number
        self._at = self._counted_to = line_end

    def _read_ahead(self) -> Iterator[bytes]:
        for block in self._blocks:
            self._later.append(block)
            yield block

    def _next_block(self) -> bool:
        self._at = len(self._block) - 1
        block = self._later.popleft() if self._later else next(self._blocks, None)
        if block is None:
            return False
        self._kept.append((self._block, self._kept_from, self._at))
        self._kept_bytes += len(self._block)
        self._lines_counted = self.number - 1
        self._earlier, self._block = self._block, block
        self._at = self._counted_to = self._kept_from = 0
        if self._kept_bytes > MOST_KEPT_BYTES:
            self._overflow(self.take())
        return True
