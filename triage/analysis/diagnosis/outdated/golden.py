"""Update golden files: text or JSON that a test reads only to compare its output with."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from triage.analysis.diagnosis.findings import TextEdit
from triage.analysis.diagnosis.outdated import json_text
from triage.analysis.diagnosis.outdated.literals import is_literal
from triage.analysis.diagnosis.outdated.mismatch import Mismatch, ValueUpdate
from triage.analysis.diagnosis.values import (
    StackStep,
    condition_of,
    is_approximate,
    latest_value,
    sides_of,
)
from triage.ingest.source.syntax import last_name

_NAMED_AS_EXPECTED = re.compile(r"golden|expect|snap|baseline|reference|approved", re.IGNORECASE)
_NAMED_AS_INPUT = re.compile(r"input|source|original|\bsrc\b", re.IGNORECASE)


def golden_update(mismatch: Mismatch) -> ValueUpdate | None:
    """Return the update of the one golden file that holds the expected value, if any."""
    found = [
        ValueUpdate("golden-file", f"The golden file {file}", old, new, edits)
        for old, new, files in _readings(mismatch)
        for file in files
        if (edits := _edits(file, mismatch.snapshot.read(file) or "", old, new))
    ]
    if len(found) > 1:
        found = [one for one in found if _NAMED_AS_EXPECTED.search(one.edits[0].file)]
    return found[0] if len(found) == 1 else None


def _readings(mismatch: Mismatch) -> Iterator[tuple[Any, Any, list[str]]]:
    """Yield each way to take the sides as expected and output, with the files in question."""
    files = mismatch.read_by_tests
    if values := mismatch.values("file expected", "file actual"):
        yield values[0], values[1], files
        return
    values = mismatch.values("side 0", "side 1")
    condition = condition_of(mismatch.steps[-1]) if values else None
    if condition is None or is_approximate(condition):
        return
    step, sides = mismatch.steps[-1], sides_of(condition)
    for index in (0, 1):
        expected, output = _expanded(step, sides[index]), _expanded(step, sides[1 - index])
        # In a round trip the file is the input too, and a change to it would hide a bug.
        if any(is_literal(node) for node in output[:2]) or _feeds(expected, output):
            continue
        spelled = " ".join(map(ast.unparse, expected))
        yield (
            values[index],
            values[1 - index],
            [f for f in files if _is_golden(f, spelled, values[index])],
        )


def _is_golden(file: str, spelled: str, value: Any) -> bool:
    if _NAMED_AS_EXPECTED.search(f"{file} {spelled}"):
        return True
    # Without such a name, a lone number could be in any file by chance.
    return isinstance(value, str | bytes | list | dict) and not _NAMED_AS_INPUT.search(file)


def _expanded(step: StackStep, node: ast.expr) -> list[ast.expr]:
    """Return the expression, then the values of the local variables that go into it."""
    found = [node]
    for expression in found:
        names = (inner for inner in ast.walk(expression) if isinstance(inner, ast.Name))
        values = (latest_value(step.function, name) for name in names)
        found += [value for value in values if value and value not in found]
    return found


def _feeds(expected: list[ast.expr], output: list[ast.expr]) -> bool:
    """Whether the expected value itself is among what the output is made from."""
    chain = expected[: 1 + isinstance(expected[0], ast.Name)]
    texts = {ast.unparse(node) for node in chain}
    return any(
        ast.unparse(node) in texts
        for expression in output
        for node in ast.walk(expression)
        if isinstance(node, ast.expr) and last_name(node) != "self"
    )


def _edits(file: str, text: str, old: Any, new: Any) -> tuple[TextEdit, ...]:
    if (rewritten := _as_text(text, old, new)) is not None:
        return (TextEdit(file, 0, len(text), rewritten),)
    root = json_text.parse(text)
    nodes = (
        [n for n in root.walk() if n.value == old and type(n.value) is type(old)] if root else []
    )
    with suppress(TypeError):
        return tuple(json_text.edits_for(file, text, nodes[0], new)) if len(nodes) == 1 else ()
    return ()


def _as_text(text: str, old: Any, new: Any) -> str | None:
    """Return the file's new text, if `old` is its text but for line ends and outer space."""
    before, after = _joined(old), _joined(new)
    if before is None or after is None or "\0" in text:
        return None
    mark = "\ufeff" if text.startswith("\ufeff") and not before.startswith("\ufeff") else ""
    converted = "\r\n" in text and "\r" not in before
    plain = text.removeprefix(mark).replace("\r\n", "\n") if converted else text.removeprefix(mark)
    head, found, tail = plain.partition(before) if before else ("", "", plain)
    if found != before or (head + tail).strip():
        return None
    whole = mark + head + after + tail
    return whole.replace("\n", "\r\n") if converted else whole


def _joined(value: Any) -> str | None:
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    if isinstance(value, list) and all(isinstance(line, str) for line in value):
        return ("" if any(line.endswith("\n") for line in value) else "\n").join(value)
    return value if isinstance(value, str) else None
