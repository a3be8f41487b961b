"""Python's and pytest's ways of printing an exception."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace

from triage.logs.model import Frame

HEADER = "Traceback (most recent call last)"
CHAIN_LINKS = (
    "The above exception was the direct cause of the following exception",
    "During handling of the above exception, another exception occurred",
)
MOST_CHAINED = 20

# faulthandler leaves out the comma before `in`.
_FRAME = re.compile(r'\s*File "([^"]+)", line ([0-9]{1,9})(?:,? in (.+))?')
_EXCEPTION = re.compile(r"((?:[A-Za-z_]\w*+\.|<locals>\.)*+[A-Za-z_]\w*+)(?::(?: (.*))?)?")
_EXCEPTION_NAME = re.compile(
    r".*(?:Error|Exception|Warning|Interrupt|Exit|Failure|Failed|Timeout|Expired|Group)"
    r"|StopIteration|[a-z_][\w.<>]*\.(?:_?[A-Z]\w*|\w*error|timeout)"
)
_MARKERS = re.compile(r"\s*(?:[~^]+|\.\.\.<\d+ lines?>\.\.\.)")
_GROUP_MARGIN = re.compile(r"^ *[|+] (?! *-)|^ *\|$")
_GROUP_RULE = re.compile(r" *\+[-+]+(?: \d+ -+)?")
_EXPLANATION = re.compile(r"E(?: (?! *= )|$)")
_LOCATION = re.compile(r"((?:[A-Za-z]:)?[^\s:>][^:]*+):([0-9]{1,9}):(?: in (\S.*)| (\w+))?")
_DEFINITION = re.compile(r" {0,4}(?:async )?def (\w+)")
_DOCTEST_EXAMPLE = re.compile(r"([0-9]{3,9}) +>>> (.*)")


@dataclass(frozen=True)
class Raised:
    """An exception as printed. Any part may have been cut off."""

    exception: str | None = None
    message: str = ""
    frames: tuple[Frame, ...] = ()
    cause: "Raised | None" = None


def parse_traceback(lines: Sequence[str]) -> Raised:
    """The last exception in `lines`, which hold no blank line, linked to those before it."""
    parts: list[list[str]] = [[]]
    for line in lines:
        if line.startswith(CHAIN_LINKS):
            parts.append([])
        else:
            parts[-1].append(line)
    raised = None
    for part in parts[-MOST_CHAINED:]:
        if part:
            raised = replace(_parse_one(part), cause=raised)
    return raised or Raised()


def parse_headline(text: str) -> Raised:
    """`Name: message`, as in pytest's summary, which drops the name before `assert`."""
    first, newline, rest = text.partition("\n")
    if first.startswith("assert "):
        return Raised("AssertionError", text)
    found = _EXCEPTION.fullmatch(first)
    if found and (_EXCEPTION_NAME.fullmatch(found[1]) or (found[2] and _is_class_name(found[1]))):
        return Raised(found[1], ((found[2] or "") + newline + rest).strip())
    return Raised(None, text)


def frames_in(lines: Sequence[str]) -> tuple[Frame, ...]:
    """Every `File "...", line N` entry, with the statement under it."""
    frames = []
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        if found := _FRAME.match(line):
            frames.append(Frame(found[1], int(found[2]), found[3], _statement(line, following)))
    return tuple(frames)


def is_frame(line: str) -> bool:
    return bool(_FRAME.match(line))


def _statement(entry: str, following: str) -> str | None:
    if not following or _FRAME.match(following) or _MARKERS.fullmatch(following):
        return None
    # Text pasted into an issue may have lost its indentation altogether.
    if _indent(following) > _indent(entry) or not (_indent(entry) or _names_exception(following)):
        return following.strip()
    return None


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _names_exception(line: str) -> bool:
    found = _EXCEPTION.fullmatch(line)
    return bool(found and _EXCEPTION_NAME.fullmatch(found[1]))


def _is_class_name(name: str) -> bool:
    name = name.rpartition(".")[2].lstrip("_")
    return name[:1].isupper() and not name.isupper()


def _parse_one(lines: list[str]) -> Raised:
    last = _LOCATION.fullmatch(lines[-1])
    if last and last[4] in ("DocTestFailure", "UnexpectedException"):
        return _parse_doctest(lines[:-1], Frame(last[1], int(last[2])))
    for line in lines:
        if _EXPLANATION.match(line) or line.startswith("> "):
            return _parse_pytest(lines)
        if "Exception Group " + HEADER in line:
            inner = (
                _GROUP_MARGIN.sub("", text) for text in lines if not _GROUP_RULE.fullmatch(text)
            )
            return _parse_native([text for text in inner if text])
        if line.startswith(HEADER):
            break
    return _parse_native(lines)


def _parse_native(lines: Sequence[str]) -> Raised:
    in_frames = False
    for index, line in enumerate(lines):
        in_frames = in_frames or HEADER in line or is_frame(line)
        found = _EXCEPTION.fullmatch(line)
        if not found:
            continue
        # Other output can be interleaved with the frames, so an odd name must come straight
        # after one and end them.
        odd_but_last = (
            in_frames
            and _is_class_name(found[1])
            and lines[index - 1].startswith(" ")
            and not any(is_frame(following) for following in lines[index + 1 : index + 2])
        )
        if odd_but_last or _EXCEPTION_NAME.fullmatch(found[1]):
            message = "\n".join([found[2] or "", *lines[index + 1 :]]).strip()
            return Raised(found[1], message, frames_in(lines[:index]))
    return Raised(None, "" if in_frames else "\n".join(lines), frames_in(lines))


def _parse_pytest(lines: Sequence[str]) -> Raised:
    """The long style names a frame under its source, and the short style above it."""
    frames: list[Frame] = []
    explanation: list[str] = []
    function = statement = named = None
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        if _EXPLANATION.match(line):
            explanation.append(line[1:])
        elif line.startswith(">"):
            statement = line[1:].strip()
        elif definition := _DEFINITION.match(line):
            function = function or definition[1]
        elif (location := _LOCATION.fullmatch(line)) and " = " not in location[1]:
            if location[3]:
                shown = not (_EXPLANATION.match(following) or _LOCATION.fullmatch(following))
                function, statement = location[3], following.strip() if shown else None
            statement = None if statement in ("???", "") else statement
            frames.append(Frame(location[1], int(location[2]), function, statement))
            function, statement, named = None, None, location[4] or named
    text = textwrap.dedent("\n".join(line for line in explanation if line))
    # A SyntaxError's explanation starts with the place of the error.
    raised = _parse_native(text.split("\n")) if is_frame(text) else parse_headline(text)
    return Raised(raised.exception or named, raised.message, (*frames, *raised.frames))


def _parse_doctest(lines: Sequence[str], frame: Frame) -> Raised:
    examples = [found for line in lines if (found := _DOCTEST_EXAMPLE.match(line))]
    frame = replace(frame, statement=examples[-1][2] if examples else None)
    report = [line for line in lines if not re.match(r"[0-9]{3,}(?: |$)", line)]
    if report and report[0].startswith("UNEXPECTED EXCEPTION"):
        raised = _parse_native(report[1:])
        return replace(raised, frames=(frame,))
    return Raised("DocTestFailure", "\n".join(report), (frame,))
