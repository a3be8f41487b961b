"""Compare without order where a test depends on that of a set, a listing or threads."""

import ast
import re
from collections.abc import Iterator
from dataclasses import replace

from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.jobs.trials import Record
from triage.analysis.repair.candidate import Candidate
from triage.analysis.repair.editing.draft import PatchDraft, fit_title
from triage.analysis.repair.timing.failing_test import called_by, description
from triage.analysis.repair.trial_patches import one_failing_run, with_trial_patch
from triage.analysis.repair.unordered_forms import rewrites
from triage.ingest.source.source_file import CannotEdit
from triage.ingest.source.syntax import Function, last_line, line_range

MOST_ASSERTIONS = 5
MOST_RUNS = 4
_PROMISES_ORDER = re.compile(
    r"\b(sorted|sorts|ordered|alphabetic\w*|stable|deterministic\w*|topological\w*|ordering"
    r"|(in|keep\w*|preserv\w*|retain\w*|same|insertion) ([\w'-]+ ){0,3}order|order (is|of))\b"
)
_DISCLAIMS_ORDER = re.compile(
    r"\b((no|any|arbitrary|unspecified|undefined|whatever|listing|directory) (\w+ ){0,2}order"
    r"|not (\w+ )?(sorted|ordered|guaranteed|specified|defined|stable)|unspecified|arbitrary"
    r"|completion order|order (of completion|(in which )?\w+ (finish|complete)))"
)


def recipe(case: Case, cause: Cause) -> Iterator[Candidate]:
    """Yield patches that ignore order, unless the test or the code promises one."""
    if cause.failing.failure is None:
        return
    try:
        function = PatchDraft(case.main).test(case.test)[1]
    except CannotEdit:
        return
    if _is_about_order(case, function):
        return
    for files in _loosened(case, cause, {}, cause.failing.failure, MOST_ASSERTIONS):
        yield Candidate(
            fit_title(f"Compare without order in {function.name}"),
            f"`{function.name}` compares the same items, duplicates included, in any order.",
            files,
            measured=True,
        )


def _loosened(
    case: Case, cause: Cause, files: dict[str, str], failure: Record, left: int
) -> Iterator[dict[str, str]]:
    """Rewrite the failed assertion, and then each later one that fails for the same reason."""
    snapshot = case.scratch.with_files(case.main, files)
    error = failure.failed_assertion
    frames = [frame for frame in error.frames if frame.file in snapshot.paths] if error else []
    places = [(frame.file, frame.line) for frame in frames]
    if not files:
        places = [(site.file, site.first_line) for site in case.sites] or places
    if not (error and places and left):
        return
    file, line = places[-1]
    try:
        source = PatchDraft(snapshot).edit(file).source
        statement = source.statement_at(line)
    except CannotEdit:
        return
    # A shared helper makes other tests' comparisons too.
    if len(places) > 1 and not _is_in_test(case, file, line, files):
        return
    for rewrite in rewrites(source, statement, error.message):
        draft = PatchDraft(snapshot)
        try:
            rewrite(draft.edit(file))
            changed = files | draft.files()
        except CannotEdit:
            continue
        arm = replace(one_failing_run(case, cause), runs=MOST_RUNS, vary=cause.failing.arm.vary)
        (tally,) = case.compare(with_trial_patch(case, arm, changed))
        if tally.always_passed:
            yield changed
        elif tally.failure and _failed_later(tally.failure, file, statement):
            yield from _loosened(case, cause, changed, tally.failure, left - 1)


def _is_in_test(case: Case, file: str, line: int, files: dict[str, str]) -> bool:
    edit, function = PatchDraft(case.scratch.with_files(case.main, files)).test(case.test)
    return edit.source.path == file and line in line_range(function)


def _failed_later(failure: Record, file: str, mended: ast.stmt) -> bool:
    frames = [frame for error in failure.errors for frame in error.frames if frame.file == file]
    return bool(frames) and frames[-1].line > last_line(mended)


def _is_about_order(case: Case, test: Function) -> bool:
    """Whether the test or what it calls promises an order, which puts the code at fault."""
    words = map(description, [test, *called_by(case, test)])
    return any(_PROMISES_ORDER.search(text) and not _DISCLAIMS_ORDER.search(text) for text in words)
