"""Tell code that filters a data record out from code that handles the record."""

import ast

from triage.ingest.source.source_file import SourceFile
from triage.ingest.source.syntax import assigned, last_name, string

REMOVING = {"pop", "remove", "discard", "difference", "difference_update", "drop"}
_READING = {"get", "getattr", "hasattr", "setdefault", "import_module", "open", "Path", "joinpath"}
_PARSING = {"replace", "removeprefix", "removesuffix", "strip", "rstrip", "split", "partition"}
_GROUPING = {"set", "frozenset", "tuple", "list", "compile"}
_AFFIXES = {"startswith", "endswith", "match", "fullmatch", "search"}


class RecordUses:
    """Classifies a file's uses of a record's name. `older` holds the names of earlier records."""

    def __init__(self, module: SourceFile, older: frozenset[str]) -> None:
        self.older = older
        self.parents = module.parents

    def handles(self, node: ast.AST, hops: int = 2) -> bool:
        """Whether the node is a key, a message, a further entry or a branch that does work."""
        parent = self.parents.get(node)
        match parent:
            case ast.List() | ast.Tuple() | ast.Set():
                beside = any(string(entry) in self.older for entry in parent.elts)
                return beside or self.handles(parent, hops)
            case ast.Dict() | ast.Expr() | ast.Raise() | ast.Assert() | ast.JoinedStr():
                return True
            case ast.Subscript():
                return not isinstance(parent.ctx, ast.Del)
            case ast.BinOp(op=ast.Add() | ast.BitOr() | ast.Div()):
                return True
            case ast.Compare(ops=[ast.Eq() | ast.In()]) | ast.MatchValue():
                return self._selects_work(parent)
            case ast.Compare(ops=[ast.NotEq() | ast.NotIn()]):
                # As in `if "colour" not in row: row["colour"] = ...`, or a check that raises.
                branch = self.parents[parent]
                return isinstance(branch, ast.If) and (
                    node is parent.left or isinstance(branch.body[-1], ast.Raise)
                )
            case ast.keyword():
                return self.handles(parent, hops)
            case ast.Call() if last_name(parent) in _AFFIXES:
                return self._selects_work(parent)
            case ast.Call() if last_name(parent) not in REMOVING:
                return last_name(parent) in _READING | _PARSING or self._is_passed_on(parent, hops)
            case ast.Assign() | ast.AnnAssign():
                names = {t.id for t, _ in assigned(parent) if isinstance(t, ast.Name)}
                uses = (n for n in self.parents if isinstance(n, ast.Name) and n.id in names)
                read = (n for n in uses if isinstance(n.ctx, ast.Load))
                return not hops or all(self.handles(n, hops - 1) for n in read)
            case ast.Return() | ast.IfExp() | ast.BoolOp() | ast.FunctionDef() | ast.ClassDef():
                return True
        return False

    def _is_passed_on(self, call: ast.Call, hops: int) -> bool:
        """True for `register("name")`, and false for `return without(rows, "name")`."""
        wraps = last_name(call) in _GROUPING or last_name(call)[:1].isupper()
        returned = isinstance(self.parents[call], ast.Return)
        return (wraps or not returned) and self.handles(call, hops)

    def _selects_work(self, test: ast.AST) -> bool:
        """Whether a condition leads to a branch that does something."""
        parent = self.parents[test]
        match parent:
            case ast.BoolOp() | ast.MatchOr():
                return self._selects_work(parent)
            case ast.If() | ast.match_case():
                return not all(map(_is_blank, parent.body))
            case ast.IfExp():
                return not _is_blank(parent.body)
        # As in `return unit in UNITS or unit == "kg"`, which accepts one more.
        return isinstance(parent, ast.Return) and isinstance(test, ast.BoolOp)


def _is_blank(node: ast.AST | None) -> bool:
    match node:
        case ast.Return() | ast.Expr():
            return _is_blank(node.value)
        case ast.Constant():
            return not node.value
        case ast.List() | ast.Tuple():
            return not node.elts
        case ast.Call():
            return last_name(node) in REMOVING
    return node is None or isinstance(node, ast.Continue | ast.Pass | ast.Break | ast.Delete)
