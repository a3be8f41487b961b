"""A throwaway checkout, put into the exact state that each run asks for."""

import shutil
from difflib import SequenceMatcher
from itertools import groupby
from pathlib import Path

from triage.drafts import Drafts
from triage.git import Repository, Snapshot
from triage.jobs.trials import Conditions, IssueReference
from triage.source.skips import lift, skips_citing


class Checkout:
    def __init__(self, source: Repository, folder: Path) -> None:
        self.tree = folder / "tree"
        self.tree.mkdir(parents=True)
        # Stops pytest from taking the configuration of some folder above ours.
        (folder / "pytest.ini").write_text("[pytest]\n")
        # The repository lies outside the tree, where code under test cannot plant a hook.
        self.drafts = Drafts(source, folder / "git")
        variables = {**self.drafts.repository.variables, "GIT_WORK_TREE": str(self.tree)}
        self._work = Repository(self.tree, variables)
        self._versions: dict[object, Snapshot] = {}
        self._commit: str | None = None

    def switch(self, conditions: Conditions) -> list[str]:
        """Returns the tracked files that changed. Raises GitError if a patch does not apply."""
        version = self._version(conditions).commit
        changed = self._work.git("diff-index", "-z", "--name-only", version).split("\0")[:-1]
        if changed:
            self._work.git("read-tree", "--reset", "-u", version)
        self._work.git("clean", "-ffdxq", "-e", "__pycache__")
        for path in changed if self._commit else ():
            self._drop_bytecode(self.tree / path)
        if conditions.commit != self._commit:
            self._work.git("update-ref", "--no-deref", "HEAD", conditions.commit)
            self._commit = conditions.commit
        (self.tree / ".git").unlink(missing_ok=True)
        (self.tree / ".git").write_text(f"gitdir: {self.drafts.folder}\n")
        return changed

    def _version(self, conditions: Conditions) -> Snapshot:
        key = (conditions.commit, conditions.patches, conditions.lift)
        if key not in self._versions:
            version = self.drafts.patched(self.drafts.at(conditions.commit), conditions.patches)
            for issue in conditions.lift:
                version = self.drafts.with_files(version, _lifted(version, issue))
            self._versions[key] = version
        return self._versions[key]

    def _drop_bytecode(self, path: Path) -> None:
        """Python trusts bytecode whose source has the same size and second, as an edit may."""
        cache = path.parent / "__pycache__"
        if path.suffix != ".py" or not cache.is_dir() or cache.resolve() != cache:
            return
        if path.exists():
            for compiled in cache.iterdir():
                if compiled.name.startswith(f"{path.stem}."):
                    compiled.unlink()
        else:
            shutil.rmtree(cache)
            if not any(path.parent.iterdir()):
                path.parent.rmdir()


def _lifted(version: Snapshot, issue: IssueReference) -> dict[str, str]:
    skips = sorted(skips_citing(version, issue.repository, issue.number), key=lambda s: s.file)
    files = {}
    for file, group in groupby(skips, key=lambda skip: skip.file):
        source = version.read(file) or ""
        files[file] = _padded(source, lift(source, list(group)))
    return files


def _padded(old: str, new: str) -> str:
    """`new` with blank lines for the ones that it lost, so that tracebacks fit the real file."""
    before, after = old.split("\n"), new.split("\n")
    lines = []
    for _, start, end, new_start, new_end in SequenceMatcher(None, before, after).get_opcodes():
        lines += after[new_start:new_end] + [""] * ((end - start) - (new_end - new_start))
    return "\n".join(lines)
