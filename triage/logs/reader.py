"""Read a CI log, a test report, or a traceback pasted into an issue."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from triage.errors import InputError
from triage.logs.attempts import Process
from triage.logs.ledger import MOST_FAILURES
from triage.logs.machine import Machine
from triage.logs.model import Failure
from triage.logs.report import LogReport, report_of
from triage.logs.streams import Document, documents, line_blocks
from triage.logs.text_log import read_blocks

__all__ = ["LogReport", "read_log", "read_text"]

_JUNIT = re.compile(rb"\s*+(?:<[?!][^>]*+>\s*+)*+<(?:testsuites?|!DOCTYPE)\b|\s*+<\?xml")
_OPENING = re.compile(
    r"(?m)^([ \t>]*+)(?:Traceback \(most|_{3,} |={3,}|FAIL|ERROR|Fatal Python|E   |\S+\.py::)"
)


def read_log(path: Path) -> LogReport:
    """A plain, gzipped or zipped log or JUnit report, in any usual encoding."""
    reports: list[LogReport] = []
    junit, kept = None, 0
    for document in documents(path):
        if _JUNIT.match(document.head):
            from triage.logs.junit import Reports

            junit = junit or Reports()
            junit.read(_valid_utf8(document), document.member or str(path), document.member)
        elif kept < MOST_FAILURES:
            reports.append(read_blocks(line_blocks(document.chunks), document.member))
            kept += len(reports[-1].failures)
        else:
            raise InputError(f"{path} shows over {MOST_FAILURES} failures; pass one job's log")
    if junit:
        junit.close()
        reports.append(report_of(junit.ledger, Machine(), Process()))
    if not reports:
        raise InputError(f"{path} holds no log or test report; give an archive of a job's logs")
    return _merged(reports)


def read_text(text: str) -> LogReport:
    """Text from an issue, which may be indented or quoted as a whole."""
    text = text.replace("\r\n", "\n").replace("\xa0", " ").removeprefix("\ufeff")
    if (opening := _OPENING.search(text)) and (margin := opening[1]):
        lines = text.split("\n")
        text = "\n".join(
            "" if line == margin.rstrip() else line.removeprefix(margin) for line in lines
        )
    return read_blocks(line_blocks([text.encode(errors="replace")]), pasted=True)


def _valid_utf8(document: Document) -> Iterator[bytes]:
    texts = codecs.iterdecode(document.chunks, "utf-8", errors="replace")
    return (text.encode() for text in texts)


def _merged(reports: list[LogReport]) -> LogReport:
    """An archive may show one failure in several files: the job's log, a step's, a report."""
    if len(reports) == 1:
        return reports[0]
    failures: dict[object, Failure] = {}
    for report in reports:
        for failure in report.failures:
            key = failure.test or (failure.subject, failure.signature)
            if key not in failures or (failure.frames and not failures[key].frames):
                failures[key] = failure
    orders = dict(entry for report in reversed(reports) for entry in report.orders.items())
    main = max(reports, key=lambda report: (bool(report.failures), bool(report.environment.runner)))
    left_out = sum(report.left_out for report in reports)
    is_green = all(report.is_green for report in reports)
    return replace(
        main, is_green=is_green, failures=tuple(failures.values()), left_out=left_out, orders=orders
    )
