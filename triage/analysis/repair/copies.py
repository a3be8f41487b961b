"""Have a polluter work on a copy of the constant or parameter that it changes."""

import ast
import re
from collections.abc import Iterator
from functools import partial

from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.diagnosis.findings import Leak
from triage.analysis.repair.candidate import Candidate, Preference
from triage.analysis.repair.editing.draft import CandidateWriter, PatchDraft, candidates
from triage.analysis.repair.editing.edit import FileEdit
from triage.analysis.repair.polluted_pair import (
    Pair,
    code_run_by,
    pair_of,
    sibling_tests,
    used_fixtures,
)
from triage.ingest.source.assertions import is_assertion
from triage.ingest.source.source_file import CannotEdit
from triage.ingest.source.syntax import (
    Function,
    calls_in,
    last_name,
    local_names,
    parameters,
    unparse,
    walk,
)

_CONTAINERS = ("entry", "mapping", "list", "set", "deque", "array")
_MUTATORS = {"append", "extend", "insert", "add", "update", "setdefault", "sort", "reverse"}
_MUTATORS |= {"pop", "popitem", "remove", "discard", "clear"}


def recipe(case: Case, cause: Cause) -> Iterator[Candidate]:
    """Yield a patch that copies the leaked data where the polluter takes it up."""
    if pair := pair_of(case, cause):
        yield from candidates(case.main, changes(pair), Preference.AT_THE_CAUSE)


def changes(pair: Pair) -> Iterator[CandidateWriter]:
    """Yield a writer for each patch that may apply."""
    if any(leak.kind == "parameter" for leak in pair.leaks):
        yield partial(_copy_parameters, pair)
    elif pair.leaks and all(leak.file and leak.path for leak in pair.leaks):
        yield partial(_copy_constants, pair)


def _head(path: str) -> str:
    return re.split(r"[.\[]", path)[0]


def _copy_of(edit: FileEdit, code: str, deep: bool) -> str:
    return f"{edit.name('copy', 'deepcopy')}({code})" if deep else f"{code}.copy()"


def _copy_parameters(pair: Pair, draft: PatchDraft) -> tuple[str, str]:
    edit, test = draft.test(pair.polluter)
    names = sorted({_head(leak.path) for leak in pair.leaks} & set(parameters(test)))
    if not names:
        raise CannotEdit("the test does not take the parameter itself")
    edit.at_start(test, [f"{name} = {_copy_of(edit, name, deep=True)}" for name in names])
    return _words(names, test)


def _copy_constants(pair: Pair, draft: PatchDraft) -> tuple[str, str]:
    edit, test = draft.test(pair.polluter)
    places = [(edit, function) for function in code_run_by(edit, test)]
    places += [(edit, other) for other in _doing_the_same(pair, edit, test)]
    places = list(dict.fromkeys([*places, *used_fixtures(draft, edit, test)]))
    by_constant: dict[tuple[str, str], list[Leak]] = {}
    for leak in pair.leaks:
        by_constant.setdefault((leak.module, _head(leak.path)), []).append(leak)
    for (_, head), leaks in by_constant.items():
        deep = any(leak.path != head or leak.kind not in _CONTAINERS for leak in leaks)
        if not sum(_copy_in(*place, leaks[0], deep) for place in places):
            raise CannotEdit(f"the polluter does not take up {head}")
    return _words([head for _, head in by_constant], test)


def _doing_the_same(pair: Pair, edit: FileEdit, test: Function) -> list[Function]:
    """Return the other tests that call the function through which the polluter made the change."""
    through = {frame.function for leak in pair.leaks for frame in leak.stack}
    through &= set(map(last_name, calls_in(test)))
    others = sibling_tests(edit, test)
    return [other for other in others if not through.isdisjoint(map(last_name, calls_in(other)))]


def _copy_in(edit: FileEdit, function: Function, leak: Leak, deep: bool) -> bool:
    """Copy the constant in one function. Returns False if that does not take it up."""
    head = _head(leak.path)
    dotted = [f"{module}.{_head(path)}" for module, path in leak.also_named]
    names = {edit.known_name(each) for each in (f"{leak.module}.{head}", *dotted)}
    names |= {head} - local_names(function) if leak.file == edit.source.path else set()
    nodes = (node for node in walk(*function.body) if isinstance(node, ast.Name | ast.Attribute))
    uses = [node for node in nodes if unparse(node) in names]
    handed = [use for use in uses if _is_handed_over(edit, use)]
    written = [use for use in uses if _is_written(edit, use)]
    # A test that writes to the product's own data means the product to see that.
    if (written and leak.file == edit.source.path) or len(handed) > 1:
        name = edit.free_name(head.lower().lstrip("_"), function)
        edit.at_start(function, [f"{name} = {_copy_of(edit, unparse(uses[0]), deep)}"])
        for use in uses if written else handed:
            edit.replace(use, name)
    elif handed:
        edit.replace(handed[0], _copy_of(edit, unparse(handed[0]), deep))
    else:
        return False
    return True


def _is_handed_over(edit: FileEdit, use: ast.expr) -> bool:
    parent = edit.source.parents[use]
    if isinstance(parent, ast.keyword):
        parent = edit.source.parents[parent]
    if isinstance(parent, ast.Call):
        only_reads = last_name(parent) in ("len", "dict", "list", "set", "sorted", "deepcopy")
        return use is not parent.func and not only_reads and not is_assertion(parent)
    holds = ast.Assign | ast.AnnAssign | ast.Return | ast.Yield | ast.List | ast.Tuple | ast.Dict
    return isinstance(parent, holds) and isinstance(getattr(use, "ctx", None), ast.Load)


def _is_written(edit: FileEdit, use: ast.expr) -> bool:
    for node in edit.source.ancestors(use):
        if not isinstance(node, ast.Attribute | ast.Subscript):
            break
        if not isinstance(node.ctx, ast.Load) or getattr(node, "attr", "") in _MUTATORS:
            return True
    return False


def _words(names: list[str], test: Function) -> tuple[str, str]:
    what = " and ".join(f"`{name}`" for name in names)
    return (
        f"Work on a copy of {names[0]} in {test.name}",
        f"`{test.name}` now gets a copy of {what}, so that the original stays as it is.",
    )
