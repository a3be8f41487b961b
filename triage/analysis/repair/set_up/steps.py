"""Steps: the statements of a test as separate pieces of text, with the names that each needs."""

import ast
import builtins
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from triage.ingest.source.assertions import is_assertion
from triage.ingest.source.recovery import indent_of
from triage.ingest.source.source_file import SourceFile, parse_source, split_lines
from triage.ingest.source.syntax import (
    Function,
    FunctionOrClass,
    Import,
    Located,
    calls_in,
    dotted_name,
    first_line,
    last_line,
    last_name,
    local_names,
    names_in,
    own_nodes,
)

_PURE_BUILTINS = set(dir(builtins)) - {"next", "open", "setattr", "delattr", "exec", "__import__"}
_NO_SET_UP = re.compile(r"pytest\.|os\.path\.|(.*\.)?(sleep|readouterr|skipTest|subTest)$")
_RELEASES = ("addCleanup", "addfinalizer", "close")
_DEFERRED = ast.Lambda | ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


@dataclass(frozen=True, eq=False)
class Step:
    """A statement, a call taken out of an assertion, a block's first line, or a fixture's name."""

    source: SourceFile
    # None at the top level of a file.
    function: Function | None
    node: Located
    # Without its indentation.
    code: str
    kind: Literal["statement", "checked-call", "header", "fixture"] = "statement"
    # The headers of the blocks around it, outermost first.
    blocks: tuple["Step", ...] = ()

    @cached_property
    def parsed(self) -> SourceFile:
        return parse_source(self.code + "\n pass" * (self.kind == "header"), self.source.path)

    @cached_property
    def statement(self) -> ast.stmt:
        return ast.Pass() if self.parsed.error else self.parsed.tree.body[0]

    @cached_property
    def defines(self) -> set[str]:
        node = self.statement
        if self.kind == "fixture":
            return {self.code}
        if isinstance(node, FunctionOrClass):
            return {node.name}
        if isinstance(node, Import):
            return {alias.asname or alias.name.partition(".")[0] for alias in node.names}
        if isinstance(node, ast.Global):
            return set(node.names)
        names = (each for each in own_nodes(node) if isinstance(each, ast.Name))
        return {name.id for name in names if isinstance(name.ctx, ast.Store)}

    @cached_property
    def uses(self) -> set[str]:
        node = self.statement
        if self.kind == "fixture":
            return set()
        if isinstance(node, ast.AugAssign):
            return names_in(node)
        names = (each for each in ast.walk(node) if isinstance(each, ast.Name))
        read = {name.id for name in names if isinstance(name.ctx, ast.Load)}
        inner = (local_names(each) for each in ast.walk(node) if isinstance(each, Function))
        return read.difference(*inner) | self._globals_set

    @cached_property
    def _globals_set(self) -> set[str]:
        nodes = own_nodes(self.function) if self.function else ()
        declared = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
        return set() if isinstance(self.statement, ast.Global) else declared & self.defines

    @cached_property
    def changes(self) -> set[str]:
        """The variables whose objects it may change: by a method, an attribute or an item."""
        owners = [_root(target) for target in self._stores]
        if self.kind == "statement" and isinstance(self.statement, ast.Expr):
            owners.append(dotted_name(self.statement.value).partition(".")[0])
        return set(owners) & self.uses

    @cached_property
    def _stores(self) -> list[ast.expr]:
        parts = (
            n for n in own_nodes(self.statement) if isinstance(n, ast.Attribute | ast.Subscript)
        )
        return [part for part in parts if not isinstance(part.ctx, ast.Load)]

    @property
    def stores_outside(self) -> bool:
        """Whether it assigns to a global variable, or to a part of some object."""
        return bool(self._stores or self._globals_set)

    @property
    def releases(self) -> bool:
        """Whether it closes something, or registers a clean-up."""
        return isinstance(self.statement, ast.Expr) and last_name(self.statement.value) in _RELEASES

    @property
    def has_effect(self) -> bool:
        """Whether it may leave something that outlasts the test."""
        node = self.statement
        if self.kind == "fixture" or isinstance(node, Import | ast.ClassDef):
            return True
        if isinstance(node, Function):
            return bool(node.decorator_list)
        return self.stores_outside or any(map(_acts, calls_in(node)))

    def renamed(self, names: Mapping[str, str]) -> "Step":
        """Return the step with new code for some variables, or for attributes such as `self.x`."""
        code, done = self.code, len(self.code)
        nodes = (n for n in ast.walk(self.statement) if isinstance(n, ast.Name | ast.Attribute))
        found = [node for node in nodes if ast.unparse(node) in names]
        for node in sorted(found, key=self.parsed.end, reverse=True):
            if self.parsed.end(node) <= done:
                done = self.parsed.start(node)
                code = code[:done] + names[ast.unparse(node)] + code[self.parsed.end(node) :]
        return replace(self, code=code)

    def lines(self) -> list[str]:
        """Return its lines. A multi-line string stays in one, so that nothing indents it."""
        inside = self.parsed.lines_inside_strings(self.statement)
        lines: list[str] = []
        for number, row in enumerate(self.code.split("\n"), 1):
            if number in inside:
                lines[-1] += "\n" + row
            else:
                lines.append(row)
        return lines


def _root(node: ast.expr) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def _acts(call: ast.Call) -> bool:
    name = dotted_name(call)
    return not (name in _PURE_BUILTINS or is_assertion(call) or _NO_SET_UP.match(name))


def unindented(source: SourceFile, node: Located, last: int | None = None) -> str:
    """Return a node's text, decorators included, as it would stand at the left margin."""
    first = first_line(node)
    margin = indent_of(source.lines[first - 1])
    start = source.line_start(first) if first < node.lineno else source.start(node)
    end = source.line_start(last + 1) if last else source.end(node)
    inside = source.lines_inside_strings(node)
    rows = enumerate(split_lines(source.text[start:end]), first)
    code = "\n".join(
        (row if number in inside else row.removeprefix(margin)).rstrip("\r\n")
        for number, row in rows
    )
    return ast.unparse(node) if not last and parse_source(code).error else code


def steps_of(
    source: SourceFile,
    function: Function | None,
    body: Iterable[ast.stmt],
    blocks: tuple[Step, ...] = (),
) -> Iterator[Step]:
    """Yield the steps of some statements in order. Of an assertion, only its calls remain."""
    for node in body:
        if isinstance(node, ast.Try) and not node.handlers:
            yield from steps_of(source, function, [*node.body, *node.finalbody], blocks)
        elif inner := _block(source, node):
            last = source.comments_above(first_line(inner[0])).start - 1
            code = unindented(source, node, last).rstrip()
            header = Step(source, function, node, code, "header", blocks)
            kept = () if ".subTest(" in code else (header,)
            yield from kept
            yield from steps_of(source, function, inner, (*blocks, *kept))
        elif isinstance(node, ast.Assert | ast.Expr) and is_assertion(node):
            for call in _checked_calls(node.test if isinstance(node, ast.Assert) else node):
                yield Step(source, function, call, unindented(source, call), "checked-call", blocks)
        elif isinstance(node, Import):
            for line in _single_imports(node):
                yield Step(source, function, node, line, blocks=blocks)
        elif not _leaves(node):
            yield Step(source, function, node, unindented(source, node), blocks=blocks)


def _block(source: SourceFile, node: ast.stmt) -> list[ast.stmt]:
    """Return the body of a block whose statements can be taken one by one."""
    if not isinstance(node, ast.With | ast.AsyncWith | ast.For | ast.If):
        return []
    jumps = any(isinstance(inner, ast.Break | ast.Continue) for inner in own_nodes(node))
    whole = jumps or getattr(node, "orelse", None) or source.before(node.body[0]).strip()
    return [] if whole else node.body


def _checked_calls(node: ast.AST) -> Iterator[ast.expr]:
    if isinstance(node, ast.Await) or (isinstance(node, ast.Call) and _acts(node)):
        yield node
    elif not isinstance(node, _DEFERRED):
        for child in ast.iter_child_nodes(node):
            yield from _checked_calls(child)


def _single_imports(node: Import) -> Iterator[str]:
    for alias in node.names:
        origin = ""
        if isinstance(node, ast.ImportFrom):
            origin = f"from {'.' * node.level}{node.module or ''} "
        yield f"{origin}import {ast.unparse(alias)}"


def _leaves(node: ast.stmt) -> bool:
    """Whether a copy of the statement could end, skip or suspend the test that receives it."""
    if isinstance(node, FunctionOrClass):
        return False
    return any(
        isinstance(inner, ast.Return | ast.Yield | ast.Raise)
        or (isinstance(inner, ast.Call) and last_name(inner) in ("skip", "skipTest", "xfail"))
        for inner in (node, *own_nodes(node))
    )


def holds_line(step: Step, file: str, line: int) -> bool:
    """Whether the step, without any block that it opens, is written on this line."""
    last = step.node.lineno + step.code.count("\n") if step.kind == "header" else None
    within = first_line(step.node) <= line <= (last or last_line(step.node))
    return within and step.source.path == file and step.kind != "fixture"


def written_out(steps: Sequence[Step]) -> list[str]:
    """Return the lines of some steps, with a tab for each block around them."""
    lines = []
    for step, following in zip(steps, [*steps[1:], None], strict=False):
        depth = len(step.blocks)
        lines += ["\t" * depth + line for line in step.lines()]
        if step.kind == "header" and (following is None or len(following.blocks) <= depth):
            lines.append("\t" * (depth + 1) + "pass")
    return lines
