"""Copy a commit from one branch of the review repository to another."""

from collections.abc import Collection
from dataclasses import dataclass
from urllib.parse import quote, urlencode

from triage.base.errors import InputError
from triage.base.git import Repository
from triage.base.settings import Settings
from triage.github.branches import push_repository
from triage.github.client import GitHub, Json


class DivergedError(InputError):
    """The branch has someone's commit, which moving it would drop."""

    def __init__(self, branch: str, tip: str) -> None:
        super().__init__(f"{branch} has commit {tip[:10]}, which would be lost; merge it first")
        self.branch, self.tip = branch, tip


@dataclass(frozen=True)
class BranchCopier:
    """Moves branches of the review repository without losing other people's commits."""

    settings: Settings
    review_repo: str
    # Holds `base`, so that only the commits above it are fetched.
    source: Repository
    base: str

    def copy(self, commit: str, origin: str, target: str, ours: Collection[str] = ()) -> None:
        """Put `target` at a commit of `origin`. Only a tip that is among `ours` may be dropped."""
        about = GitHub(self.settings).repository(self.review_repo)
        with push_repository(self.settings, about["full_name"], about["clone_url"]) as scratch:
            scratch.borrow(self.source, self.base)
            tip = scratch.fetch(target)
            if tip == commit:
                return
            scratch.fetch(origin)
            forward = tip is None or scratch.contains(commit, tip)
            if tip and not forward and tip not in ours:
                raise DivergedError(target, tip)
            scratch.push(commit, target, replacing=None if forward else tip)


def compare_url(upstream: Json, head_repository: str, branch: str, title: str, body: str) -> str:
    """Return the page for opening the branch's pull request by hand. Keep `body` short."""
    head = quote(f"{head_repository.replace('/', ':')}:{branch}", safe=":/")
    query = urlencode({"expand": 1, "title": title, "body": body}, quote_via=quote)
    return f"{upstream['html_url']}/compare/{quote(upstream['default_branch'])}...{head}?{query}"
