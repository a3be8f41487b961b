"""Decide whether `prepare` may have the network at CI's commit, which an issue's author chooses."""

from collections.abc import Collection

from triage.base.branches import is_on_a_branch, is_on_main
from triage.base.settings import RepositorySettings
from triage.investigation.intake import SourceRepository


def fetch_branches_if_needed(
    source: SourceRepository, commit: str | None, section: RepositorySettings
) -> None:
    """Fetch the other branches into our clone, if a build depends on whether one has the commit."""
    if section.prepare and commit and source.is_our_clone:
        from triage.github.clones import fetch_branches

        if not is_on_main(source.repository, commit):
            fetch_branches(source.repository)


def trusted_commits(
    source: SourceRepository, commit: str, allowed: Collection[str]
) -> tuple[str, ...]:
    """Return `JobConfig.trusted` for a runner, whose clone has only main.

    `allowed` are the commits that maintainers have trusted.
    """
    clone = source.repository
    if clone.resolve(commit) and not is_on_main(clone, commit) and is_on_a_branch(clone, commit):
        return (*allowed, commit)
    return tuple(allowed)
