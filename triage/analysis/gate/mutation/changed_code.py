"""Whether a patch changes what a test is, or only what it tests."""

import ast
import copy
import re

from triage.analysis.gate.applied_patch import AppliedPatch
from triage.analysis.gate.coverage import Coverage, touches
from triage.base.file_roles import is_data, is_prose, is_python
from triage.ingest.source.source_file import functions_in, parse_tree
from triage.ingest.source.syntax import (
    Function,
    header_text,
    named_scopes,
    own_nodes,
    own_statements,
)

_DISABLES = re.compile(r"skip|xfail|expectedFailure", re.IGNORECASE)
# A name in the product that suggests that tests rely on it for their verdict.
_JUDGES = re.compile(
    r"assert|check|close|equal|same|match|compar|verif|tol|margin|threshold|expect"
    r"|limit|baseline|budget|allowed",
    re.IGNORECASE,
)


def _essence(function: Function | None) -> str | None:
    if function is None:
        return None
    twin = copy.copy(function)
    twin.decorator_list = [
        d for d in function.decorator_list if not _DISABLES.search(ast.unparse(d))
    ]
    return ast.dump(twin)


def changed_functions(change: AppliedPatch, file: str) -> list[str]:
    old, new = (functions_in(side.read(file)) for side in (change.main, change.patched))
    return [name for name in old | new if _essence(old.get(name)) != _essence(new.get(name))]


def _loose_statements(source: str | None) -> set[str]:
    """What stands outside all functions."""
    tree = parse_tree(source)
    classes = [node for _, node in named_scopes(tree) if isinstance(node, ast.ClassDef)]
    loose = set()
    for node in (node for scope in (tree, *classes) for node in own_nodes(scope)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            origin = getattr(node, "module", "")
            loose |= {f"import {origin} {ast.unparse(alias)}" for alias in node.names}
        elif isinstance(node, ast.ClassDef):
            loose.add(" ".join(map(ast.unparse, [*node.decorator_list, *node.bases])))
        elif isinstance(node, ast.stmt) and not isinstance(node, Function):
            loose.add(header_text(node))
    return loose


def changed_statements(change: AppliedPatch, file: str) -> set[str]:
    """Those outside functions, bar imports that only come or only go."""
    old, new = (_loose_statements(side.read(file)) for side in (change.main, change.patched))
    imports = {text for text in old ^ new if text.startswith("import ")}
    bound = [text.rpartition(" ")[2] for text in imports]
    return (old ^ new) - {text for text in imports if bound.count(text.rpartition(" ")[2]) == 1}


def tested_files(change: AppliedPatch) -> list[str]:
    """The changed files of the product, bar any whose change may be to a test's verdict."""

    def judges(file: str) -> bool:
        settings = (text.partition("=")[0] for text in changed_statements(change, file))
        return any(map(_JUDGES.search, [*changed_functions(change, file), *settings]))

    code = [file for file in change.files if change.is_product(file) and not is_data(file)]
    return [file for file in code if not (is_python(file) and judges(file))]


def alters_test(change: AppliedPatch, coverage: Coverage) -> bool:
    """Whether anything that the traced test runs or may read was changed, its subject aside."""
    tested = tested_files(change)
    for file in change.files:
        if file in tested or is_prose(file):
            continue
        if not is_python(file) or not coverage.ran or change.patched.read(file) is None:
            return True
        if file not in coverage.ran and file not in coverage.imported:
            continue
        if changed_statements(change, file):
            return True
        new = functions_in(change.patched.read(file))
        for name in changed_functions(change, file):
            span = (new[name].body[0].lineno, new[name].end_lineno or 0) if name in new else None
            if not span or any(touches(c, file, *span) for c in (coverage.ran, coverage.imported)):
                return True
    return False


def only_adds(old: Function, new: Function) -> bool:
    kept = {header_text(node) for node in own_statements(new)}
    return all(header_text(node) in kept for node in own_statements(old))
