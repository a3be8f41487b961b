"""A revised patch gets a title and a summary that are true of it, whatever the last one said."""

from triage.analysis.facts.results import PatchAttempt
from triage.base.git import GitError
from triage.base.scratch_repository import ScratchRepository
from triage.reports import replies
from triage.store.queries.investigations import Investigation


def _changes(patch: str) -> set[str]:
    return {line for line in patch.split("\n") if line.startswith(("+", "-"))}


def revision(
    scratch: ScratchRepository, investigation: Investigation, patch: str, author: str, base: str
) -> PatchAttempt:
    current, main = investigation.current, scratch.at(base)
    try:
        files = scratch.changed_files(main, scratch.patched(main, [patch]))
    except GitError:
        files = []
    title = f"Fix {(investigation.facts.test_name or '').rpartition('::')[2]}"
    summary = replies.revised(files, author)
    if current and not current.is_skip and _changes(current.patch) <= _changes(patch):
        title, summary = current.title, replies.extended(current.summary, author)
    waivers = current.waivers if current and not current.is_skip else ()
    others = tuple(part.id for part in investigation.parts[1:])
    return PatchAttempt(
        patch, title, summary, author, shared_with=others, base=base, waivers=waivers
    )
