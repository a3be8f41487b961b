"""Give a test its own file, folder or SQLite database, in place of one that another uses too."""

import ast
import re
from collections.abc import Iterator
from functools import partial
from posixpath import splitext

from triage.analysis.repair.candidate import Preference
from triage.analysis.repair.editing.cleanup_idiom import TempFolder
from triage.analysis.repair.editing.draft import CandidateWriter, PatchDraft
from triage.analysis.repair.editing.edit import FileEdit
from triage.analysis.repair.editing.function_roles import role_of
from triage.analysis.repair.editing.idioms import CleanupIdiom, nth_idiom
from triage.analysis.repair.editing.literals import interpolated, literals_in
from triage.ingest.logs.model import Frame
from triage.ingest.source.source_file import CannotEdit
from triage.ingest.source.syntax import assigned, last_name, parameters, string, walk

# Calls that only build a path from its parts.
_JOINING = ("join", "Path", "abspath", "realpath", "expanduser")


def changes(place: str, use: Frame) -> Iterator[CandidateWriter]:
    """Yield edits for a place such as `checkout/a.txt`, which `use` is the first to touch."""
    leaf = place.rpartition("/")[2]
    yield partial(_move_path, leaf, use)
    if place.startswith("checkout/"):
        yield partial(_change_folder, leaf, use)
    yield partial(_name_by_process, leaf, use)


def _as_last_part(leaf: str) -> re.Pattern[str]:
    return re.compile(rf"""(?<=["'/]){re.escape(leaf)}(?=["'/])""")


def _folder(idiom: CleanupIdiom) -> TempFolder:
    has_one = "tmp_path" in parameters(idiom.function)
    return TempFolder("tmp_path", is_path=True) if has_one else idiom.temporary_folder()


def _whole_path(edit: FileEdit, node: ast.expr) -> ast.expr:
    """Return the expression that joins folders to a file's name, or else the name itself."""
    while True:
        match edit.source.parents[node]:
            case ast.BinOp(op=ast.Div(), right=last) as parent if last is node:
                node = parent
            case ast.Call(args=[*_, last]) as call if last is node and last_name(call) in _JOINING:
                node = call
            case _:
                return node


def _spellings(edit: FileEdit, leaf: str, scope: ast.AST) -> list[ast.expr]:
    """Return the expressions in a scope that give the path, or an SQLite address with it."""
    named = re.compile(rf"(sqlite[+\w]*:///)?([\w.~/-]*/)?{re.escape(leaf)}/?")
    literals = (node for node in literals_in(scope) if named.fullmatch(string(node) or ""))
    return [_whole_path(edit, node) for node in literals]


def _is_path_object(node: ast.expr) -> bool:
    return isinstance(node, ast.BinOp) or last_name(node) == "Path"


def _move_path(leaf: str, use: Frame, draft: PatchDraft) -> tuple[str, str]:
    """Put the path in a temporary folder wherever the function, or its class, spells it out."""
    edit = draft.edit(use.file)
    function = edit.source.function_at(use.line)
    owner = edit.source.class_of(function)
    is_set_up = role_of(edit.source, function) == "set-up"
    nodes = _spellings(edit, leaf, owner if owner and is_set_up else function)
    own = set(walk(*function.body))
    if not any(node in own for node in nodes):
        raise CannotEdit("the function does not spell the path out")
    idiom = nth_idiom(0, edit, function)
    folder = _folder(idiom)
    as_path = all(map(_is_path_object, nodes))
    code = folder.spelled(idiom, as_path, leaf)
    schemes = [re.match(r"(sqlite[+\w]*:///)?", string(node) or "") for node in nodes]
    prefixes = [scheme[0] if scheme else "" for scheme in schemes]
    if len(nodes) > 1 or any(prefixes):
        code = idiom.assigned("path", code) if own.issuperset(nodes) else _attribute(idiom, code)
    for node, prefix in zip(nodes, prefixes, strict=True):
        if prefix:
            edit.replace(node, "f" + idiom.string(f"{prefix}{{{code}}}"))
        elif _is_path_object(node) and not as_path:
            edit.replace(node, f"{idiom.name('pathlib', 'Path')}({code})")
        else:
            edit.replace(node, code)
    idiom.finish()
    draft.preference = Preference.AT_THE_CAUSE
    return (
        f"Use a temporary folder in {function.name}",
        f"`{function.name}` keeps `{leaf}` in a temporary folder of its own.",
    )


def _attribute(idiom: CleanupIdiom, value: str) -> str:
    """Assign the path to an attribute, through which a class's other methods reach it."""
    owner = idiom.edit.source.class_of(idiom.function)
    targets = (target for node in walk(*filter(None, [owner])) for target, _ in assigned(node))
    if parameters(idiom.function)[:1] != ["self"] or "path" in map(last_name, targets):
        raise CannotEdit("there is no free attribute for the path")
    idiom.lines.append(f"self.path = {value}")
    return "self.path"


def _change_folder(leaf: str, use: Frame, draft: PatchDraft) -> tuple[str, str]:
    edit = draft.edit(use.file)
    function = edit.source.function_at(use.line)
    idiom = nth_idiom(0, edit, function)
    idiom.change_folder(_folder(idiom).code)
    idiom.finish()
    return (
        f"Use a temporary working folder in {function.name}",
        f"`{function.name}` works in a temporary folder, so that its `{leaf}` is its own.",
    )


def _name_by_process(leaf: str, use: Frame, draft: PatchDraft) -> tuple[str, str]:
    """Add the process's id to the name, as for a constant that is read on import."""
    edit, part = draft.edit(use.file), _as_last_part(leaf)
    stem, extension = splitext(leaf)
    nodes = [node for node in literals_in(edit.source.tree) if part.search(edit.source.code(node))]
    if not nodes:
        raise CannotEdit("the file does not spell the name out")
    fields = f"{stem}-{{{edit.name('os', 'getpid')}()}}{extension}"
    for node in nodes:
        edit.replace(node, interpolated(edit.source, node, part, fields))
    draft.preference = Preference.INDIRECT
    return (
        f"Give each process its own {leaf}",
        f"`{use.file}` adds the process's id to the name of `{leaf}`.",
    )
