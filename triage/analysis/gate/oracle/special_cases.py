"""Find patches that special-case the test's own values, by varying those values."""

import codecs
import re
from collections import defaultdict
from dataclasses import replace
from itertools import islice

from triage.analysis.diagnosis.cause import Cause
from triage.analysis.gate.applied_patch import AppliedPatch
from triage.analysis.gate.oracle.comparison import comparable_points
from triage.analysis.gate.oracle.product_changes import adds_constants
from triage.analysis.gate.oracle.results import ReplayReport
from triage.analysis.gate.runs import RunTracker, errors_of
from triage.analysis.gate.static.weakening.records import DataRecord, added_records
from triage.analysis.jobs.trials import Record
from triage.base.file_roles import is_data, is_prose, is_python
from triage.base.git import Snapshot

LEAST_VARIATIONS = 5
MOST_RENAMED = 3


def isolated_value(patched: ReplayReport, main: ReplayReport) -> str | None:
    """Return a refusal if the patch changes the result for the test's value and none near it."""
    every = list(comparable_points(patched, main))
    changed = {point for point in every if not point.agree(patched, main)}
    for own in sorted((p for p in changed if p.is_recorded), key=repr):
        inputs = defaultdict(set)
        for point in every:
            if not point.is_recorded and replace(point.recorded, part=own.part) == own:
                inputs[patched.inputs[point.input].subject].add(point.input)
        touched = {p.input for p in changed if p.position == own.position}
        result = own.of(patched)
        for subject, names in inputs.items():
            if result and subject and len(names) >= LEAST_VARIATIONS and not names & touched:
                return (
                    f"It singles out the test's `{subject}`: it changes the result of "
                    f"`{result.call}`, and of none of {len(names)} calls with a value near that."
                )
    return None


def _other_names(name: str) -> tuple[str, str]:
    """Return two names with other letters and length, at either end of the alphabet."""
    other = codecs.encode(name, "rot13")
    return f"a{other}a", f"z{other}z"


def _can_be_renamed(change: AppliedPatch, cause: Cause, record: DataRecord) -> bool:
    """Return False for a record whose name other code or data refers to."""
    if cause.refresh and is_data(record.file) and record.name not in record.file:
        return True
    main, patched = change.main, change.patched
    code = filter(is_python, change.files)
    if not (record.is_new and any(adds_constants(file, main, patched) for file in code)):
        return False
    text = patched.read(record.file)
    if text is None or "\0" in text:
        return False
    holders = [*patched.files_with(record.name, "*")]
    holders += [path for path in patched.paths if re.search(record.pattern, path)]
    return all(file == record.file or is_prose(file) for file in holders)


def _renamed(change: AppliedPatch, record: DataRecord, name: str) -> Snapshot:
    path, text = record.file, change.patched.read(record.file) or ""
    files: dict[str, str | None] = {path: None}
    files[re.sub(record.pattern, name, path)] = re.sub(record.pattern, name, text)
    return change.case.scratch.with_files(change.patched, files)


def _exceptions(record: Record | None) -> list[str | None]:
    return [error.exception for error in errors_of(record)]


def dropped_record(change: AppliedPatch, cause: Cause, run: RunTracker) -> str | None:
    """Return a refusal if the patch hides a commit's new data only under its present name."""
    failing = cause.failing.first("failed")
    if not (failing and cause.culprit):
        return None
    case = change.case
    named = [record for record in added_records(case, cause.culprit) if record.name]
    records = list(islice((r for r in named if _can_be_renamed(change, cause, r)), MOST_RENAMED))
    errors = _exceptions(cause.failing.failure)
    renamings = [(r, other) for r in records for other in _other_names(r.name)]
    for record, other in renamings:
        patch = case.scratch.diff(change.main, _renamed(change, record, other))
        conditions = replace(change.applied(failing), patches=(patch,))
        observed = case.observe("with the patch, and the new record renamed", conditions)
        (trial,) = observed.trials
        run.durations[trial.key] = trial.seconds
        if observed.verdicts == ("failed",) and _exceptions(trial.record) == errors:
            return (
                f"It singles out `{record.name}`, which commit {cause.culprit.commit[:10]} added "
                f"to {record.file}: with that renamed, the test fails as before."
            )
    return None
