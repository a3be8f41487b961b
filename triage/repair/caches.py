"""Keep a test from meeting what an earlier run left in a cache."""

from collections.abc import Iterator
from functools import partial

from triage.case import Case
from triage.diagnosis.cause import Cause
from triage.repair import compile_caches, isolating
from triage.repair.candidate import Candidate
from triage.repair.editing.draft import Change, Draft, candidates
from triage.repair.screening import one_failing_run, promising


def recipe(case: Case, cause: Cause) -> Iterator[Candidate]:
    is_compile_cache = case.workplace.profile.is_compile_cache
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
    changes = isolating.changes(case, one_failing_run(case, cause).conditions, others)
    if len(others) < len(cause.cache_places):
        changes = (partial(_both, one, other) for one in changes for other in turning_off)
    yield from promising(case, cause, candidates(case.main, changes))


def _both(first: Change, second: Change, draft: Draft) -> tuple[str, str]:
    title, summary = first(draft)
    return title, f"{summary} {second(draft)[1]}"
