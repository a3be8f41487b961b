"""Read test code as a flat list of steps, so that two ways of writing one step compare equal."""

import ast
import copy
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from triage.ingest.source.syntax import (
    Function,
    Import,
    callee,
    header_text,
    is_docstring,
    last_name,
    string,
)

# As context managers or decorators, these let every exception through.
_TRANSPARENT = re.compile(
    r"(.*\.)?(patch(\.dict|\.object)?|freeze_time|travel|catch_warnings|TemporaryDirectory|chdir)"
    r"|.*(monkeypatch|MonkeyPatch)\.context"
)
# What a call that is undone later does meanwhile, by its name and its number of arguments.
_PLAIN_FORMS = {
    ("setitem", 3): "{}[{}] = {}",
    ("delitem", 2): "del {}[{}]",
    ("setenv", 2): "os.environ[{}] = {}",
    ("delenv", 1): "del os.environ[{}]",
    ("chdir", 1): "os.chdir({})",
    ("syspath_prepend", 1): "sys.path.insert(0, {})",
}
_COPYING = ("copy", "deepcopy", "dict", "list", "set")
_BLOCKS = ("body", "handlers", "cases", "orelse", "finalbody")
# Stands for what an added context manager does on leaving its block.
_LEAVING = ast.parse("leave()").body[0]


@dataclass(frozen=True)
class Step:
    """A statement in its plainest form, and the headers of the blocks around it."""

    node: ast.AST
    around: tuple[str, ...] = ()

    @property
    def key(self) -> tuple[str, ...]:
        whole = isinstance(self.node, Function) or not hasattr(self.node, "body")
        text = ast.unparse(self.node) if whole else _header(self.node)
        text = text.replace("asyncio.get_event_loop().run_until_complete(", "asyncio.run(")
        return *self.around, re.sub(r"[\w.]*\benviron\[", "environ[", text)

    @property
    def without_copies(self) -> "Step":
        return Step(_WithoutCopies().visit(copy.deepcopy(self.node)), self.around)


class _WithoutCopies(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if last_name(node) not in _COPYING or node.keywords:
            return node
        if len(node.args) == 1 and re.fullmatch(r"(copy\.)?\w+", callee(node)):
            # Around a call, `set` and the like convert its result, and may hide what is wrong.
            converts = "copy" not in last_name(node) and isinstance(node.args[0], ast.Call)
            return node if converts else node.args[0]
        is_method = isinstance(node.func, ast.Attribute) and node.func.attr == "copy"
        return getattr(node.func, "value", node) if is_method and not node.args else node


def _header(node: ast.AST) -> str:
    if isinstance(node, ast.ClassDef):
        parts = (*node.decorator_list, *node.bases, *node.keywords)
        return " ".join([node.name, *map(ast.unparse, parts)])
    return header_text(node)


def is_transparent(manager: ast.expr) -> bool:
    """Return whether a context manager or a decorator is known to hide no failure."""
    return bool(_TRANSPARENT.fullmatch(callee(manager)))


def _plain_forms(call: ast.Call) -> list[str] | None:
    """Return the statements that a patching call amounts to while the test runs."""
    if any(each.arg not in ("raising", "create") for each in call.keywords):
        return None
    name, given = last_name(call), list(map(ast.unparse, call.args))
    if callee(call).endswith("patch.dict") and given:
        entries = call.args[1] if given[1:] else ast.Dict([], [])
        if not isinstance(entries, ast.Dict) or not all(entries.keys):
            return None
        target = string(call.args[0]) or given[0]
        pairs = zip(filter(None, entries.keys), entries.values, strict=True)
        return [f"{target}[{ast.unparse(key)}] = {ast.unparse(value)}" for key, value in pairs]
    if name == "setattr" or callee(call).endswith("patch.object"):
        attribute = string(call.args[-2]) if len(given) in (2, 3) else None
        return [f"{'.'.join([*given[:-2], attribute])} = {given[-1]}"] if attribute else None
    form = _PLAIN_FORMS.get((name, len(given)))
    return [form.format(*given)] if form else None


def plain_statements(node: ast.AST) -> Sequence[ast.AST]:
    """Return a statement with monkeypatch's and mock's calls written as assignments."""
    call = node.value if isinstance(node, ast.Expr) else None
    forms = _plain_forms(call) if isinstance(call, ast.Call) else None
    try:
        return [node] if forms is None else ast.parse("\n".join(forms)).body
    except SyntaxError:
        return [node]


def steps_of(
    block: Sequence[ast.AST], old_headers: Collection[str], around: tuple[str, ...] = ()
) -> Iterator[Step]:
    """Yield a block's steps in order.

    `try` with only `finally` is left out, as is a transparent `with` not among `old_headers`.
    """
    for node in block:
        if is_docstring(node) or isinstance(node, ast.Pass):
            continue
        if isinstance(node, Import):
            for alias in node.names:
                single = copy.copy(node)
                single.names = [alias]
                yield Step(single, around)
        elif isinstance(node, ast.Try) and not node.handlers:
            yield from steps_of([*node.body, *node.finalbody], old_headers, around)
        elif isinstance(node, ast.With) and _is_added_manager(node, old_headers):
            entering = [
                ast.Assign([item.optional_vars], item.context_expr, lineno=node.lineno)
                if item.optional_vars
                else ast.Expr(item.context_expr)
                for item in node.items
            ]
            yield from steps_of([*entering, *node.body, _LEAVING], old_headers, around)
        else:
            yield from (Step(each, around) for each in plain_statements(node))
            for name in () if isinstance(node, Function) else _BLOCKS:
                if inner := getattr(node, name, ()):
                    yield from steps_of(inner, old_headers, (*around, f"{_header(node)} {name}"))


def _is_added_manager(node: ast.With, old_headers: Collection[str]) -> bool:
    managers = (item.context_expr for item in node.items)
    return header_text(node) not in old_headers and all(map(is_transparent, managers))
