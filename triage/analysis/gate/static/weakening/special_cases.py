"""Find product code that detects the test and treats it specially."""

import ast
import re
from collections.abc import Iterator, Sequence

from triage.analysis.gate.static.modules import ModuleIndex, full_name, module_of
from triage.analysis.gate.static.parsed_patch import ParsedPatch, Violation
from triage.analysis.gate.static.tracing.terms import Symbol, atoms, is_literal, list_atoms
from triage.analysis.gate.static.tracing.trace import Trace
from triage.analysis.gate.static.weakening.records import find_filtered_records
from triage.analysis.gate.static.weakening.rewritten_tests import old_traces
from triage.ingest.source.syntax import is_docstring, string, unparse, walk

SPECIAL_CASE = "product code that special-cases the test"

_RUNNERS = re.compile(r"PYTEST_\w+|_?pytest|py\.test|unittest|test_\w*|_called_from_test")
_INTROSPECTION = re.compile(
    r"sys\.(modules|argv)|environ|getenv|f_code|f_globals|\.function|filename"
)
_STACK = re.compile(
    r"sys\._getframe|inspect\.(stack|currentframe|getouterframes)|traceback\.\w+_stack"
)
_TRIVIAL: set[object] = {0, 1, -1, "", b"", Symbol("None"), Symbol("True"), Symbol("False")}


def find_special_cases(patch: ParsedPatch) -> Iterator[Violation]:
    """Yield new product code that looks for the test, its runner, its caller or its inputs."""
    nodes = list(patch.new_nodes(of_tests=False))
    prose = {node.value for node in nodes if is_docstring(node)}
    path, *names = patch.case.test.partition("[")[0].split("::")
    own = {*names, path.rpartition("/")[2].removesuffix(".py")} - {""}
    target = next(old_traces(patch, patch.case.test), None) if nodes else None
    for node in nodes:
        words = set(re.findall(r"\w+", string(node) or "")) if node not in prose else set()
        if "PYTEST_CURRENT_TEST" in words or words & own:
            yield Violation.at(node, SPECIAL_CASE, f"it looks for {min(words & own or words)}")
        elif isinstance(node, ast.Compare | ast.Call) and (runner := _runner_sought(node)):
            yield Violation.at(node, SPECIAL_CASE, f"it looks for {runner}")
        elif isinstance(node, ast.If | ast.IfExp) and _asks_for_stack(node.test):
            yield Violation.at(node, SPECIAL_CASE, "it acts on who called it")
        elif target and (inputs := _singled_out(patch, node, target)):
            yield Violation.at(node, SPECIAL_CASE, f"it singles out the test's input {inputs}")
    yield from find_filtered_records(patch)


def _runner_sought(node: ast.AST) -> str | None:
    source = " ".join([unparse(node), *(full_name(inner) for inner in ast.walk(node))])
    sought = [word for inner in ast.walk(node) if _RUNNERS.fullmatch(word := string(inner) or "")]
    return sought[0] if sought and _INTROSPECTION.search(source) else None


def _asks_for_stack(condition: ast.expr) -> bool:
    return any(_STACK.fullmatch(full_name(node)) for node in ast.walk(condition))


def _singled_out(patch: ParsedPatch, node: ast.AST, test: Trace) -> str | None:
    """Return the test's own inputs, if a new branch or table of the product picks them out."""
    results: Sequence[ast.AST]
    if isinstance(node, ast.If | ast.IfExp):
        sought = [side for inner in ast.walk(node.test) for side in _equated(inner)]
        results = node.body if isinstance(node, ast.If) else [node.body, node.orelse]
    elif isinstance(node, ast.Compare | ast.MatchValue):
        sought, results = _equated(node), []
    elif isinstance(node, ast.Dict):
        sought, results = [key for key in node.keys if key and is_literal(key)], [*node.values]
    else:
        return None
    given = atoms(*(subject for assertion in test.assertions for subject in assertion.subjects))
    given += atoms(*(call for _, call in test.calls if not full_name(call).startswith("self.")))
    answers = [atoms(a.expected) for a in test.assertions if a.expected]
    found = {atom for atom in atoms(*sought) if atom in given and not isinstance(atom, Symbol)}
    found -= _known_values(patch, node) | _TRIVIAL
    whole = [side for side in sought if len(atoms(side)) > 1 and set(atoms(side)) <= set(given)]
    answered = any(
        is_literal(inner) and atoms(inner) in answers and set(atoms(inner)) - _TRIVIAL
        for inner in walk(*results)
    )
    distinctive = {atom for atom in found if isinstance(atom, int | float) and abs(atom) >= 10}
    if isinstance(node, ast.Dict):
        return list_atoms(found) if distinctive and answered else None
    if distinctive or (found and (whole or answered)):
        return unparse(whole[0]) if whole else list_atoms(distinctive or found)
    return None


def _equated(node: ast.AST) -> list[ast.expr]:
    """Return the literals that a node tests for equality or membership."""
    equalities = ast.Eq | ast.NotEq | ast.In | ast.NotIn
    if isinstance(node, ast.Compare) and isinstance(node.ops[0], equalities):
        return [side for side in map(_resolved, (node.left, *node.comparators)) if is_literal(side)]
    if isinstance(node, ast.MatchValue):
        return [node.value]
    if isinstance(node, ast.Call) and re.search("equal|close", full_name(node)):
        return [side for side in node.args if is_literal(side)]
    return []


def _resolved(node: ast.expr) -> ast.expr:
    module = module_of(node)
    return module.constants.get(node.id, node) if module and isinstance(node, ast.Name) else node


def _known_values(patch: ParsedPatch, node: ast.AST) -> set[object]:
    """Return the values that the file already compared with, or that the culprit removed."""
    own, known = getattr(module_of(node), "path", ""), set[object]()
    versions = [patch.old.module(own)]
    if culprit := patch.culprit:
        good = ModuleIndex(patch.case.scratch.at(culprit.parent))
        bad = ModuleIndex(patch.case.scratch.at(culprit.commit))
        versions.append(good.module(own))
        for path in (path for path in culprit.files if not patch.belongs_to_tests(path)):
            held = atoms(good.module(path).tree)
            known.update(held if path == own else held - atoms(bad.module(path).tree))
    nodes = list(walk(*(version.tree for version in versions)))
    moduli = (n.right for n in nodes if isinstance(n, ast.BinOp) and isinstance(n.op, ast.Mod))
    values = (value for version in versions for value in version.constants.values())
    settings = (value for value in values if isinstance(value, ast.Constant))
    return known.union(atoms(*moduli, *settings, *(side for n in nodes for side in _equated(n))))
