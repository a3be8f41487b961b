"""Choose among steps: which are likely to make the needed state, and what those need in turn."""

import ast
import builtins
import re
import sys
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from triage.analysis.diagnosis.findings import Leak
from triage.analysis.repair.set_up.reading import WrittenTest
from triage.analysis.repair.set_up.steps import Step, holds_line
from triage.ingest.logs.model import Frame
from triage.ingest.source.assertions import is_assertion
from triage.ingest.source.imports import global_names, imported_names
from triage.ingest.source.syntax import (
    FunctionOrClass,
    Import,
    assigned,
    calls_in,
    last_line,
    last_name,
    names_in,
    strings_in,
    walk,
)

_MAKING = re.compile(
    r"add|append|build|chdir|configure|connect|create|define|dump|enable|init\w*|insert|install"
    r"|make\w*|mkdir|put|register|save|set\w*|start|store|touch|update|write"
)
_UNDOING = re.compile(r"clean\w*|clear|close|del\w*|drop|purge|remove|reset|rm\w+|stop|un\w+")
_COMMON_WORDS = {"self", "cls", "test", "assert", "def", "equal", "error", "not", "is", "in", "no"}
_DISPLAYS = ast.List | ast.Dict | ast.Set


def words_in(text: str) -> set[str]:
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]+", text)
    return {word.lower().removesuffix("s") for word in words} - _COMMON_WORDS


def effects_among(steps: Sequence[Step], test: WrittenTest) -> list[Step]:
    """Return the steps that may give the test something that it lacks."""
    present = set(imported_names(test.home, test.home.tree.body).values())
    containers = {
        name
        for step in steps
        for _, value in assigned(step.statement)
        if step.function and not step.stores_outside and isinstance(value, _DISPLAYS)
        for name in step.defines
    }

    def is_new(step: Step) -> bool:
        if step.kind == "fixture":
            # pytest's own fixtures undo what they do.
            builtin = re.match(r"cap|tmp|monkeypatch$|request$|recwarn$", step.code)
            return step.code not in test.requested and not builtin
        if isinstance(step.statement, Import):
            names = set(imported_names(step.source, [step.statement]).values()) - present
            tops = {name.partition(".")[0] for name in names} - {"pytest", "unittest", "__future__"}
            plain = isinstance(step.statement, ast.ImportFrom) or "." not in step.code
            return bool(tops - sys.stdlib_module_names if plain else tops)
        fills_local = step.changes and step.changes <= containers
        return not (is_assertion(step.statement) or step.releases or fills_local)

    return [step for step in steps if step.has_effect and is_new(step)]


def recorded(steps: Sequence[Step], needed: Iterable[Leak], test: WrittenTest) -> list[Step]:
    """Return the steps that were seen to make the needed state."""
    found: set[Step] = set()
    for leak in needed:
        for frame in leak.stack:
            here = [step for step in steps if holds_line(step, frame.file, frame.line)]
            found.update(here or (step for step in steps if _leads_to(step, test, frame)))
            if here:
                break
    return [step for step in steps if step in found]


def _leads_to(step: Step, test: WrittenTest, frame: Frame) -> bool:
    """Whether the step asks for the fixture that the frame is in."""
    if step.code not in test.fixtures:
        return False
    source, fixture = test.fixtures[step.code]
    return source.path == frame.file and fixture.lineno <= frame.line <= last_line(fixture)


def _verbs_in(node: ast.AST) -> set[str]:
    return {word for call in calls_in(node) for word in words_in(last_name(call))}


def sounds_like_set_up(node: ast.AST) -> bool:
    """Whether the code calls something whose name says that it makes or stores a thing."""
    return any(map(_MAKING.fullmatch, _verbs_in(node)))


def by_likelihood(effects: Sequence[Step], test: WrittenTest, failure: str) -> list[Step]:
    """Sort steps by how much they look like set-up, and like what the failure speaks of."""
    said, written = words_in(failure), words_in(ast.unparse(test.function))
    quoted = set(strings_in(test.function))

    def score(step: Step) -> float:
        _, fixture = test.fixtures.get(step.code, (None, None))
        node = fixture or step.statement
        words = words_in(ast.unparse(node))
        return (
            min(len(words & said) + len(words & written) / 2, 1.5)
            + any(text in quoted or (text and text in failure) for text in strings_in(node))
            + 2 * (sounds_like_set_up(node) or step.stores_outside)
            + (step.kind == "statement" and isinstance(node, ast.Expr))
            + 2 * (fixture is not None)
            - 2 * any(map(_UNDOING.fullmatch, _verbs_in(node)))
            - (step.kind == "checked-call")
            - 4 * any(is_assertion(block.statement) for block in step.blocks)
        )

    return sorted(effects, key=score, reverse=True)


def sliced(steps: Sequence[Step], chosen: Collection[Step]) -> list[Step]:
    """Return the chosen steps, with the blocks around them and the steps that they read from."""
    kept, needed = set(chosen), set[tuple[str, str]]()
    for step in reversed([step for step in steps if step.function]):
        supplied = {pair for pair in needed if pair[1] in step.defines}
        if supplied or step in kept:
            kept.update([step, *step.blocks])
            # What is assigned in a block may not be assigned at all.
            needed -= set() if step.blocks else supplied
            needed |= {(step.source.path, name) for name in step.uses}
    top_level = [step for step in steps if not step.function]
    while more := [
        step
        for step in top_level
        if step in kept or any((step.source.path, name) in needed for name in step.defines)
    ]:
        top_level = [step for step in top_level if step not in more]
        kept.update(block for step in more for block in (step, *step.blocks))
        needed |= {(step.source.path, name) for step in more for name in step.uses}
    kept.update(_star_imports(steps, kept))
    own = {name for step in kept if step.function for name in step.defines}
    kept.update(
        step
        for step in steps
        if step.releases and step.uses & own and step.uses <= own | {"self", "request"}
        if kept.issuperset(step.blocks)
    )
    return [step for step in steps if step in kept]


def _star_imports(steps: Sequence[Step], kept: set[Step]) -> list[Step]:
    """Return the `import *` lines of the files from which a name of unknown origin is taken."""
    known = {name for step in kept for name in step.defines} | {"self", *dir(builtins)}
    files = {step.source.path for step in kept if step.uses - known}
    return [step for step in steps if "*" in step.defines and step.source.path in files]


def with_preparation(steps: Sequence[Step], chosen: Collection[Step]) -> list[Step]:
    """Add the earlier steps that change the objects which the chosen ones read from variables."""
    kept = sliced(steps, chosen)
    own = {name for step in kept if not isinstance(step.statement, Import) for name in step.defines}
    earlier = steps[: max(map(steps.index, chosen)) + 1]
    return [step for step in earlier if step in chosen or step.changes & own]


def with_fewer_arguments(steps: Sequence[Step], chosen: Collection[Step]) -> list[Step]:
    """Drop the chosen calls' keyword arguments that other calls supply, and then those calls."""
    made = {name for step in steps if step.function and step.has_effect for name in step.defines}

    def shortened(step: Step) -> Step:
        call, text = getattr(step.statement, "value", None), step.parsed
        if not isinstance(call, ast.Call) or made.isdisjoint(names_in(*call.keywords)):
            return step
        kept = [each for each in call.keywords if made.isdisjoint(names_in(each))]
        arguments = ", ".join([*map(text.code, call.args), *map(text.code, kept)])
        return replace(step, code=f"{step.code[: text.end(call.func)]}({arguments})")

    new = {step: shortened(step) for step in chosen}
    return sliced([new.get(step, step) for step in steps], new.values())


def tidied(steps: Sequence[Step], test: WrittenTest) -> list[Step]:
    """Inline literals that are used once, drop unused targets, and keep off the test's names."""
    result = list(steps)
    for index in reversed(range(len(result))):
        step, later = result[index], result[index + 1 :]
        match step.statement:
            case ast.Assign(targets=[ast.Name(id=name)], value=value) if not step.stores_outside:
                code = step.code.partition("=")[2].lstrip()
                users = [
                    other for other in (later if step.function else result) if name in other.uses
                ]
                if not users and isinstance(value, ast.Call | ast.Await):
                    result[index] = replace(step, code=_realigned(step.code, code))
                elif len(users) == 1 and _fits_inline(step, name, users[0], later):
                    result[result.index(users[0])] = users[0].renamed({name: code})
                    del result[index]
            case ast.With(items=[ast.withitem(optional_vars=ast.Name(id=name))]):
                if not any(name in other.uses for other in later):
                    result[index] = replace(step, code=step.code.replace(f" as {name}:", ":"))
    return _without_clashes(result, test)


def _realigned(old: str, new: str) -> str:
    """Move left the lines that were aligned with a bracket of a first line that has shrunk."""
    first, *rest = new.split("\n")
    if first.endswith(("(", "[", "{")) or '"""' in new or "'''" in new:
        return new
    return "\n".join([first, *(row.removeprefix(" " * (len(old) - len(new))) for row in rest)])


def _fits_inline(step: Step, name: str, user: Step, later: Sequence[Step]) -> bool:
    value = getattr(step.statement, "value", step.statement)
    literal = ast.Constant | ast.List | ast.Dict | ast.JoinedStr
    if not isinstance(value, literal) or names_in(value) or "\n" in step.code or step.blocks:
        return False
    places = [n for n in walk(user.statement) if isinstance(n, ast.Name) and n.id == name]
    parent = user.parsed.parents[places[0]]
    widest = max(map(len, user.renamed({name: ast.unparse(value)}).lines()))
    return (
        len(places) == 1
        and not any(name in other.defines for other in later)
        and not isinstance(parent, ast.BinOp)
        and not any(isinstance(n, ast.JoinedStr) for n in user.parsed.ancestors(places[0]))
        and not (isinstance(parent, ast.Attribute | ast.Subscript) and parent.value is places[0])
        and (isinstance(value, ast.Constant) or bool(step.function and not user.blocks))
        and widest + 8 + 4 * len(user.blocks) < 80
    )


def _without_clashes(steps: list[Step], test: WrittenTest) -> list[Step]:
    """Rename the variables that would hide a name that the test reads, or replace a global one."""
    present = global_names(test.home)
    taken = (present & names_in(test.function)) | set(test.requested)
    variables = (
        name
        for step in steps
        if step.kind != "fixture" and not step.stores_outside
        if not isinstance(step.statement, Import | ast.Global | FunctionOrClass)
        for name in step.defines & (taken if step.function else taken | present)
    )
    names = {name: f"initial_{name.lower()}" for name in variables}
    return [step if step.kind == "fixture" else step.renamed(names) for step in steps]
