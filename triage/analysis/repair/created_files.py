"""Remove the files and folders that a test creates, and write back those that it changes."""

import ast
import posixpath
from collections.abc import Iterator

from triage.analysis.repair.candidate import Preference
from triage.analysis.repair.restoration import Restoration
from triage.ingest.source.source_file import CannotEdit
from triage.ingest.source.syntax import assigned, last_name, own_nodes, string

_BUILDS_A_PATH = {"join", "Path", "joinpath", "abspath", "realpath", "str", "expanduser"}


def remove(task: Restoration) -> float:
    """Remove what the test added. A file that it does not name itself may be somebody's own."""
    idiom, leak = task.idiom, task.leak
    root, _, path = leak.name.partition("/")
    may_be_there = root in ("home", "root") or (root == "checkout" and _is_tracked(task, path))
    if leak.how != "added" or may_be_there:
        raise CannotEdit("the file may be somebody's own")
    if root == "root" and leak.kind == "folder":
        raise CannotEdit("on another machine, the folder may hold other files")
    code = next(_spellings(task), None)
    if code is None and (root != "checkout" or leak.kind == "folder"):
        raise CannotEdit("the test does not name the path")
    spelled, code = code is not None, code or _from_the_file(task, path)
    # Around several tests, it is there after some of them only.
    is_certain = task.statement is not None and task.statement in idiom.function.body
    if leak.kind == "folder":
        options = [] if is_certain else ["ignore_errors=True"]
        idiom.call_later(idiom.name("shutil", "rmtree"), code, *options)
    elif is_certain:
        idiom.call_later(idiom.name("os", "remove"), code)
    else:
        exists, removal = idiom.name("os", "path.exists"), idiom.name("os", "remove")
        code = idiom.alias("path", code) if "(" in code else code
        idiom.afterwards(f"if {exists}({code}):", f"\t{removal}({code})")
    return Preference.USUAL if spelled else Preference.INDIRECT


def write_back(task: Restoration) -> float:
    """Save the contents of a tracked file that the test changes or deletes, and restore them."""
    idiom = task.idiom
    root, _, path = task.leak.name.partition("/")
    if root != "checkout" or path not in idiom.edit.snapshot.paths:
        raise CannotEdit("the file may not be there to save")
    code = next(_spellings(task), None) or _from_the_file(task, path)
    file = idiom.alias("path", f"{idiom.name('pathlib', 'Path')}({code})")
    if idiom.writes_statements:
        idiom.call_later(f"{file}.write_bytes", idiom.assigned("contents", f"{file}.read_bytes()"))
    else:
        idiom.defer(f"{file}.write_bytes", f"{file}.read_bytes()")
    return Preference.INDIRECT


def _is_tracked(task: Restoration, path: str) -> bool:
    snapshot = task.idiom.edit.snapshot
    return path in snapshot.paths or path in snapshot.folders


def _spellings(task: Restoration) -> Iterator[str]:
    """Yield the code by which the test or its file names the path: variables first."""
    source, function = task.idiom.edit.source, task.idiom.function
    leaf = task.leak.name.rpartition("/")[2]
    own = [] if task.idiom.is_new else list(own_nodes(function))
    shared = [*own_nodes(source.tree), *(ast.walk(task.idiom.owner) if task.idiom.owner else ())]
    local = set(own)
    for node in dict.fromkeys([*own, *shared]):
        for target, value in assigned(node):
            is_visible = node in local or node in source.tree.body or "." in ast.unparse(target)
            if is_visible and _ends_in(value, leaf) and task.idiom.can_use(source.code(target)):
                yield source.code(target)
    for node in ast.walk(function) if own else ():
        if isinstance(node, ast.expr) and _ends_in(node, leaf):
            is_whole = not _ends_in(source.parents[node], leaf)
            if is_whole and "\n" not in source.code(node) and task.idiom.can_use(source.code(node)):
                yield source.code(node)


def _ends_in(node: ast.AST, leaf: str) -> bool:
    """Whether the node builds a path whose last part is `leaf`."""
    if isinstance(node, ast.BinOp):
        return _ends_in(node.right, leaf)
    if isinstance(node, ast.Call):
        return last_name(node) in _BUILDS_A_PATH and any(_ends_in(n, leaf) for n in node.args[-1:])
    if isinstance(node, ast.JoinedStr):
        return any(_ends_in(part, leaf) for part in node.values[-1:])
    return (string(node) or "").rstrip("/").rpartition("/")[2] == leaf


def _from_the_file(task: Restoration, path: str) -> str:
    """Return code for a path of the checkout: beside the test's file, or from the root."""
    idiom = task.idiom
    folder = posixpath.dirname(idiom.edit.source.path)
    if not folder or not path.startswith(f"{folder}/"):
        return idiom.string(path)
    here = f"{idiom.name('os', 'path.dirname')}(__file__)"
    return f"{idiom.name('os', 'path.join')}({here}, {idiom.string(path[len(folder) + 1 :])})"
