"""Find what a patch changes in the product: files, functions and constants."""

import ast
from collections import Counter
from collections.abc import Iterable

from triage.analysis.diagnosis.cause import Cause
from triage.analysis.gate.applied_patch import AppliedPatch
from triage.base.file_roles import is_python
from triage.base.git import Snapshot
from triage.ingest.source.source_file import functions_in, parse_tree
from triage.ingest.source.syntax import constants_in, is_docstring, walk

_COLLECTIONS = (ast.Dict, ast.Set, ast.List, ast.Tuple)


def without_docstrings(source: str | None) -> ast.Module:
    """Return a new syntax tree without docstrings, which the caller may alter."""
    tree = ast.parse(ast.unparse(parse_tree(source)))
    for node in ast.walk(tree):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [each for each in body if not is_docstring(each)] or [ast.Pass()]
    return tree


def same_code(file: str, one: Snapshot, other: Snapshot) -> bool:
    """Return whether two versions of a file differ at most in layout, comments and docstrings."""
    texts = {one.read(file), other.read(file)}
    if len(texts) > 1 and is_python(file):
        texts = {ast.dump(without_docstrings(text)) for text in texts}
    return len(texts) == 1


def product_files(change: AppliedPatch, cause: Cause | None) -> list[str]:
    """Return the product files whose code the patch changes, bar a refreshed expected value."""
    others = set(change.case.plain.test_files)
    if cause:
        others.update(cause.failing.arm.conditions.test_files)
        others.update(edit.file for edit in (cause.refresh.edits if cause.refresh else ()))
    files = [file for file in change.files if change.is_product(file) and file not in others]
    return [file for file in files if not same_code(file, change.main, change.patched)]


def patched_functions(change: AppliedPatch, file: str) -> list[str]:
    """Return the functions of a file that the patch alters or adds."""
    if not is_python(file):
        return []
    trees = map(without_docstrings, change.sources(file))
    old, new = (functions_in(ast.unparse(tree)) for tree in trees)
    return [name for name in new if name not in old or ast.dump(old[name]) != ast.dump(new[name])]


def moduli(trees: Iterable[ast.AST]) -> list[object]:
    """Return the constants on the right of a `%`."""
    nodes = (node for node in walk(*trees) if isinstance(node, ast.BinOp))
    return constants_in(*(node.right for node in nodes if isinstance(node.op, ast.Mod)))


def adds_constants(file: str, earlier: Snapshot, patched: Snapshot) -> bool:
    """Return whether a file gains constants, bar 0, 1, 2 and entries of an existing table."""
    old, new = (without_docstrings(side.read(file)) for side in (earlier, patched))
    tables = [set(constants_in(n)) for n in ast.walk(old) if isinstance(n, _COLLECTIONS)]
    before, after = Counter(constants_in(old)), Counter(constants_in(new))
    for node in ast.walk(new):
        entries = set(constants_in(node)) if isinstance(node, _COLLECTIONS) else set()
        for table in (table for table in tables if len(table) > 1 and table < entries):
            after.subtract(entries - table)
    return sum(after[v] - before[v] for v in {*before, *after} - {0, 1, 2, None, ""}) > 0
