"""Follow a failure back through a commit that renamed or moved its tests."""

from collections.abc import Sequence
from dataclasses import replace

from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.diagnosis.contrast import rerun_failing
from triage.analysis.jobs.arms import Tally
from triage.analysis.jobs.trials import Conditions
from triage.base.file_roles import belongs_to_tests
from triage.base.git import Snapshot
from triage.base.pytest_ids import NodeId
from triage.base.scratch_repository import ScratchRepository
from triage.ingest.source.definitions import definition_of
from triage.ingest.source.sites import renamed_function


def before_renaming(case: Case, cause: Cause) -> tuple[Case, Cause] | None:
    """Return the failure under the tests' earlier ids, if bisection hit their renaming."""
    found = cause.turn
    commit = found.oldest if found and (found.commit or found.gap == "never-differed") else None
    parent = commit and case.scratch.source.resolve(f"{commit}^")
    if not (commit and parent):
        return None
    now = cause.failing.arm.conditions
    ids = earlier_ids(case.scratch, now, parent, commit)
    if all(test == earlier for test, earlier in ids.items()):
        return None

    def renamed(tally: Tally) -> Tally:
        before = tuple(ids.get(test, test) for test in tally.arm.conditions.before)
        arm = tally.arm.but(commit=parent, target=ids[now.target], before=before)
        return replace(tally, arm=arm)

    moved = NodeId.parse(now.target).file != NodeId.parse(ids[now.target]).file
    if case.expected and moved:
        # Statements are followed only within a file, so the exception and message have to match.
        case = replace(case, expected=replace(case.expected, sites=()))
    control, pinned = (tally and renamed(tally) for tally in (cause.control, cause.pinned))
    cause = replace(cause, failing=renamed(cause.failing), control=control, pinned=pinned)
    if not rerun_failing(case, cause.failing, "renamed", fresh=False).failed:
        return None
    return case, replace(cause, turn=None, culprit=None)


def earlier_ids(scratch: ScratchRepository, run: Conditions, old: str, new: str) -> dict[str, str]:
    """Map each test of a run at the commit `new` to its id at `old`."""
    before, after = scratch.at(old), scratch.at(new)
    files = [file for file in scratch.changed_files(before, after) if file in before.paths]
    files = [file for file in files if file.endswith(".py") and belongs_to_tests(file)]
    return {test: _earlier_id(test, before, after, files) for test in (*run.before, run.target)}


def _earlier_id(test: str, old: Snapshot, new: Snapshot, changed: Sequence[str]) -> str:
    """Return the test's id at `old`: the same one if it was there already, or is new."""
    defined = definition_of(new, test) if "::" in test else None
    if defined is None or definition_of(old, test):
        return test
    node, source = NodeId.parse(test), new.read(defined.file) or ""
    for file in sorted(changed, key=lambda file: file != defined.file):
        earlier = renamed_function(defined.function, source, old.read(file) or "")
        if earlier and not definition_of(new, "::".join([file, *earlier.split(".")])):
            *classes, name = earlier.split(".")
            *new_classes, new_name = defined.function.split(".")
            # Generated classes and tests add to the names that the source gives them.
            suffix = "::".join(node.classes).removeprefix("::".join(new_classes))
            suite = "::".join(classes) + suffix
            return "::".join(filter(None, (file, suite, name + node.name.removeprefix(new_name))))
    return test
