"""A revised patch gets a title and a summary that are true of it, whatever the last one said."""

from triage.drafts import Drafts
from triage.git import GitError
from triage.investigation.dossier import Attempt
from triage.reports import replies
from triage.store.reading import Standing


def _changes(patch: str) -> set[str]:
    return {line for line in patch.split("\n") if line.startswith(("+", "-"))}


def revision(drafts: Drafts, standing: Standing, patch: str, author: str, base: str) -> Attempt:
    current, main = standing.current, drafts.at(base)
    try:
        files = drafts.changed_files(main, drafts.patched(main, [patch]))
    except GitError:
        files = []
    title = f"Fix {(standing.dossier.test_name or '').rpartition('::')[2]}"
    summary = replies.revised(files, author)
    if current and not current.is_skip and _changes(current.patch) <= _changes(patch):
        title, summary = current.title, replies.extended(current.summary, author)
    waivers = current.waivers if current and not current.is_skip else ()
    others = tuple(part.id for part in standing.parts[1:])
    return Attempt(patch, title, summary, author, shared_with=others, base=base, waivers=waivers)
