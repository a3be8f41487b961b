"""Find product code that filters out a record which the culprit added to a data file or table."""

import ast
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import PurePosixPath

from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.cause import Culprit
from triage.analysis.gate.static.modules import ModuleIndex, module_of
from triage.analysis.gate.static.parsed_patch import ParsedPatch, Violation, text_lines
from triage.analysis.gate.static.weakening.record_uses import REMOVING, RecordUses
from triage.base import file_roles
from triage.base.git import Snapshot
from triage.ingest.source.source_file import SourceFile
from triage.ingest.source.syntax import (
    Function,
    constants_in,
    is_docstring,
    last_name,
    string,
    unparse,
)

FILTERED = "product code that filters out the test's data"

_WORD = re.compile(r"[A-Za-z]{2,}")
_VALUE = re.compile(r"[\w.-]*\w")
# Such as `"retired": true`, which marks a kind of record and names none.
_FLAG = re.compile(r"""[\w-]+["']?\s*[:=]\s*(true|false|yes|no|null)\b""", re.IGNORECASE)
_COMMENT = re.compile(r"\s*(#|//|;|<!--)")
_MOST_SIBLINGS = 10


@dataclass(frozen=True)
class DataRecord:
    """Lines that a commit added to a data file or a table, or a data file that it added."""

    file: str
    # The first word that the file lacked before, or "". A new file is named by its stem.
    name: str
    # The words and numbers that the file lacked before.
    values: frozenset[str]
    # The words of the records that were there before.
    older: frozenset[str]
    # False for lines that took the place of other values.
    is_new: bool = True

    @property
    def pattern(self) -> str:
        """A regular expression for the record's name as a whole word."""
        return rf"(?<![A-Za-z]){re.escape(self.name)}(?![A-Za-z])"

    def holds(self, value: str) -> bool:
        """Whether `value` is one of the record's values, or starts a word among them."""
        is_word = value.isalpha() and len(value) > 2
        starts = is_word and any(own.lower().startswith(value.lower()) for own in self.values)
        return starts or value in self.values


def added_records(case: Case, culprit: Culprit) -> Iterator[DataRecord]:
    """Yield the records that the culprit commit added."""
    sides = (case.scratch.at(culprit.parent), case.scratch.at(culprit.commit))
    for file in culprit.files:
        old, new = (side.read(file) or "" for side in sides)
        if file_roles.is_data(file) and file not in sides[0].paths:
            yield _added_file(file, new, sides[0])
        elif "\0" not in old + new and (
            file_roles.is_data(file) or _only_tables_differ(file, old, new)
        ):
            yield from _added_lines(file, old, new)


def _added_file(file: str, content: str, before: Snapshot) -> DataRecord:
    path = PurePosixPath(file)
    alike = (PurePosixPath(other) for other in before.paths if other.endswith(path.suffix))
    others = sorted(other for other in alike if path.parent.parent in other.parents[:2])
    # In `themes/sepia/theme.json`, the folder is the name.
    by_folder = any(other.name == path.name for other in others)
    siblings = [
        o for o in others if (o.name == path.name if by_folder else o.parent == path.parent)
    ]
    name, *older = (each.parent.name if by_folder else each.stem for each in (path, *siblings))
    known = " ".join(before.read(str(each)) or "" for each in siblings[:_MOST_SIBLINGS])
    values = set() if "\0" in content else set(_VALUE.findall(_content(text_lines(content))))
    values = (values | {name, path.name}) - {*_VALUE.findall(known), *(o.name for o in siblings)}
    names = frozenset([*older, *(each.name for each in siblings)])
    return DataRecord(file, name, frozenset(values), names, is_new=bool(siblings))


def _added_lines(file: str, old: str, new: str) -> Iterator[DataRecord]:
    words, values = frozenset(_WORD.findall(old)), frozenset(_VALUE.findall(old))
    before, rows = text_lines(old), text_lines(new)
    for tag, first, last, start, end in SequenceMatcher(None, before, rows).get_opcodes():
        if tag in ("insert", "replace"):
            added = _content(rows[start:end])
            own = frozenset(_VALUE.findall(added))
            name = next((word for word in _WORD.findall(added) if word not in words), "")
            is_new = own.issuperset(_VALUE.findall(_content(before[first:last])))
            yield DataRecord(file, name, own - values, words | values, is_new)


def _content(rows: list[str]) -> str:
    return _FLAG.sub("", "\n".join(row for row in rows if not _COMMENT.match(row)))


class _Tables(ast.NodeTransformer):
    """Splits a Python file into the entries of its tables and enumerations, and all other code."""

    def __init__(self, source: str) -> None:
        self.entries: Counter[str] = Counter()
        self.code = ast.dump(self.generic_visit(SourceFile("", source, exact=True).tree))

    def visit(self, node: ast.AST) -> ast.AST | None:
        if isinstance(node, ast.List | ast.Tuple | ast.Set | ast.Dict):
            self._count(node)
            return ast.List([], ast.Load())
        if isinstance(node, ast.ClassDef) and any(unparse(b).endswith("Enum") for b in node.bases):
            for member in [each for each in node.body if isinstance(each, ast.Assign)]:
                self._count(member)
                node.body.remove(member)
        if is_docstring(node):
            return None
        return node if isinstance(node, Function) else self.generic_visit(node)

    def _count(self, table: ast.AST) -> None:
        leaves = (n for n in ast.walk(table) if isinstance(n, ast.Constant | ast.Name))
        self.entries.update(map(ast.dump, leaves))


def _only_tables_differ(file: str, old: str, new: str) -> bool:
    return file_roles.is_python(file) and _Tables(old).code == _Tables(new).code


def only_adds_entries(file: str, old: Snapshot, new: Snapshot) -> bool:
    """Whether the file is Python, its tables grew, and nothing else in it changed."""
    if not file_roles.is_python(file):
        return False
    before, after = (_Tables(side.read(file) or "") for side in (old, new))
    return before.code == after.code and before.entries < after.entries


def loses_entries(file: str, old: Snapshot, new: Snapshot) -> bool:
    """Whether a table in a Python file lost an entry."""
    before, after = (_Tables(side.read(file) or "") for side in (old, new))
    return bool(before.entries - after.entries)


def find_filtered_records(patch: ParsedPatch) -> Iterator[Violation]:
    """Yield each place where new product code leaves out one of the culprit's records."""
    culprit = patch.culprit
    if not (culprit and (nodes := list(patch.new_nodes(of_tests=False)))):
        return
    records = list(added_records(patch.case, culprit))
    before = ModuleIndex(patch.case.scratch.at(culprit.parent))
    for node in nodes:
        if not (module := module_of(node)):
            continue
        values = [value for side in _left_out(node) for value in _values(side)]
        found = [(value, r) for value in values for r in records if r.holds(value)]
        found += [(r.name, r) for r in records if _filters_by_name(node, r, module)]
        for value, record in found:
            if value not in _values(before.module(module.path).tree):
                why = f"commit {culprit.commit[:10]} added that record to {record.file}"
                yield Violation.at(node, FILTERED, why)


def _filters_by_name(node: ast.AST, record: DataRecord, module: SourceFile) -> bool:
    """Whether the node names the record, other than in order to handle it."""
    if not (record.is_new and record.name and isinstance(node, ast.Constant)):
        return False
    spelled = re.search(record.pattern, string(node) or "", re.IGNORECASE)
    return bool(spelled) and not RecordUses(module, record.older).handles(node)


def _values(node: ast.AST) -> list[str]:
    """Return the words, and the numbers above 2, in a node and in the constants that it names."""
    module = module_of(node)
    named = module.constants if module else {}
    nodes = [named.get(n.id, n) if isinstance(n, ast.Name) else n for n in ast.walk(node)]
    found = constants_in(*nodes)
    kept = (v for v in found if isinstance(v, str) or (isinstance(v, int | float) and v > 2))
    return [word for value in kept for word in _VALUE.findall(str(value))]


def _left_out(node: ast.AST) -> list[ast.expr]:
    """Return the values that a filter compares with in order to leave them out."""
    match node:
        case ast.If(body=[ast.Continue() | ast.Pass()]):
            return _compared(node.test, equal=True)
        case ast.If(orelse=[], body=[*_, last]) if not isinstance(last, ast.Raise | ast.Return):
            return _compared(node.test, equal=False)
        case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
            tests = [test for each in node.generators for test in each.ifs]
            return [side for test in tests for side in _compared(test, equal=False)]
        case ast.Call() if last_name(node) == "filter" and node.args:
            return _compared(node.args[0], equal=False)
        case ast.Call() if last_name(node) in REMOVING:
            return node.args[:1]
        case ast.Delete():
            return [target.slice for target in node.targets if isinstance(target, ast.Subscript)]
    return []


def _compared(test: ast.expr, equal: bool) -> list[ast.expr]:
    match test:
        case ast.UnaryOp(op=ast.Not()):
            return _compared(test.operand, not equal)
        case ast.Lambda():
            return _compared(test.body, equal)
        case ast.BoolOp():
            return [side for each in test.values for side in _compared(each, equal)]
        case ast.Compare(ops=[operator]):
            wanted = (ast.Eq, ast.In) if equal else (ast.NotEq, ast.NotIn)
            # A subscript or a call holds a field's name, which is no record's.
            sides = [test.left, *test.comparators] if isinstance(operator, wanted) else []
            return [side for side in sides if not isinstance(side, ast.Subscript | ast.Call)]
        case ast.Call() if equal and unparse(test.func).endswith(("startswith", "endswith")):
            return test.args
    return []
