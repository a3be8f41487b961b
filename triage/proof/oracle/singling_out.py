"""Patches that act on the test's own values alone, found by varying those values."""

import codecs
import re
from collections import defaultdict
from dataclasses import replace

from triage.diagnosis.cause import Cause
from triage.proof.change import Change
from triage.proof.oracle.comparison import points
from triage.proof.oracle.results import Replay
from triage.proof.reading.weakening.records import added_records
from triage.source.roles import is_data

LEAST_VARIATIONS = 5
MOST_RENAMED = 3


def isolated_value(patched: Replay, main: Replay) -> str | None:
    """Says so, if the patch changes a result for a value of the test's and for none near it."""
    every = list(points(patched, main))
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
    """With other letters and another length, at either end of the alphabet."""
    other = codecs.encode(name, "rot13")
    return f"a{other}a", f"z{other}z"


def dropped_record(change: Change, cause: Cause, runs: list[str]) -> str | None:
    """Says so, if the patch undoes a commit's new data only under the name that it has now."""
    failing = cause.failing.first("failed")
    if not (failing and cause.culprit and cause.refresh):
        return None
    case = change.case
    records = [r for r in added_records(case, cause.culprit) if r.name and is_data(r.file)]
    renamings = [(r, other) for r in records[:MOST_RENAMED] for other in _other_names(r.name)]
    for record, other in renamings:
        text = change.patched.read(record.file) or ""
        renamed = re.sub(rf"(?<![A-Za-z]){record.name}(?![A-Za-z])", other, text)
        draft = case.drafts.with_files(change.patched, {record.file: renamed})
        patch = case.drafts.diff(change.main, draft)
        conditions = replace(change.applied(failing), patches=(patch,))
        observed = case.observe("with the patch, and the new record renamed", conditions)
        runs.append(observed.trials[0].key)
        if observed.verdicts == ("failed",):
            return (
                f"It singles out `{record.name}`, which commit {cause.culprit.commit[:10]} added "
                f"to {record.file}: with that renamed, the test fails as before."
            )
    return None
