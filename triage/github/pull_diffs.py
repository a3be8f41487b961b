"""Fetch a pull request's diff and commit messages, whoever wrote it, for the gate."""

import re
from dataclasses import dataclass

from triage.base.errors import InputError
from triage.base.settings import Settings
from triage.github.addresses import REPOSITORY, check_site, repository_path

_URL = re.compile(
    rf"https?://(?P<host>[^/@\s]+)/(?P<repository>{REPOSITORY})/pull/(?P<number>\d{{1,10}})"
    r"(?:\.diff|\.patch)?(?:[/?#]\S*)?",
    re.ASCII | re.IGNORECASE,
)
_LARGEST_DIFF_BYTES = 64 << 20


@dataclass(frozen=True)
class FetchedPullRequest:
    """A pull request's text and its diff from where it left its target."""

    repository: str
    number: int
    url: str
    title: str
    body: str
    # Applies to `base_commit`, and gives the tree of `head_commit`.
    diff: str
    commit_messages: tuple[str, ...]
    # Where the branch left its target, which is not the target's tip.
    base_commit: str
    head_commit: str


def is_pull_request_url(text: str) -> bool:
    return _URL.fullmatch(text.strip()) is not None


def fetch_pull_request(url: str, settings: Settings) -> FetchedPullRequest:
    """Fetch the pull request at a URL, with a diff that `git apply` takes."""
    # Imported here, so that telling a URL from a file's name loads no HTTP library.
    from triage.github.client import GitHub

    link = _URL.fullmatch(url.strip())
    if link is None:
        raise InputError("that is not a pull request's URL; give one that ends OWNER/REPO/pull/N")
    check_site(link["host"], settings)
    github = GitHub(settings)
    what = f"read the pull request {link['repository']}#{link['number']}"
    pull = github.get(f"{repository_path(link['repository'])}/pulls/{link['number']}", what)
    repository, head = pull["base"]["repo"]["full_name"], pull["head"]["sha"]
    # Asked for by SHA, so that a push in the meantime cannot mix two versions.
    comparison = f"{repository_path(repository)}/compare/{pull['base']['sha']}...{head}"
    base = github.get(comparison, what, {"per_page": 1})["merge_base_commit"]["sha"]
    commits = github.each(comparison, what, key="commits")
    return FetchedPullRequest(
        repository=repository,
        number=pull["number"],
        url=pull["html_url"],
        title=pull["title"],
        body=pull["body"] or "",
        diff=_served_diff(settings, comparison, what)
        or _own_diff(settings, repository, base, head),
        commit_messages=tuple(commit["commit"]["message"] for commit in commits),
        base_commit=base,
        head_commit=head,
    )


def _served_diff(settings: Settings, comparison: str, what: str) -> str | None:
    """Return GitHub's diff, or None if it omits binary files or the change is too large."""
    from triage.github.downloads import Downloads
    from triage.github.errors import RejectedError

    try:
        diff = Downloads(settings).fetch(
            comparison,
            what,
            b"".join,
            accept="application/vnd.github.diff",
            limit=_LARGEST_DIFF_BYTES,
        )
    except RejectedError:
        return None
    if not diff:
        raise InputError("the pull request changes no file; give one that does")
    if re.search(rb"^Binary files .* differ$", diff, re.MULTILINE):
        return None
    return diff.decode(errors="surrogateescape")


def _own_diff(settings: Settings, repository: str, base: str, head: str) -> str:
    from triage.github.clones import fetch_commit, updated_clone
    from triage.github.remotes import transfer

    clone = updated_clone(repository, settings)
    if not fetch_commit(clone, head):
        raise InputError(f"{repository} no longer has commit {head}; run this again")
    what = f"fetch the files of commit {head}"
    return transfer(clone, what, "diff-tree", "--patch", "--binary", "--find-renames", base, head)
