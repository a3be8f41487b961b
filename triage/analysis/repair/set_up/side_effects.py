"""Tell set-up from an ordinary use of the product that happens to fill the product's own state."""

import ast
from collections.abc import Iterable, Sequence

from triage.analysis.diagnosis.findings import Leak
from triage.analysis.jobs.trials import RecordedError
from triage.analysis.repair.set_up.reading import WrittenTest
from triage.analysis.repair.set_up.slicing import sounds_like_set_up
from triage.analysis.repair.set_up.steps import Step
from triage.base.document import listed, ticked
from triage.base.file_roles import belongs_to_tests
from triage.ingest.source.syntax import calls_in, last_name, strings_in


def is_products_own(leak: Leak) -> bool:
    """Whether a module of the product holds the state, and not a test, a fixture or a library."""
    return bool(leak.file and not belongs_to_tests(leak.file) and not leak.shared_by)


def filled_in_passing(
    chosen: Sequence[Step], test: WrittenTest, needed: Sequence[Leak]
) -> list[Leak]:
    """Return the product's needed state, if nothing shows that the steps are meant to make it."""
    keys = {key.strip("'\"") for leak in needed for key in leak.keys}
    named = keys | set(strings_in(test.function))
    if any(_is_deliberate(step, named) for step in chosen):
        return []
    return list(filter(is_products_own, needed))


def _is_deliberate(step: Step, named: set[str]) -> bool:
    """Whether a step is there for its effect and not its result, or names what the test needs."""
    for_result = step.kind == "checked-call" or isinstance(step.statement, ast.Assign)
    return (
        not for_result
        or step.stores_outside
        or sounds_like_set_up(step.statement)
        or not named.isdisjoint(strings_in(step.statement))
    )


def fails_in_same_call(
    chosen: Sequence[Step], test: WrittenTest, errors: Iterable[RecordedError]
) -> bool:
    """Whether the product raises the error, in a test that calls what each of the steps calls."""
    raised = any(
        not belongs_to_tests(frame.file) for error in errors for frame in error.frames[-1:]
    )
    own = set(map(last_name, calls_in(test.function)))
    called = (last_name(getattr(step.statement, "value", None)) for step in chosen)
    return raised and own.issuperset(called)


def warning(state: Sequence[Leak]) -> str:
    """Return the sentences that a patch's summary ends with, if it relies on such state."""
    if not state:
        return ""
    what = listed(dict.fromkeys(ticked(leak.description) for leak in state))
    return (
        f" This may hide a bug in the product: the set-up is an ordinary call that also changes"
        f" {what}. If the test's own calls should work in a new process, fix the product instead."
    )
