"""Our own partial clones, under TRIAGE_HOME/clones."""

import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from triage.base.errors import InputError
from triage.base.git import Repository
from triage.base.home import create_home
from triage.base.locks import file_lock
from triage.base.settings import Settings
from triage.github.client import GitHub
from triage.github.errors import GoneError
from triage.github.remotes import git_variables, transfer

_FETCH_OPTIONS = ("--quiet", "--no-tags", "--no-recurse-submodules", "--filter=blob:none")


def updated_clone(repository: str, settings: Settings) -> Repository:
    """Return an up-to-date clone of the default branch. Older blobs are fetched on demand."""
    about = GitHub(settings).repository(repository)
    variables = git_variables(settings, about["clone_url"])
    # By id, which survives a rename and tells apart a new repository under an old name.
    path = settings.home / "clones" / f"{about['name'].lower().lstrip('.')}-{about['id']}"
    create_home(settings.home)
    with _locked(path):
        if path.exists():
            _update(Repository(path, variables), repository, about)
        else:
            unfinished = path.with_name(f"{path.name}.unfinished")
            shutil.rmtree(unfinished, ignore_errors=True)
            try:
                unfinished.mkdir()
                _initialise(Repository(unfinished, variables))
                _update(Repository(unfinished, variables), repository, about)
                unfinished.rename(path)
            finally:
                shutil.rmtree(unfinished, ignore_errors=True)
    return Repository(path, variables)


@contextmanager
def throwaway_clone(repository: str, settings: Settings) -> Iterator[Repository]:
    """Yield a temporary clone, outside TRIAGE_HOME, of only the default branch's tip."""
    about = GitHub(settings).repository(repository)
    with TemporaryDirectory(prefix="triage-") as folder:
        clone = Repository(Path(folder), git_variables(settings, about["clone_url"]))
        options = ("--quiet", "--bare", "--depth=1", "--no-tags", "--template=")
        transfer(clone, f"fetch {repository}", "clone", *options, "--", about["clone_url"], ".")
        if clone.resolve("HEAD") is None:
            raise InputError(f"{repository} has no commits; push the project first")
        yield clone


def fetch_commit(repository: Repository, sha: str) -> bool:
    """Bring a commit that is not on the default branch into our clone; False if GitHub lacks it."""
    # The text comes from a log, and only a full SHA can be asked for.
    if not re.fullmatch(r"[0-9a-fA-F]{40}", sha):
        return re.fullmatch(r"[0-9a-fA-F]{7,}", sha) is not None and bool(repository.resolve(sha))
    with _locked(repository.path):
        try:
            # The ref keeps the commit from being collected as garbage.
            refspec = f"+{sha}:refs/ci/{sha.lower()}"
            transfer(repository, f"fetch commit {sha}", "fetch", *_FETCH_OPTIONS, "origin", refspec)
        except GoneError:
            return False
    return repository.resolve(sha) is not None


def fetch_branches(clone: Repository) -> None:
    """Bring all of the repository's branches into our clone, which otherwise has only main."""
    command = ("fetch", *_FETCH_OPTIONS, "--prune", "origin", "+refs/heads/*:refs/remotes/origin/*")
    with _locked(clone.path):
        transfer(clone, "fetch the branches", *command)


def fetch_files(clone: Repository, commits: Sequence[str], *, history: bool) -> None:
    """Fetch these commits' files, and with `history` their ancestors', for use offline."""
    reach = commits if history else [f"{commit}^{{tree}}" for commit in commits]
    listed = clone.git("rev-list", "--objects", "--no-object-names", "--missing=print", *reach)
    if missing := [line[1:] for line in listed.splitlines() if line.startswith("?")]:
        fetch_objects(clone, missing)


def fetch_objects(clone: Repository, objects: Sequence[str]) -> None:
    """Fetch objects in one request, where git by itself would make one for each."""
    fetch = ("-c", "fetch.negotiationAlgorithm=noop", "fetch", "--no-write-fetch-head")
    command = (*fetch, *_FETCH_OPTIONS, "--stdin", "origin")
    transfer(clone, "fetch older files", *command, stdin="\n".join(objects) + "\n")


def _initialise(clone: Repository) -> None:
    clone.git("init", "--quiet", "--template=")
    clone.git("config", "remote.origin.promisor", "true")
    clone.git("config", "remote.origin.partialCloneFilter", "blob:none")


def _update(clone: Repository, name: str, about: dict[str, str]) -> None:
    branch = about["default_branch"]
    tracking = f"refs/remotes/origin/{branch}"
    # A git that was killed leaves these, and under our lock nobody else writes them.
    folder = clone.path / ".git"
    for stale in (*folder.glob("*.lock"), *folder.glob("refs/**/*.lock")):
        stale.unlink(missing_ok=True)
    clone.git("config", "remote.origin.url", about["clone_url"])
    try:
        # With the tags on that branch, for `git describe`.
        options = (option for option in _FETCH_OPTIONS if option != "--no-tags")
        refspec = f"+refs/heads/{branch}:{tracking}"
        transfer(clone, f"fetch {name}", "fetch", *options, "origin", refspec)
    except GoneError:
        raise InputError(f"{name} has no commits on {branch}; push the project first") from None
    # A checkout fetches the commit's blobs in one request; `git grep` would ask for each alone.
    checkout = ("checkout", "--quiet", "--force", "--no-track", "--no-recurse-submodules")
    transfer(clone, f"fetch the files of {name}", *checkout, "-B", branch, tracking)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    try:
        with file_lock(path.with_name(f"{path.name}.lock")):
            yield
    except OSError as error:
        raise InputError(
            f"cannot write to {path.parent}: {error.strerror}; "
            "free some space or set TRIAGE_HOME to a writable folder"
        ) from None
