"""Source, logs and patches, as numbered lines."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from triage.analysis.facts.results import Facts, ObservedFailure, PatchAttempt
from triage.analysis.gate.checks import Check
from triage.base.document import ticked
from triage.base.text import printable
from triage.web.views.fields import PageOnly, Prose

_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")
_NAMES = re.compile(r'diff --git .* "?b/(.*?)"?$')
_NOTES = ("new file", "deleted file", "rename from", "new mode", "Binary files", "GIT binary")


@dataclass(frozen=True)
class SourceView:
    file: str
    commit: str
    first_line: int
    lines: list[str]
    failed_lines: list[int]


@dataclass(frozen=True)
class LogView:
    lines: list[str]
    # From 1: those that hold the error.
    marked: PageOnly[list[int]]


@dataclass(frozen=True)
class DiffLineView:
    # "added", "removed", "kept", or "note" for a hunk's header and the like.
    kind: str
    text: str
    old: int | None = None
    new: int | None = None


@dataclass(frozen=True)
class FileDiffView:
    file: str
    lines: list[DiffLineView]


@dataclass(frozen=True)
class CheckView:
    """`result` is passed, refused, waived or not-checked."""

    name: str
    result: str
    detail: Prose
    waived_by: str | None
    runs: list[int]


@dataclass(frozen=True)
class PatchView:
    """`state` is proved, skip if that is all it does, refused, superseded, or waiting for the gate.

    It is not-proved if a check that it needs could not be made, and passes-tests if only
    the project's tests speak for its change to the product.
    `note` is a model's own words, which nothing has checked.
    """

    id: int | None
    title: str
    author: str
    state: str
    diff: str
    files: PageOnly[list[FileDiffView]]
    checks: list[CheckView]
    remarks: list[Prose]
    note: str | None


def lines_of(text: str) -> list[str]:
    return [printable(line) for line in re.split(r"\r*\n|\r", text.rstrip("\r\n"))] if text else []


def sources_of(facts: Facts) -> list[SourceView]:
    sighting, found = facts.sighting, []
    sites = sighting.expected.sites if sighting else ()
    excerpts = sighting.excerpts if sighting else ()
    on_main = facts.target.excerpt if facts.target else None
    for each in excerpts or ([on_main] if on_main else []):
        spans = [(s.first_line, s.last_line + 1) for s in sites if excerpts and s.file == each.file]
        shown = range(each.first_line, each.first_line + len(each.lines))
        marked = [line for line in shown if any(line in range(*span) for span in spans)]
        lines = list(map(printable, each.lines))
        found.append(SourceView(each.file, each.commit, each.first_line, lines, marked))
    return found


def log_of(sighting: ObservedFailure | None) -> LogView | None:
    if sighting is None:
        return None
    failure = sighting.failure
    error = ": ".join(filter(None, (failure.exception, failure.message)))
    lines = lines_of(failure.excerpt or error)
    opening = (failure.message or failure.exception or "").strip().partition("\n")[0][:60]
    marked = [number for number, line in enumerate(lines, 1) if opening and opening in line]
    return LogView(lines, marked[-1:]) if lines else None


def _hunk(header: re.Match[str], lines: Iterator[str]) -> Iterator[DiffLineView]:
    """By its counts, since a removed `-- x` looks like a file's header."""
    old, new = int(header[1]), int(header[3])
    old_end, new_end = old + int(header[2] or 1), new + int(header[4] or 1)
    while (old < old_end or new < new_end) and (line := next(lines, None)) is not None:
        sign, text = line[:1], line[1:]
        if sign == "+":
            yield DiffLineView("added", text, None, new)
        elif sign == "-":
            yield DiffLineView("removed", text, old)
        else:
            yield (
                DiffLineView("note", line) if sign == "\\" else DiffLineView("kept", text, old, new)
            )
        old, new = old + (sign not in ("+", "\\")), new + (sign not in ("-", "\\"))


def diff_of(patch: str) -> list[FileDiffView]:
    files: list[FileDiffView] = []
    lines = (printable(line.rstrip("\r")) for line in patch.split("\n"))
    for line in lines:
        if named := _NAMES.match(line):
            files.append(FileDiffView(named[1], []))
        elif files and (header := _HUNK.match(line)):
            files[-1].lines.extend([DiffLineView("note", line), *_hunk(header, lines)])
        elif files and line.startswith((*_NOTES, "\\")):
            files[-1].lines.append(DiffLineView("note", line))
    return files


def _check(check: Check, run_ids: Mapping[str, int]) -> CheckView:
    result = "passed" if check.passed else "waived" if check.waived_by else "not-checked"
    runs = sorted({run_ids[key] for key in check.runs if key in run_ids})
    detail = ticked(check.detail)
    result = "refused" if check.refuses and check.passed is False else result
    return CheckView(check.name, result, detail, check.waived_by, runs)


def patch_of(
    attempt: PatchAttempt, current: PatchAttempt | None, run_ids: Mapping[str, int]
) -> PatchView:
    judgement = attempt.judgement
    checks = [_check(check, run_ids) for check in judgement.checks] if judgement else []
    refused = any(check.result == "refused" for check in checks)
    state = "refused" if refused else "not-proved" if judgement else "waiting"
    if attempt.accepted:
        state = "superseded" if attempt is not current else "skip" if attempt.is_skip else "proved"
    if state == "proved" and judgement and judgement.only_passes_tests:
        state = "passes-tests"
    return PatchView(
        attempt.id,
        attempt.title,
        attempt.author,
        state,
        attempt.patch,
        diff_of(attempt.patch),
        checks,
        list(map(ticked, judgement.remarks)) if judgement else [],
        attempt.note,
    )
