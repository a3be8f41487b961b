"""Write a looser bound into each of the ways in which tests compare floats."""

import ast
from collections.abc import Sequence
from dataclasses import replace

from triage.analysis.diagnosis.numerics.probe_plan import formula_in, reached_from
from triage.analysis.diagnosis.numerics.sentences import figure
from triage.analysis.diagnosis.values import (
    StackStep,
    argument,
    condition_of,
    latest_value,
    sides_of,
)
from triage.analysis.repair.bound_arguments import (
    BoundValue,
    Loosening,
    append,
    change,
    for_caller,
    give,
)
from triage.analysis.repair.editing.draft import PatchDraft
from triage.ingest.source.source_file import CannotEdit
from triage.ingest.source.syntax import calls_in, last_name

# The keyword and position of the relative bound, then of the absolute one.
_NUMPY = (("rtol", 2), ("atol", 3))
_ARGUMENTS: dict[tuple[str, str], tuple[tuple[str, int | None], ...]] = {
    ("allclose", "assert_allclose"): _NUMPY,
    ("allclose", "allclose"): _NUMPY,
    ("allclose", "isclose"): _NUMPY,
    ("allclose", "same"): (("tol", 4), ("tol", 4)),
    ("isclose", "isclose"): (("rel_tol", None), ("abs_tol", None)),
    ("approx", "approx"): (("rel", 1), ("abs", 2)),
}
Steps = Sequence[StackStep]
Wanted = Sequence[Loosening]


def loosen(draft: PatchDraft, steps: Steps, wanted: Wanted) -> None:
    """Edit the comparison at the last step so that it allows the wanted bounds."""
    idioms = {"formula": _formula, "torch": _torch, "places": _places, "decimal": _decimal}
    idiom = wanted[0].measured.own.idiom
    idioms.get(idiom, _exact if idiom == "exact" else _by_keyword)(draft, steps, wanted)


def _call_named(step: StackStep, *names: str) -> ast.Call:
    calls = [call for call in calls_in(step.statement) if last_name(call) in names]
    if len(calls) != 1:
        raise CannotEdit("the statement does not make exactly one comparison")
    return calls[0]


def _by_keyword(draft: PatchDraft, steps: Steps, wanted: Wanted) -> None:
    own, kind = wanted[0].measured.own, wanted[0].kind
    call = _call_named(steps[-1], *(name for idiom, name in _ARGUMENTS if idiom == own.idiom))
    name, position = _ARGUMENTS[own.idiom, last_name(call)][kind == "absolute"]
    value = BoundValue.of(name, wanted)
    if given := argument(call, name, position):
        change(draft, steps, given, value)
        return
    give(draft, steps, call, value, figure(wanted[0].measured.bound(kind)))
    # Given `abs` alone, approx drops its relative bound.
    if name == "abs" and not argument(call, "rel", 1):
        append(draft, steps[-1], call, f"rel={figure(own.rtol)}")


def _torch(draft: PatchDraft, steps: Steps, wanted: Wanted) -> None:
    """Loosen a PyTorch comparison, which takes both bounds or neither, also through helpers."""
    step, own = steps[-1], wanted[0].measured.own
    call = step.statement.value if isinstance(step.statement, ast.Expr) else None
    if not isinstance(call, ast.Call):
        raise CannotEdit("the comparison is not a statement of its own")
    name, other = ("rtol", "atol") if wanted[0].kind == "relative" else ("atol", "rtol")
    value, kept = BoundValue.of(name, wanted), argument(call, other)
    if (given := argument(call, name)) and not _is_unset(steps, given):
        change(draft, steps, given, value)
        return
    same = tuple((one.condition, figure(getattr(one.measured.own, other))) for one in wanted)
    if given and kept:
        change(draft, steps, given, value)
        change(draft, steps, kept, BoundValue(other, same))
    elif value.is_conditional or len(steps) > 1:
        give(draft, steps, call, value, "None")
        give(draft, steps, call, BoundValue(other, same), "None")
    else:
        append(
            draft, step, call, f"{name}={value.spelled('')}, {other}={figure(getattr(own, other))}"
        )


def _is_unset(steps: Steps, given: ast.expr) -> bool:
    """Whether a helper hands on a bound that its caller left at None."""
    if not isinstance(given, ast.Name) or len(steps) < 2:
        return False
    defaults = [*steps[-1].function.args.defaults, *steps[-1].function.args.kw_defaults]
    stated = any(argument(call, given.id) for call in calls_in(steps[-2].statement))
    return not stated and any(getattr(default, "value", 0) is None for default in defaults)


def _digits(wanted: Wanted, name: str, factor: float) -> BoundValue | None:
    """Return the most digits that cover the error, for a bound of `factor / 10**digits`."""
    choices = []
    for one in wanted:
        least, most = 1.25 * one.measured.needed(one.kind), one.measured.ceiling(one.kind)
        fitting = [digits for digits in range(20) if least <= factor / 10**digits <= most]
        if not fitting:
            return None
        choices.append((one.condition, str(fitting[-1])))
    return BoundValue(name, tuple(choices))


def _places(draft: PatchDraft, steps: Steps, wanted: Wanted) -> None:
    step = steps[-1]
    call = _call_named(step, "assertAlmostEqual")
    delta, places = argument(call, "delta", 4), argument(call, "places", 2)
    value, old = BoundValue.of("delta", wanted), figure(wanted[0].measured.own.atol)
    if delta:
        change(draft, steps, delta, value)
    elif places is None:
        give(draft, steps, call, value, old)
    elif not isinstance(places, ast.Constant) and (digits := _digits(wanted, "places", 0.5)):
        change(draft, steps, places, digits)
    elif isinstance(places, ast.Constant) and len(call.args) <= 3:
        # Places go by tens, which is nearly always further than the error does.
        whole = next((keyword for keyword in call.keywords if keyword.value is places), places)
        draft.edit(step.source.path).replace(whole, f"delta={for_caller(draft, steps, value, old)}")
    else:
        raise CannotEdit("no number of places fits the error")


def _decimal(draft: PatchDraft, steps: Steps, wanted: Wanted) -> None:
    step = steps[-1]
    call = _call_named(step, "assert_almost_equal", "assert_array_almost_equal")
    given, digits = argument(call, "decimal", 2), _digits(wanted, "decimal", 1.5)
    if given and digits:
        change(draft, steps, given, digits)
        return
    atol = for_caller(
        draft, steps, BoundValue.of("atol", wanted), figure(wanted[0].measured.own.atol)
    )
    _call_instead(draft, step, call, ("numpy", "testing.assert_allclose"), f"rtol=0, atol={atol}")


def _exact(draft: PatchDraft, steps: Steps, wanted: Wanted) -> None:
    step, is_relative = steps[-1], wanted[0].kind == "relative"
    edit, condition = draft.edit(step.source.path), condition_of(step)
    sides = sides_of(condition)
    if condition is None or not sides:
        raise CannotEdit("the two sides were not found")
    called = last_name(condition)
    if called == "assertEqual" and isinstance(condition, ast.Call):
        if is_relative or not isinstance(condition.func, ast.Attribute):
            raise CannotEdit("assertAlmostEqual has only an absolute bound")
        edit.replace(condition.func, f"{step.source.code(condition.func.value)}.assertAlmostEqual")
        give(draft, steps, condition, BoundValue.of("delta", wanted), "0")
        return
    bound = for_caller(draft, steps, BoundValue.of("rtol" if is_relative else "atol", wanted), "0")
    rtol, atol = (bound, "0") if is_relative else ("0", bound)
    if isinstance(condition, ast.Call):
        function = ("torch" if called == "equal" else "numpy", "allclose")
        function = ("numpy", "testing.assert_allclose") if "assert" in called else function
        _call_instead(draft, step, condition, function, f"rtol={rtol}, atol={atol}")
    else:
        approx = edit.name("pytest", "approx", step.statement)
        edit.replace(sides[1], f"{approx}({step.source.code(sides[1])}, rel={rtol}, abs={atol})")


def _call_instead(
    draft: PatchDraft, step: StackStep, call: ast.Call, function: tuple[str, str], bounds: str
) -> None:
    edit = draft.edit(step.source.path)
    if len(call.args) < 2:
        raise CannotEdit("the two sides were not found")
    messages = [keyword for keyword in call.keywords if keyword.arg == "err_msg"]
    arguments = [*map(step.source.code, call.args[:2]), bounds, *map(step.source.code, messages)]
    edit.replace(call, f"{edit.name(*function, step.statement)}({', '.join(arguments)})")


def _formula(draft: PatchDraft, steps: Steps, wanted: Wanted) -> None:
    step, own = steps[-1], wanted[0].measured.own
    reached = reached_from(draft.snapshot, [(step.source, step.function)], ())
    formulas = (formula_in(node, step.function, reached) for node in ast.walk(step.statement))
    limit = next((found.limit for found in formulas if found and found.name == own.formula), None)
    if limit is None:
        raise CannotEdit("the formula was not found")
    worked_out = latest_value(step.function, limit) if isinstance(limit, ast.Name) else limit
    if isinstance(worked_out, ast.BinOp):
        limit, factor = _factor_of(worked_out)
        scale = factor / own.limit
        wanted = [replace(one, bound=one.bound * scale) for one in wanted]
    change(draft, steps, limit, BoundValue.of("tolerance", wanted))


def _factor_of(limit: ast.BinOp) -> tuple[ast.expr, float]:
    """Find the number in a limit such as `1e-6 * abs(expected)`."""
    for side in (limit.left, limit.right) if isinstance(limit.op, ast.Mult) else ():
        if isinstance(side, ast.Constant) and isinstance(side.value, int | float):
            return side, side.value
    raise CannotEdit("the limit has no single factor")
