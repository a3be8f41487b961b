"""Move set-up out of the test that holds it, or have a class run the set-up that it inherits."""

import ast
from dataclasses import dataclass

from triage.analysis.repair.editing.draft import PatchDraft
from triage.analysis.repair.editing.edit import FileEdit
from triage.analysis.repair.set_up.copying import Plan, discarding
from triage.analysis.repair.set_up.names import fixture_name, helper_name
from triage.analysis.repair.set_up.reading import WrittenTest
from triage.analysis.repair.set_up.steps import Step, unindented
from triage.ingest.source.assertions import is_assertion
from triage.ingest.source.definitions import definition_of
from triage.ingest.source.source_file import CannotEdit, body_statements
from triage.ingest.source.syntax import (
    Function,
    first_line,
    last_line,
    last_name,
    local_names,
    names_in,
    parameters,
    walk,
)


def call_inherited(node_id: str, method: str, draft: PatchDraft) -> tuple[str, str]:
    """Have a set-up of the test's class begin with the one that it overrides."""
    test = WrittenTest.read(draft, node_id)
    own = test.method(method)
    if not own or method in map(last_name, walk(own)) or not _is_inherited(draft, test, method):
        raise CannotEdit(f"{method} hides no other")
    call = f"super().{method}({', '.join(parameters(own)[1:])})"
    awaiting = "await " * isinstance(own, ast.AsyncFunctionDef)
    draft.edit(test.home.path).at_start(own, [awaiting + call])
    return (
        f"Run the inherited {method} for {test.function.name}",
        f"`{method}` now calls the `{method}` that it overrides.",
    )


def _is_inherited(draft: PatchDraft, test: WrittenTest, method: str) -> bool:
    """Whether a base of the test's class, as far as the project has it, defines the method."""
    bases = map(ast.unparse, test.owner.bases if test.owner else ())
    return any(definition_of(draft.snapshot, f"{test.home.path}::{b}::{method}") for b in bases)


def _lines(edit: FileEdit, statements: list[ast.stmt]) -> list[str]:
    """Return the lines of neighbouring statements, with the comments and gaps between them."""
    lines, source = [], edit.source
    for previous, node in zip([None, *statements], statements, strict=False):
        between = source.lines[last_line(previous) : first_line(node) - 1] if previous else []
        step = Step(source, None, node, unindented(source, node))
        lines += [*(line.strip() for line in between), *step.lines()]
        lines[-1] += source.after(node)
    return lines


def _function(head: list[str], body: list[str]) -> list[str]:
    return [*head, *(f"\t{line}" for line in body)]


@dataclass(frozen=True)
class _Span:
    """The neighbouring statements of an earlier test that hold all the steps of a plan."""

    edit: FileEdit
    test: WrittenTest
    earlier: Function
    statements: list[ast.stmt]

    @classmethod
    def of(cls, plan: Plan, draft: PatchDraft) -> "_Span":
        test = WrittenTest.read(draft, plan.test)
        edit, earlier = draft.test(plan.prerequisites[-1])
        steps = [step for step in plan.steps if step.kind != "fixture"]
        if test.is_inherited or not steps or any(s.source.path != test.home.path for s in steps):
            raise CannotEdit("the steps are from another file")
        first, last = min(s.node.lineno for s in steps), max(s.node.lineno for s in steps)
        found = [n for n in earlier.body if first_line(n) <= last and first <= last_line(n)]
        if not found or first < first_line(found[0]) or last > last_line(found[-1]):
            raise CannotEdit("the steps are not in one test")
        if any(is_assertion(n) or isinstance(n, ast.Await | ast.Return) for n in walk(*found)):
            raise CannotEdit("more than set-up would move")
        return cls(edit, test, earlier, found)

    @property
    def _stored(self) -> list[str]:
        nodes = (node for each in self.statements for node in ast.walk(each))
        names = (n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
        return list(dict.fromkeys(names))

    @property
    def inputs(self) -> list[str]:
        """The earlier test's parameters that the statements read."""
        read = names_in(*self.statements)
        before = self.earlier.body[: self.earlier.body.index(self.statements[0])]
        if (names_in(*before) & local_names(self.earlier) & read) - {*parameters(self.earlier)}:
            raise CannotEdit("the statements read the test's variables")
        return [name for name in parameters(self.earlier) if name in read]

    @property
    def outputs(self) -> list[str]:
        """The variables that the rest of the earlier test reads."""
        rest = self.earlier.body[self.earlier.body.index(self.statements[-1]) + 1 :]
        return [name for name in self._stored if name in names_in(*rest)]

    def body(self) -> list[str]:
        returning = [f"return {', '.join(self.outputs)}"] if self.outputs else []
        return [*_lines(self.edit, self.statements), *returning]

    def insert_function(self, head: list[str]) -> None:
        self.edit.define(_function(head, self.body()), None)

    def remove(self) -> None:
        if len(self.statements) == len(body_statements(self.earlier)):
            raise CannotEdit("nothing would be left of the earlier test")
        source = self.edit.source
        end = last_line(self.statements[-1]) + 1
        while end < last_line(self.earlier) and not source.lines[end - 1].strip():
            end += 1
        start = source.line_start(first_line(self.statements[0]))
        self.edit.replace_text(start, source.line_start(end), "")


def into_helper(plan: Plan, draft: PatchDraft) -> tuple[str, str]:
    """Move the steps into a function that both tests call."""
    span = _Span.of(plan, draft)
    edit, test, inputs = span.edit, span.test, span.inputs
    name = helper_name(plan.steps, edit.source)
    if "self" in inputs:
        if test.owner is None or span.earlier not in test.owner.body:
            raise CannotEdit("the steps belong to another class")
        edit.define(_function([f"def {name}({', '.join(inputs)}):"], span.body()), test.owner)
        call = f"self.{name}({', '.join(inputs[1:])})"
    else:
        call = f"{name}({', '.join(inputs)})"
        span.insert_function([f"def {call}:"])
    receiving = f"{', '.join(span.outputs)} = " if span.outputs else ""
    edit.replace_span(span.statements[0], span.statements[-1], receiving + call)
    edit.add_parameters(test.function, inputs)
    edit.at_start(test.function, [call, *(discarding(test.function) * plan.discards_output)])
    return (
        f"Share the set-up of an earlier test with {test.function.name}",
        f"The set-up of {plan.earlier} moves to `{name}`, which `{test.function.name}` calls too.",
    )


def into_single_set_up(plan: Plan, draft: PatchDraft) -> tuple[str, str]:
    """Move steps that must not be repeated into a fixture or class set-up, which runs once."""
    span = _Span.of(plan, draft)
    edit, test, outputs = span.edit, span.test, span.outputs
    if span.inputs or len(outputs) > (not test.is_unittest):
        raise CannotEdit("the steps are tied to their test")
    if test.is_unittest and test.owner:
        name = "setUpClass"
        if span.earlier not in test.owner.body:
            raise CannotEdit("the tests share no class")
        if present := test.method(name):
            edit.insert_after(present.body[-1], span.body())
        else:
            body = ["super().setUpClass()", *span.body()]
            edit.define(_function(["@classmethod", "def setUpClass(cls):"], body), test.owner, True)
    else:
        name = outputs[0] if outputs else fixture_name(plan.steps, edit.source)
        if name in edit.source.definitions or name in edit.source.constants:
            raise CannotEdit(f"{name} means something else here")
        # A module's fixture is built again whenever another file's test has run in between.
        scope = f"scope={edit.source.string('session')}"
        span.insert_function([f"@{edit.name('pytest', 'fixture')}({scope})", f"def {name}():"])
        edit.add_parameters(test.function, [name])
        _add_parameter(edit, span.earlier, name)
    span.remove()
    return (
        f"Share the set-up of an earlier test with {test.function.name}",
        f"The set-up of {plan.earlier} moves to `{name}`, which runs once for both tests.",
    )


def _add_parameter(edit: FileEdit, function: Function, name: str) -> None:
    """Add a parameter that takes the place of a variable, which `add_parameters` would refuse."""
    if function.args.defaults or function.args.kwonlyargs:
        raise CannotEdit(f"{function.name} has optional parameters")
    if function.args.args:
        edit.append(function.args.args[-1], name)
    else:
        at = edit.source.text.index("(", edit.source.start(function)) + 1
        edit.replace_text(at, at, name)
