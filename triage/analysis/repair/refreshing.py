"""Write the measured value in place of an outdated one."""

from collections.abc import Iterator

from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.repair.candidate import Candidate
from triage.analysis.repair.editing.draft import LONGEST_TITLE

_NOUNS = {
    "snapshot": "snapshot",
    "golden-file": "golden file",
    "benchmark": "benchmark baseline",
    "literal": "expected value",
}


def recipe(case: Case, cause: Cause) -> Iterator[Candidate]:
    refresh, culprit = cause.refresh, cause.culprit
    if cause.kind != "outdated-expectation" or not refresh or refresh.held or not culprit:
        return
    what = f"Refresh the {_NOUNS[refresh.kind]}{'s' if refresh.count > 1 else ''}"
    title = f"{what} of {case.test.rpartition('::')[2].partition('[')[0]}"
    summary = f"{what} after commit {culprit.commit[:10]}. {refresh.sentence}"
    yield Candidate(
        title if len(title) <= LONGEST_TITLE else what, summary, refresh.files(case.main)
    )
