"""The report of a failed example that Python's doctest module prints."""

import re
import textwrap
from dataclasses import replace

from triage.ingest.logs.exceptions.tracebacks import Raised, frames_in
from triage.ingest.logs.runs.attempts import read_attempt
from triage.ingest.logs.runs.state import ParserState, Rule
from triage.ingest.logs.text.lines import LINE_END, Line

_DOCTEST = re.compile(r'File "(.+)", line (?:\d+|\?), in (\S+)')


def on_doctest(log: ParserState) -> None:
    """Read the failed example under a line of asterisks."""
    scanner, session = log.scanner, log.session
    scanner.skip()
    first = scanner.peek()
    if not first or not (found := _DOCTEST.fullmatch(first.text)):
        return
    lines = scanner.read_until(lambda text: text.startswith(("****", "##[", "```")), 200)
    texts = [line.text for line in lines]
    if texts[1:2] != ["Failed example:"] or len(texts) < 4:
        return
    report = next((at for at in range(2, len(texts)) if not texts[at].startswith(" ")), len(texts))
    raised = Raised("DocTestFailure", "\n".join(texts[report:]))
    if texts[report : report + 1] == ["Exception raised:"]:
        inner = textwrap.dedent("\n".join(texts[report + 1 :])).split("\n")
        raised = read_attempt([Line(first.number, text) for text in inner]).raised
    frames = [replace(frame, statement=texts[2].strip()) for frame in frames_in(texts[:1])]
    attempt = read_attempt(lines, replace(raised, frames=tuple(frames)))
    attempt.test = f"{found[1]}::{found[2]}"
    if not session.is_full():
        session.summary.append(attempt)


RULES = (Rule(on_doctest, r"\*{70}" + LINE_END),)
