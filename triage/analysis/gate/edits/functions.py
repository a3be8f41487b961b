"""Rewrite a test or a fixture into one form among those that a lone test cannot tell apart."""

import ast
import copy
import re
from typing import TypeGuard

from triage.ingest.source.syntax import Function, callee, keyword, last_name, parameters

_TIME_LIMIT = re.compile(r"deadline=.*|suppress_health_check=[\[(][\w.]*too_slow,?[\])]")
_MOCK_SETTINGS = ("return_value", "side_effect")


def fixture_decorator(function: Function) -> ast.expr | None:
    return next((d for d in function.decorator_list if last_name(d).endswith("fixture")), None)


def is_shared(function: Function) -> bool:
    return bool(fixture_decorator(function) or re.match(r"set_?up|tear_?down", function.name, re.I))


def per_test(function: Function) -> Function:
    """Return a fixture or set-up method with the narrowest scope, which a lone test cannot tell."""
    if not is_shared(function):
        return function
    text = re.sub(r"(?m)^(@.*)\bscope='\w+'(, )?", r"\1", ast.unparse(function))
    text = text.replace("@classmethod\n", "")
    text = re.sub(r"\bcls\b", "self", text).replace("addClassCleanup", "addCleanup")
    text = text.replace("setUpClass", "setUp").replace("tearDownClass", "tearDown")
    text = re.sub(r"\b(setup|teardown)_class\b", r"\1_method", text)
    text = re.sub(r"fixture\(\)", "fixture", re.sub(r"\n    return\b(.*)$", r"\n    yield\1", text))
    narrowed = ast.parse(text).body[0]
    return narrowed if isinstance(narrowed, Function) else function


def with_mocks_set_in_body(function: Function) -> Function:
    """Return a function whose body sets what its `patch` decorators gave their mocks."""
    if not any("patch" in callee(decorator) for decorator in function.decorator_list):
        return function
    function, settings = copy.deepcopy(function), []
    names = (name for name in parameters(function) if name not in ("self", "cls"))
    # Mocks are passed from the innermost decorator outwards.
    for decorator in reversed(function.decorator_list):
        found = re.search(r"\bpatch(\.object)?$", callee(decorator))
        if not (found and isinstance(decorator, ast.Call)) or keyword(decorator, "new"):
            continue
        if len(decorator.args) == (2 if found[1] else 1) and (name := next(names, None)):
            moved = [each for each in decorator.keywords if each.arg in _MOCK_SETTINGS]
            settings += [f"{name}.{each.arg} = {ast.unparse(each.value)}" for each in moved]
            decorator.keywords = [each for each in decorator.keywords if each not in moved]
    function.body[:0] = ast.parse("\n".join(settings)).body
    return function


def time_limits(function: Function) -> list[str]:
    """Return the Hypothesis settings of a test that only limit its time."""
    calls = (each for each in function.decorator_list if _is_settings(each))
    return [ast.unparse(each) for call in calls for each in call.keywords if _limits_time(each)]


def without_time_limits(function: Function) -> list[ast.expr]:
    """Return a test's decorators, less those settings."""
    kept = []
    for decorator in function.decorator_list:
        if not _is_settings(decorator):
            kept.append(decorator)
            continue
        others = [each for each in decorator.keywords if not _limits_time(each)]
        if decorator.args or others:
            kept.append(ast.Call(decorator.func, decorator.args, others))
    return kept


def _is_settings(decorator: ast.expr) -> TypeGuard[ast.Call]:
    return isinstance(decorator, ast.Call) and last_name(decorator) == "settings"


def _limits_time(setting: ast.keyword) -> bool:
    return bool(_TIME_LIMIT.fullmatch(ast.unparse(setting)))


def defaults(function: Function) -> list[str]:
    spec = function.args
    return [ast.unparse(each) for each in filter(None, [*spec.defaults, *spec.kw_defaults])]
