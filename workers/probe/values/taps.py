"""Recompile functions that are already loaded, so that chosen expressions report their values.

No file changes and no line moves. A plan names places by their span in the syntax tree:
`{"taps": [[span, label], ...], "guards": [span, ...]}`.
"""

from __future__ import annotations

import ast
import builtins
import gc
import os
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType
from typing import Any

TAP, GUARD = "__triage_tap__", "__triage_guard__"


class _Rewriter(ast.NodeTransformer):
    def __init__(self, plan: dict[str, Any]) -> None:
        self.taps: dict[tuple[int, ...], list[str]] = {}
        for span, label in plan.get("taps", ()):
            self.taps.setdefault(tuple(span), []).append(label)
        self.guards = {tuple(span) for span in plan.get("guards", ())}
        self.changes = 0
        self.changed_functions: set[tuple[str, int]] = set()

    def visit(self, node: Any) -> Any:
        before = self.changes
        self.generic_visit(node)
        if not isinstance(node, (ast.expr, ast.stmt)):
            return node
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)) and self.changes > before:
            first_line = min(part.lineno for part in (node, *node.decorator_list))
            self.changed_functions.add((node.name, first_line))
        span = (node.lineno, node.col_offset, node.end_lineno or 0, node.end_col_offset or 0)
        if isinstance(node, ast.expr):
            for label in self.taps.get(span, ()):
                self.changes += 1
                call = ast.Call(ast.Name(TAP, ast.Load()), [ast.Constant(label), node], [])
                node = ast.copy_location(call, node)
        elif span in self.guards:
            self.changes += 1
            guard = ast.withitem(ast.Name(GUARD, ast.Load()), None)
            node = ast.copy_location(ast.With([guard], [node]), node)
        return node


def rewrite(
    tree: str, plans: dict[str, Any], report: Callable[[str, Any], None], guard: object = None
) -> None:
    """Make tapped expressions call `report(label, value)`, and guarded ones run `with guard`."""

    def tap(label: str, value: Any) -> Any:
        report(label, value)
        return value

    vars(builtins).update({TAP: tap, GUARD: guard})
    replacements = {
        (code.co_filename, code.co_name, code.co_firstlineno): code
        for file, plan in plans.items()
        for code in _recompiled(os.path.join(tree, file), plan)
    }
    for function in gc.get_objects() if replacements else ():
        if type(function) is FunctionType:
            old = function.__code__
            new = replacements.get((old.co_filename, old.co_name, old.co_firstlineno))
            if new is not None and new.co_freevars == old.co_freevars:
                function.__code__ = new


def _recompiled(path: str, plan: dict[str, Any]) -> list[CodeType]:
    rewriter = _Rewriter(plan)
    try:
        with open(path, "rb") as file:
            module = ast.fix_missing_locations(rewriter.visit(ast.parse(file.read())))
        whole = compile(module, path, "exec", dont_inherit=True)
    except (OSError, SyntaxError, ValueError, RecursionError):
        return []
    changed = rewriter.changed_functions
    return [code for code in _nested(whole) if (code.co_name, code.co_firstlineno) in changed]


def _nested(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _nested(constant)
