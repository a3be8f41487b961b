"""Tell a repository's own commits from those that anyone can supply, as in a pull request."""

from collections.abc import Sequence

from triage.git import Repository

# Folders of branch names that hold pull requests' heads, and triage's own drafts.
_NOT_OWN = ("pr", "pull", "pulls", "merge-requests", "triage")


def is_on_a_branch(source: Repository, commit: str, trusted: Sequence[str] = ()) -> bool:
    """Whether HEAD, one of the repository's own branches or a `trusted` commit leads to it."""

    def reached_from(tips: Sequence[str]) -> bool:
        asked = "".join(f"^{tip}\n" for tip in tips)
        return not source.git("rev-list", "-1", commit, "--stdin", stdin=asked)

    return commit in trusted or reached_from(["HEAD", *trusted]) or reached_from(_branches(source))


def _branches(source: Repository) -> list[str]:
    """The branches of `origin`. A clone's local ones may come from `gh pr checkout`."""
    has_remotes = bool(source.git("remote"))
    prefix = "refs/remotes/origin/" if has_remotes else "refs/heads/"
    refspecs = source.git("config", "--get-all", "remote.origin.fetch", allowed=(0, 1)).split()
    pairs = (refspec.lstrip("+").partition(":") for refspec in refspecs)
    foreign = [f"{prefix}{name}/" for name in _NOT_OWN] + [
        local.partition("*")[0]
        for remote, _, local in pairs
        if local and not remote.startswith("refs/heads/")
    ]
    refs = source.git("for-each-ref", "--format=%(refname)", prefix).split()
    return [ref for ref in refs if not ref.startswith(tuple(foreign))]


def last_shared(source: Repository, commit: str) -> str:
    """The commit of main from which `commit` branched, or main itself if there is none."""
    shared = source.git("merge-base", "HEAD", commit, allowed=(0, 1))
    return (shared or source.git("rev-parse", "HEAD")).strip()


def untrusted(commit: str, why: str) -> str:
    """Why a commit that gets no network was not built, and what to do."""
    return (
        f"commit {commit[:10]} is on none of the repository's own branches, so prepare gets no "
        f"network there unless a maintainer reads it and says `/agent trust {commit[:10]}`; {why}"
    )
