"""Put a new bound where only the failing comparison will see it."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass

from triage.analysis.diagnosis.findings import BoundKind
from triage.analysis.diagnosis.numerics.error_model import MeasuredComparison
from triage.analysis.diagnosis.numerics.sentences import figure
from triage.analysis.diagnosis.values import (
    StackStep,
    argument,
    assignments,
    call_of_helper,
    position_of,
)
from triage.analysis.repair.editing.draft import PatchDraft
from triage.ingest.source.source_file import CannotEdit
from triage.ingest.source.syntax import last_name, parameters


@dataclass(frozen=True)
class Loosening:
    """A comparison, and the looser bound that it is to get."""

    measured: MeasuredComparison
    kind: BoundKind
    bound: float
    # Source that is true only for the failing dtype and device; empty if there are no others.
    condition: str


@dataclass(frozen=True)
class BoundValue:
    """The source of a new argument, under each condition."""

    name: str
    choices: tuple[tuple[str, str], ...]

    @classmethod
    def of(cls, name: str, wanted: Sequence[Loosening]) -> "BoundValue":
        ordered = sorted(wanted, key=lambda one: one.bound)
        return cls(name, tuple({one.condition: figure(one.bound) for one in ordered}.items()))

    @property
    def is_conditional(self) -> bool:
        return all(condition for condition, _ in self.choices)

    def spelled(self, otherwise: str) -> str:
        """Write the value, with `otherwise` for when none of its conditions holds."""
        if not self.is_conditional:
            return self.choices[-1][1]
        return "".join(f"{new} if {when} else " for when, new in self.choices) + otherwise


def give(
    draft: PatchDraft, steps: Sequence[StackStep], call: ast.Call, value: BoundValue, default: str
) -> None:
    """Add an argument that the last step's call does not have."""
    passes_on = any(keyword.arg is None for keyword in call.keywords)
    if len(steps) > 1 and passes_on and steps[-1].function.args.kwarg:
        _hand_down(draft, steps, value.name, value, default)
    elif passes_on:
        raise CannotEdit("the call's arguments come from a dictionary")
    else:
        append(draft, steps[-1], call, f"{value.name}={for_caller(draft, steps, value, default)}")


def change(draft: PatchDraft, steps: Sequence[StackStep], old: ast.expr, value: BoundValue) -> None:
    """Give another value to an expression of the last step."""
    step = steps[-1]
    if isinstance(old, ast.Name):
        assigned = assignments(step.function, old.id)
        if len(steps) > 1 and not assigned and old.id in parameters(step.function):
            _hand_down(draft, steps, old.id, value, _default(step, old.id))
            return
        uses = [n for n in ast.walk(step.function) if getattr(n, "id", None) == old.id]
        if len(assigned) == 1 and len(uses) == 2 and not value.is_conditional:
            old = assigned[0]
    if isinstance(old, ast.IfExp) and not value.is_conditional:
        raise CannotEdit("the bound depends on something that was not observed")
    code = for_caller(draft, steps, value, step.source.code(old))
    parent = next(step.source.ancestors(old))
    bare = " if " not in code or not isinstance(parent, ast.Compare | ast.BinOp)
    draft.edit(step.source.path).replace(old, code if bare else f"({code})")


def for_caller(draft: PatchDraft, steps: Sequence[StackStep], value: BoundValue, old: str) -> str:
    """Return the code for the last step. A shared helper gets a parameter, by default `old`."""
    step = steps[-1]
    if len(steps) == 1 or not (value.is_conditional or _is_shared(draft, step)):
        return value.spelled(old)
    edit, given = draft.edit(step.source.path), step.function.args
    if given.kwarg or given.kwonlyargs or given.vararg or not given.args:
        raise CannotEdit(f"{step.function.name} has no place for a further parameter")
    if not edit.is_global(old, step.function):
        raise CannotEdit("the helper works its bound out")
    name = edit.free_name(value.name, step.function)
    edit.append(given.defaults[-1] if given.defaults else given.args[-1], f"{name}={old}")
    _hand_down(draft, steps, name, value, old)
    return name


def append(draft: PatchDraft, step: StackStep, call: ast.Call, code: str) -> None:
    """Add code after the call's last argument."""
    given: list[ast.expr | ast.keyword] = [*call.args, *call.keywords]
    if not given:
        raise CannotEdit("the call has no arguments")
    draft.edit(step.source.path).append(max(given, key=step.source.end), code)


def _hand_down(
    draft: PatchDraft, steps: Sequence[StackStep], name: str, value: BoundValue, default: str
) -> None:
    """Have the caller of the last step's function give the value."""
    helper, call = steps[-1].function, call_of_helper(steps)
    if call is None:
        raise CannotEdit(f"the call of {helper.name} was not found")
    given = argument(call, name, position_of(helper, name))
    if given is None:
        give(draft, steps[:-1], call, BoundValue(name, value.choices), default)
    else:
        change(draft, steps[:-1], given, value)


def _default(step: StackStep, name: str) -> str:
    given = step.function.args
    positional = zip(
        reversed(given.posonlyargs + given.args), reversed(given.defaults), strict=False
    )
    pairs = [*positional, *zip(given.kwonlyargs, given.kw_defaults, strict=True)]
    return next((step.source.code(value) for arg, value in pairs if arg.arg == name and value), "")


def _is_shared(draft: PatchDraft, step: StackStep) -> bool:
    name = step.function.name
    uses = [node for node in ast.walk(step.source.tree) if not isinstance(node, ast.Call)]
    if sum(last_name(node) == name for node in uses) != 1:
        return True
    return draft.snapshot.files_with(name) != [step.source.path]
