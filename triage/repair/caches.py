"""Keep a test from meeting what an earlier run left in a cache."""

from collections.abc import Iterator

from triage.case import Case
from triage.diagnosis.cause import Cause
from triage.repair import compile_caches
from triage.repair.candidate import Candidate
from triage.repair.editing.draft import candidates


def recipe(case: Case, cause: Cause) -> Iterator[Candidate]:
    is_compile_cache = case.workplace.profile.is_compile_cache
    if cause.kind == "stale-cache" and any(map(is_compile_cache, cause.cache_places)):
        yield from candidates(case.main, compile_caches.changes(case.test))
