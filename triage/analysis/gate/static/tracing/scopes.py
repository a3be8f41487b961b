"""The values of a traced function's variables, and the lookup of its helpers and fixtures."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from triage.analysis.gate.static.modules import ModuleIndex, full_name
from triage.analysis.gate.static.tracing.terms import is_large, term
from triage.ingest.source.source_file import Definition, SourceFile
from triage.ingest.source.syntax import Function, keyword, last_name, string, strings_in, unparse


@dataclass
class Scope:
    """The variables, local functions and return values of one traced call."""

    module: SourceFile
    values: dict[str, ast.expr] = field(default_factory=dict)
    functions: dict[str, Function] = field(default_factory=dict)
    results: list[ast.expr] = field(default_factory=list)

    def bind(self, target: ast.expr, value: ast.expr) -> None:
        if isinstance(target, ast.Name):
            self.values[target.id] = ast.Name(target.id) if is_large(value) else value
        elif isinstance(target, ast.Tuple | ast.List):
            parts = value.elts if isinstance(value, ast.Tuple | ast.List) else []
            for index, inner in enumerate(target.elts):
                whole = term(f"part{index}", value)
                self.bind(inner, parts[index] if len(parts) == len(target.elts) else whole)

    def nested(self) -> "Scope":
        """Return the scope of a function that is defined in this one."""
        return Scope(self.module, dict(self.values), dict(self.functions))

    def merge(self, other: dict[str, ast.expr]) -> None:
        """Merge in the values that another branch left."""
        for name, value in other.items():
            mine = self.values.get(name, value)
            self.bind(ast.Name(name), value if mine is value else term("either", mine, value))


def bind_arguments(function: Function, call: ast.Call, is_method: bool) -> dict[str, ast.expr]:
    """Map a function's parameters to the arguments of a call."""
    names = [argument.arg for argument in (*function.args.posonlyargs, *function.args.args)]
    static = any(last_name(node) == "staticmethod" for node in function.decorator_list)
    given = dict(zip(names[is_method and not static :], call.args, strict=False))
    if function.args.vararg:
        given[function.args.vararg.arg] = ast.Tuple(call.args[len(given) :])
    return given | {passed.arg: passed.value for passed in call.keywords if passed.arg}


def defaults_of(function: Function) -> dict[str, ast.expr]:
    spec = function.args
    positional = zip([*spec.posonlyargs, *spec.args][::-1], spec.defaults[::-1], strict=False)
    pairs = [*positional, *zip(spec.kwonlyargs, spec.kw_defaults, strict=True)]
    return {argument.arg: value for argument, value in pairs if value}


def parametrized_values(decorator: ast.expr) -> dict[str, ast.expr]:
    """Return the values that `@parametrize("a, b", cases)` gives to each name."""
    match decorator:
        case ast.Call(args=[named, cases, *_]) if last_name(decorator) == "parametrize":
            names = ",".join(strings_in(named)).replace(" ", "").split(",")
            return {name: term("each", cases) for name in names}
    return {}


def member(hierarchy: list[Definition], name: str) -> Definition | None:
    """Return the method of this name from the first class in the hierarchy that has it."""
    found = (owner.module.definitions.get(f"{owner.name}.{name}") for owner in hierarchy)
    return next(filter(None, found), None)


def class_value(hierarchy: list[Definition], name: str) -> ast.expr | None:
    """Return the value of a class attribute from the first class that sets it."""
    return next(filter(None, (owner.values.get(name) for owner in hierarchy)), None)


def fixtures_for(project: ModuleIndex, test: Definition) -> dict[str, tuple[Definition, bool]]:
    """Return the fixtures that a test can use, each with whether it applies unrequested."""
    folders = reversed(PurePosixPath(test.module.path).parents)
    modules = [*(project.module(str(folder / "conftest.py")) for folder in folders), test.module]
    asked = {
        name
        for scope in filter(None, (test, test.owner))
        for decorator in scope.node.decorator_list
        if last_name(decorator) == "usefixtures"
        for name in strings_in(decorator)
    }
    return {
        name: (found, automatic or name in asked)
        for module in modules
        for found in module.definitions.values()
        if found.node.decorator_list and found.owner in (None, test.owner)
        for name, automatic in _as_fixture(found)
    }


def _as_fixture(found: Definition) -> Iterator[tuple[str, bool]]:
    for decorator in found.node.decorator_list:
        if full_name(decorator).endswith("fixture"):
            call = decorator if isinstance(decorator, ast.Call) else term("fixture")
            name = string(keyword(call, "name")) or found.node.name
            yield name, unparse(keyword(call, "autouse")) == "True"
