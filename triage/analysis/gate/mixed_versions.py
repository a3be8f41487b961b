"""Versions of a Python file that mix its text before and after a patch."""

import ast
from collections.abc import Iterator

from triage.analysis.gate.splices import Splice, apply_splices
from triage.ingest.source.source_file import functions_in, parse_source, parse_tree
from triage.ingest.source.syntax import named_scopes


def _docstrings(source: str) -> Iterator[tuple[str, ast.Constant]]:
    tree = parse_tree(source)
    owners: list[tuple[str, list[ast.stmt]]] = [("", tree.body)]
    for name, body in [*owners, *((name, node.body) for name, node in named_scopes(tree))]:
        match body:
            case [ast.Expr(value=ast.Constant(value=str()) as docstring), *_]:
                yield name, docstring


def with_doctests_of(source: str, other: str) -> str:
    """Return `source` with those docstrings of `other` that hold doctests."""
    own, edits = dict(_docstrings(source)), []
    defined = dict(named_scopes(parse_tree(source)))
    for name, docstring in _docstrings(other):
        text = parse_source(other).code(docstring)
        if ">>>" not in text:
            continue
        if name in own and own[name].value != docstring.value:
            edits.append(Splice(own[name], text, keeps_node=False))
        elif name not in own and name in defined:
            first = defined[name].body[0]
            if first.lineno > defined[name].lineno and not getattr(first, "decorator_list", None):
                edits.append(Splice(first, f"{text}\n{parse_source(source).before(first)}"))
    return apply_splices(source, edits)


def with_additions_of(source: str, other: str) -> str:
    """Return `other`, but with the code from `source` for each function that both have."""
    old = functions_in(source)
    changed = {
        name: node
        for name, node in functions_in(other).items()
        if name in old and ast.dump(node) != ast.dump(old[name])
    }
    outermost = [name for name in changed if not any(name.startswith(f"{n}.") for n in changed)]
    code = parse_source(source).code
    splices = [Splice(changed[name], code(old[name]), keeps_node=False) for name in outermost]
    return apply_splices(other, splices)
