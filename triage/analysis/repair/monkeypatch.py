"""Rewrite the statement that leaks as the call of pytest's monkeypatch that does the same."""

import ast

from triage.analysis.diagnosis.findings import Leak
from triage.analysis.repair.editing.idioms import CleanupIdiom
from triage.ingest.source.imports import resolve_name
from triage.ingest.source.source_file import SourceFile


def rewrite(idiom: CleanupIdiom, leak: Leak, statement: ast.stmt) -> bool:
    """Replace the statement with monkeypatch's call. Returns False if it has no such call."""
    source = idiom.edit.source
    call = _attribute_call(source, leak, statement) or _item_call(source, leak, statement)
    call = call or _process_call(source, leak, statement)
    if call:
        idiom.edit.replace_statement(statement, [idiom.monkeypatch(*call)])
    return bool(call)


def argument(source: SourceFile, value: ast.expr) -> str:
    """Return the value's code, fit to stand among arguments."""
    code = source.code(value)
    bare = isinstance(value, ast.Tuple) and ast.unparse(value).count("(") != code.count("(")
    return f"({code})" if bare else code


def _attribute_call(source: SourceFile, leak: Leak, statement: ast.stmt) -> list[str] | None:
    if leak.kind not in ("attribute", "setting", "config", "descriptor"):
        return None
    name = leak.name.rpartition(".")[2]
    match statement:
        case ast.Assign(targets=[ast.Attribute(value=owner, attr=attr)], value=new) if attr == name:
            call = ["setattr", source.code(owner), source.string(name), argument(source, new)]
            return [*call, "raising=False"] if leak.how == "added" else call
        case ast.Delete(targets=[ast.Attribute(value=owner, attr=attr)]) if attr == name:
            return ["delattr", source.code(owner), source.string(name)]
    return None


def _item_call(source: SourceFile, leak: Leak, statement: ast.stmt) -> list[str] | None:
    if leak.kind not in ("variable", "entry"):
        return None
    match statement:
        case ast.Assign(targets=[ast.Subscript(value=mapping, slice=key)], value=new):
            verb, rest = "set", [argument(source, new)]
        case ast.Delete(targets=[ast.Subscript(value=mapping, slice=key)]):
            verb, rest = "del", []
        case ast.Expr(ast.Call(func=ast.Attribute(value=mapping, attr="pop"), args=[key, *more])):
            verb, rest = "del", ["raising=False"] * len(more)
        case _:
            return None
    if resolve_name(source, mapping) == "os.environ":
        return [f"{verb}env", argument(source, key), *rest]
    return [f"{verb}item", source.code(mapping), argument(source, key), *rest]


def _process_call(source: SourceFile, leak: Leak, statement: ast.stmt) -> list[str] | None:
    match statement:
        case ast.Expr(ast.Call(func=function, args=[*first, path], keywords=[])):
            call = resolve_name(source, function), [getattr(each, "value", None) for each in first]
            if call == ("os.chdir", []):
                return ["chdir", source.code(path)]
            if call == ("sys.path.insert", [0]) and leak.path == "path":
                return ["syspath_prepend", source.code(path)]
    return None
