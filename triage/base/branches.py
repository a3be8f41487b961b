"""Tell a repository's own commits from those that anyone can supply, as in a pull request."""

from collections.abc import Sequence

from triage.base.git import Repository

# Folders of branch names that hold pull requests' heads, and triage's own drafts.
_NOT_OWN = ("pr", "pull", "pulls", "merge-requests", "triage")


def is_on_main(source: Repository, commit: str) -> bool:
    """Return whether the commit is HEAD or one of its ancestors."""
    return _leads_to(source, ["HEAD"], commit)


def is_on_a_branch(source: Repository, commit: str) -> bool:
    """Return whether the commit is on HEAD or on one of the repository's own branches."""
    return is_on_main(source, commit) or _leads_to(source, _branches(source), commit)


def _leads_to(source: Repository, tips: Sequence[str], commit: str) -> bool:
    excluded = "".join(f"^{tip}\n" for tip in tips)
    return not source.git("rev-list", "-1", commit, "--stdin", stdin=excluded)


def _branches(source: Repository) -> list[str]:
    """Return the branches of `origin`. A clone's local ones may come from `gh pr checkout`."""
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


def merge_base_with_main(source: Repository, commit: str) -> str:
    """Return the commit of main from which `commit` branched, or main itself if there is none."""
    shared = source.git("merge-base", "HEAD", commit, allowed=(0, 1))
    return (shared or source.git("rev-parse", "HEAD")).strip()


def untrusted_commit_problem(commit: str, why: str) -> str:
    """Explain why a commit that gets no network was not built, and how to allow it."""
    return (
        f"prepare gets no network at commit {commit[:10]}, which was not found on the repository's "
        f"own branches. To allow it, read the commit and say `/agent trust {commit}` "
        f"(in a terminal, `triage agent ID trust` with that commit). It was not built: {why}"
    )
