"""Find the commits of submodules, in the source's own copies or at a trusted URL."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import urljoin, urlsplit

from triage.base.codec import digest
from triage.base.git import GitError, Repository, git
from triage.base.locks import file_lock

MAX_DEPTH = 8
_SCP_FORM = re.compile(r"^(?:ssh://)?git@([\w.-]+)[:/]")
_STALL = ("-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=60")


def _git_folders(modules: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(modules):
        if "HEAD" in files and "objects" in folders:
            yield Path(parent)
            folders[:] = [name for name in folders if name == "modules"]


class Submodules:
    """Makes submodules' objects readable in the repository that `variables` describe."""

    def __init__(self, source: Repository, scratch: Path, variables: dict[str, str], home: Path):
        self._source, self._variables, self._store = source, variables, home / "submodules"
        self._repository = Repository(scratch, variables)
        self.git_folders: list[Path] = []
        self._faults: dict[tuple[str, str], str | None] = {}

    def obtain(self, path: str, commit: str) -> str | None:
        """Make the commit's files readable. Return why that failed, if it did."""
        if (path, commit) not in self._faults:
            self._faults[path, commit] = self._obtain(path, commit)
        return self._faults[path, commit]

    def _obtain(self, path: str, commit: str) -> str | None:
        if not self._faults:
            for option in ("--git-dir", "--git-common-dir"):
                folder = self._source.git("rev-parse", "--path-format=absolute", option)[:-1]
                for module in _git_folders(Path(folder, "modules")):
                    self._borrow(module)
        self._borrow(self._source.path / path / ".git")
        if self._has(commit):
            return None
        url = self._trusted_url(path)
        if url is None:
            return f"its commit {commit[:10]} is not in the repository"
        try:
            self._fetch(url, commit)
        except GitError as error:
            message = error.without_credentials[:200]
            return f"its commit {commit[:10]} could not be fetched ({message})"
        return None

    def _has(self, commit: str) -> bool:
        try:
            self._repository.git("rev-list", "--objects", "--quiet", f"{commit}^{{tree}}")
        except GitError:
            return False
        return True

    def _borrow(self, folder: Path) -> None:
        if folder not in self.git_folders and (folder / "objects").is_dir():
            self.git_folders.append(folder)
            paths = (str(each / "objects") for each in self.git_folders)
            quoted = ('"' + re.sub(r'["\\]', r"\\\g<0>", path) + '"' for path in paths)
            self._variables["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = ":".join(quoted)

    def _setting(self, key: str) -> str:
        return self._source.git("config", "--local", "--get", key, allowed=(0, 1)).strip()

    def _trusted_url(self, path: str) -> str | None:
        """Return the URL that the user configured or that main gives, never another commit's."""
        origin = url = self._setting("remote.origin.url")
        commit, rest = self._source.resolve("HEAD") or "", path
        while rest:
            links = self._repository.at(commit).submodules
            step = next((link for link in links if f"{rest}/".startswith(f"{link}/")), None)
            if step is None or (declared := self._declared(commit, step)) is None:
                return None
            name, given = declared
            configured = self._setting(f"submodule.{name}.url") if rest == path else ""
            url = configured or self._allowed(given, url, origin)
            commit, rest = links[step], rest[len(step) + 1 :]
            if not url or (rest and self.obtain(path[: -len(rest) - 1], commit)):
                return None
        return url

    def _declared(self, commit: str, path: str) -> tuple[str, str] | None:
        """Return the name and the URL that the commit's .gitmodules has for `path`."""
        with suppress(GitError):
            listed = self._repository.git("config", "-zl", "--blob", f"{commit}:.gitmodules")
            values = dict(entry.partition("\n")[::2] for entry in listed.split("\0"))
            for key, value in values.items():
                if value == path and (name := re.fullmatch(r"submodule\.(.+)\.path", key)):
                    return name[1], values.get(f"submodule.{name[1]}.url", "")
        return None

    def _allowed(self, url: str, parent: str, origin: str) -> str:
        """Return the full URL, or "" if it may not be fetched: HEAD may be a stranger's commit."""
        url, parent, origin = (_SCP_FORM.sub(r"https://\1/", u) for u in (url, parent, origin))
        if url.startswith(("./", "../")):
            url = urljoin(f"{parent.rstrip('/')}/", url)
        is_our_clone = bool(self._source.variables)
        allowed = _site(url) == _site(origin) or (is_our_clone and url.startswith("https://"))
        return url if allowed and url.startswith(("https://", "http://")) else ""

    def _fetch(self, url: str, commit: str) -> None:
        folder = self._store / digest(url)
        at_origin = _site(url) == _site(self._setting("remote.origin.url"))
        store = Repository(folder, self._source.variables if at_origin else {})
        with file_lock(folder / "lock"):
            kind = "sha1" if len(commit) == 40 else "sha256"
            git(folder, "init", "-q", "--bare", "--template=", f"--object-format={kind}")
            # A git that was killed leaves these.
            for stale in (*folder.glob("*.lock"), *folder.glob("refs/**/*.lock")):
                stale.unlink()
            if store.resolve(commit) is None:
                options = ("--quiet", "--no-tags", "--depth=1", "--no-recurse-submodules")
                store.git(*_STALL, "fetch", *options, "--", url, f"+{commit}:refs/kept/{commit}")
        self._borrow(folder)


def _site(url: str) -> tuple[str, str] | None:
    with suppress(ValueError):
        parts = urlsplit(url)
        return parts.scheme, parts.netloc.rpartition("@")[2].lower()
    return None
