"""Keep a test from meeting what an earlier run left in a cache."""

from collections.abc import Iterator
from functools import partial

from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.repair import compile_caches, temporary_folders
from triage.analysis.repair.candidate import Candidate
from triage.analysis.repair.editing.draft import CandidateWriter, PatchDraft, candidates
from triage.analysis.repair.trial_patches import one_failing_run, promising


def recipe(case: Case, cause: Cause) -> Iterator[Candidate]:
    is_compile_cache = case.job_config.profile.is_compile_cache
    if cause.kind == "order-dependence" and cause.leaks and cause.leaks.confirmed:
        leaks = cause.leaks.items
        if any(leak.module == "files" and is_compile_cache(leak.name) for leak in leaks):
            in_memory = any(leak.restore == ("_dynamo.reset",) for leak in leaks)
            yield from candidates(case.main, compile_caches.changes(case.test, in_memory))
    if cause.kind != "stale-cache" or not cause.cache_places:
        return
    others = [place for place in cause.cache_places if not is_compile_cache(place)]
    turning_off = compile_caches.changes(case.test)
    if not others:
        yield from candidates(case.main, turning_off)
        return
    changes = temporary_folders.changes(case, one_failing_run(case, cause).conditions, others)
    if len(others) < len(cause.cache_places):
        changes = (partial(_both, one, other) for one in changes for other in turning_off)
    yield from promising(case, cause, candidates(case.main, changes))


def _both(first: CandidateWriter, second: CandidateWriter, draft: PatchDraft) -> tuple[str, str]:
    title, summary = first(draft)
    return title, f"{summary} {second(draft)[1]}"
