"""Product code that leaves out a record which the culprit added to a data file."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher

from triage.case import Case
from triage.diagnosis.cause import Culprit
from triage.proof.reading.change import Change, Offence
from triage.proof.reading.modules import Module, Tree, home, split_lines
from triage.proof.reading.syntax import assigned, last_name, text
from triage.source import roles

FILTERED = "product code that filters out the test's data"

_WORD = re.compile(r"[A-Za-z]{2,}")
_VALUE = re.compile(r"[\w.-]*\w")
# Such as `"retired": true`, which marks a kind of record and names none.
_FLAG = re.compile(r"""[\w-]+["']?\s*[:=]\s*(true|false|yes|no|null)\b""", re.IGNORECASE)
_COMMENT = re.compile(r"\s*(#|//|;|<!--)")
_REMOVING = {"pop", "remove", "discard", "difference", "difference_update", "drop"}


@dataclass(frozen=True)
class Record:
    """Lines that a commit added to a data file."""

    file: str
    # The first word that the file lacked before, or "".
    name: str
    # The words and numbers that the file lacked before.
    values: frozenset[str]

    def holds(self, value: str) -> bool:
        """As one of its values, or as the start of a word among them."""
        is_word = value.isalpha() and len(value) > 2
        starts = is_word and any(own.lower().startswith(value.lower()) for own in self.values)
        return starts or value in self.values


def added_records(case: Case, culprit: Culprit) -> Iterator[Record]:
    sides = (case.drafts.at(culprit.parent), case.drafts.at(culprit.commit))
    for file in culprit.files:
        old, new = (side.read(file) or "" for side in sides)
        if "\0" in old + new or not (roles.is_data(file) or _only_tables_differ(file, old, new)):
            continue
        words, values = set(_WORD.findall(old)), set(_VALUE.findall(old))
        rows = split_lines(new)
        for tag, _, _, start, end in SequenceMatcher(None, split_lines(old), rows).get_opcodes():
            if tag in ("insert", "replace"):
                added = "\n".join(row for row in rows[start:end] if not _COMMENT.match(row))
                added = _FLAG.sub("", added)
                name = next((word for word in _WORD.findall(added) if word not in words), "")
                yield Record(file, name, frozenset(_VALUE.findall(added)) - values)


def _only_tables_differ(file: str, old: str, new: str) -> bool:
    """Whether it is a Python file in which only lists, sets or dictionaries of records changed."""

    def code(source: str) -> list[str]:
        body = Module(file, source).root.body
        tables = (ast.List, ast.Tuple, ast.Set, ast.Dict)
        return [text(s) for s in body if not any(isinstance(v, tables) for _, v in assigned(s))]

    return roles.is_python(file) and code(old) == code(new)


def find_filtered_records(change: Change) -> Iterator[Offence]:
    culprit = change.cause and change.cause.culprit
    nodes = list(change.new_nodes(of_tests=False)) if culprit else []
    if not (culprit and nodes):
        return
    records = list(added_records(change.case, culprit))
    before = Tree(change.case.drafts.at(culprit.parent))
    for node in nodes:
        for value in (value for side in _left_out(node) for value in _values(side)):
            record = next((r for r in records if r.holds(value)), None)
            module = home(node)
            if record and module and value not in _values(before.module(module.path).root):
                why = f"commit {culprit.commit[:10]} added that record to {record.file}"
                yield Offence.at(node, FILTERED, why)


def _values(node: ast.AST) -> list[str]:
    """The words and the numbers above 2 that it spells out, or that its constants stand for."""
    module = home(node)
    named = module.constants if module else {}
    nodes = [named.get(n.id, n) if isinstance(n, ast.Name) else n for n in ast.walk(node)]
    found = [c.value for n in nodes for c in ast.walk(n) if isinstance(c, ast.Constant)]
    kept = (v for v in found if isinstance(v, str) or (isinstance(v, int | float) and v > 2))
    return [word for value in kept for word in _VALUE.findall(str(value))]


def _left_out(node: ast.AST) -> list[ast.expr]:
    """What a filter compares with, in order to leave it out."""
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
        case ast.Call() if last_name(node) in _REMOVING:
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
        case ast.Call() if equal and text(test.func).endswith(("startswith", "endswith")):
            return test.args
    return []
