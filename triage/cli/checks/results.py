"""The result of one check, and the report that `triage doctor` makes of them all."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, TypeVarTuple

from triage.base.document import Block, Grid, Paragraph, ticked
from triage.base.errors import TriageError
from triage.base.text import count

# "unknown" is for what cannot be learnt without writing, or until another fault is mended.
State = Literal["ok", "unknown", "warning", "broken"]
_WORST_FIRST = ("broken", "warning", "unknown", "ok")


@dataclass(frozen=True)
class CheckResult:
    """One row of the doctor's report."""

    name: str
    state: State
    # For all but "ok": the cause, then the remedy.
    detail: str


CheckOutcome = tuple[State, str]
Arguments = TypeVarTuple("Arguments")


def run_check(
    name: str,
    check: Callable[[*Arguments], CheckOutcome | Iterable[CheckOutcome]],
    *arguments: *Arguments,
) -> list[CheckResult]:
    """Run a check. An exception becomes its result, so that one fault never hides the others."""
    results: list[CheckResult] = []
    try:
        found = check(*arguments)
        verdicts: Iterable[CheckOutcome] = [found] if isinstance(found, tuple) else found
        for verdict in verdicts:
            results.append(CheckResult(name, *verdict))
    except TriageError as error:
        results.append(CheckResult(name, "broken", str(error)))
    except Exception as error:
        # Leave out the exception's text, which may quote a secret.
        message = f"the check itself failed with {type(error).__name__}; please report this"
        results.append(CheckResult(name, "broken", message))
    return results


def nothing_broken(results: Sequence[CheckResult]) -> bool:
    return all(result.state != "broken" for result in results)


def doctor_report(results: Sequence[CheckResult]) -> list[Block]:
    """Return the verdict and the table of results, worst first."""
    broken, warned, unknown, _ = (sum(f.state == s for f in results) for s in _WORST_FIRST)
    rest = [f"{count(warned, 'warning')}."] * bool(warned)
    rest += [f"{unknown} could not be checked."] * bool(unknown)
    ordered = sorted(results, key=lambda result: _WORST_FIRST.index(result.state))
    rows = tuple((each.state, each.name, ticked(each.detail)) for each in ordered)
    verdict = f"{count(broken, 'fault')} to mend." if broken else "Nothing is broken."
    return [Paragraph(" ".join(rest), verdict), Grid(("State", "Check", "Detail"), rows)]


def doctor_json(results: Sequence[CheckResult]) -> dict[str, Any]:
    return {"ok": nothing_broken(results), "checks": list(map(asdict, results))}
