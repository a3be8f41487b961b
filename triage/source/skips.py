"""Skips in the source that cite an issue."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass

from triage.git import Snapshot


@dataclass(frozen=True)
class Skip:
    file: str
    line: int
    target: str | None
    text: str


def skips_citing(snapshot: Snapshot, repository: str | None, number: int) -> list[Skip]:
    cites = re.compile(rf"{re.escape(repository or '')}/issues/{number}(?!\d)")
    skips = []
    for file in snapshot.files_with(f"issues/{number}"):
        source = snapshot.read(file) or ""
        for node in ast.walk(ast.parse(source)):
            for decorator in getattr(node, "decorator_list", ()):
                text = ast.get_source_segment(source, decorator) or ""
                if cites.search(text):
                    skips.append(Skip(file, decorator.lineno, getattr(node, "name", None), text))
    return skips


def lift(source: str, skips: Sequence[Skip]) -> str:
    gone = {skip.line + n for skip in skips for n in range(skip.text.count("\n") + 1)}
    return "\n".join(line for n, line in enumerate(source.split("\n"), 1) if n not in gone)
