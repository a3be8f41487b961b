"""Find what a patch removes: names that other code imports, and the work of later commits."""

import ast
from collections.abc import Iterator

from triage.analysis.diagnosis.cause import Culprit
from triage.analysis.gate.applied_patch import AppliedPatch
from triage.analysis.gate.oracle.product_changes import without_docstrings
from triage.analysis.gate.static.modules import ModuleIndex, full_name
from triage.base.file_roles import is_python
from triage.base.git import Snapshot
from triage.ingest.source.source_file import SourceFile
from triage.ingest.source.syntax import Function, assigned, own_nodes, unparse


def broken_import(change: AppliedPatch, files: list[str]) -> str | None:
    """Return a refusal if the patch removes a module's name that the project still uses."""
    roots = change.case.plain.import_paths
    old, new = ModuleIndex(change.main, roots), ModuleIndex(change.patched, roots)
    for file in filter(is_python, files):
        for name in sorted(_bound(old.module(file)) - _bound(new.module(file))):
            for user in change.patched.files_with(name):
                for dotted in filter(None, _used(new.module(user))):
                    was_there = _place(old, dotted, user) == (file, name)
                    if was_there and not _exists(new, dotted, user):
                        return f"It removes `{name}` from {file}, and {user} still uses it."
    return None


def _bound(module: SourceFile) -> set[str]:
    names = {name for n in ast.walk(module.tree) if isinstance(n, ast.Global) for name in n.names}
    for node in own_nodes(module.tree):
        if isinstance(node, Function | ast.ClassDef):
            names.add(node.name)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
    return names


def _used(module: SourceFile) -> Iterator[str]:
    """Yield the dotted names that a module imports or reads from an import, outside any `try`."""
    tries = (n for n in ast.walk(module.tree) if isinstance(n, ast.Try) and n.handlers)
    optional = {inner for n in tries for statement in n.body for inner in ast.walk(statement)}
    for node in (node for node in ast.walk(module.tree) if node not in optional):
        if isinstance(node, ast.alias):
            yield module.imports.get(node.asname or node.name, "")
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load):
            is_imported = unparse(node).partition(".")[0] in module.imports
            yield full_name(node) if is_imported else ""


def _place(tree: ModuleIndex, dotted: str, importer: str) -> tuple[str, str]:
    """Return the file that a dotted name leads to, and the name that is looked up in it."""
    file, rest = [("", ""), *tree.files_of(dotted, importer)][-1]
    return file, rest.partition(".")[0]


def _exists(tree: ModuleIndex, dotted: str, importer: str) -> bool:
    file, name = _place(tree, dotted, importer)
    providers = {name, "*", "__getattr__"}
    return bool(file) and (not name or not providers.isdisjoint(_bound(tree.module(file))))


def undone_work(change: AppliedPatch, culprit: Culprit, files: list[str]) -> list[str]:
    """Return the definitions that later commits changed and the patch reverts or removes."""
    earlier = map(change.case.scratch.at, (culprit.parent, culprit.commit))
    sides, found = (*earlier, change.main, change.patched), []
    for file in files:
        good, bad, main, patched = (_definitions(file, side) for side in sides)
        for name in dict.fromkeys([*main, *bad]):
            now = patched.get(name)
            is_old_version = now in (good.get(name), bad.get(name))
            if is_old_version and main.get(name) not in (bad.get(name), now):
                found.append(f"`{name}` in {file}" if name else file)
    return list(dict.fromkeys(found))


def _definitions(file: str, side: Snapshot) -> dict[str, str]:
    """Return the code of each function and variable, and under "" all the rest but imports."""
    if not is_python(file):
        return {"": side.read(file) or ""}
    found: dict[str, str] = {}
    pending = [("", statement) for statement in without_docstrings(side.read(file)).body]
    for owner, node in pending:
        if isinstance(node, ast.ClassDef):
            pending += [(f"{owner}{node.name}.", statement) for statement in node.body]
        elif not isinstance(node, ast.Import | ast.ImportFrom | ast.Pass):
            targets = (unparse(target) for target, _ in assigned(node))
            name = owner + (node.name if isinstance(node, Function) else next(targets, ""))
            found[name] = found.get(name, "") + ast.dump(node)
    return found
