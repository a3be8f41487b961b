"""Run the repository's `prepare` command in a tree of its own."""

import re
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from triage.drafts import Drafts
from triage.git import Repository, Snapshot, git
from triage.jobs.spec import Workplace
from triage.jobs.trials import Conditions
from workers.builds.shelf import Held, Manifest, set_writable
from workers.contents.filling import Contents, needs_submodules
from workers.environment import Grounds
from workers.launcher import Launcher
from workers.mounts import Reach
from workers.supervised import Supervised, run_command

FOLDER_VARIABLE = "TRIAGE_BUILD"
OFFLINE_VARIABLE = "TRIAGE_OFFLINE"
_SHOWN_CHARACTERS = 1500
# Tests cannot write bytecode into a finished build, and not every installer does.
_SCRIPT = f'/bin/sh -ec "$0" || exit; "$1" -Im compileall -qq "${FOLDER_VARIABLE}"; exit 0'


class BuildFailed(Exception):
    def __init__(self, problem: str, output: str = "") -> None:
        super().__init__(problem)
        self.output = output


@dataclass(frozen=True)
class Preparation:
    workplace: Workplace
    reach: Reach
    launcher: Launcher
    drafts: Drafts
    conditions: Conditions
    started: Callable[[Supervised], object]

    def first(self, folder: Path) -> Manifest:
        """Build the unpatched commit, with the network."""
        version = self.drafts.at(self.conditions.commit)
        (folder / "tree").mkdir()
        (folder / "site").mkdir()
        self._write(folder, version)
        self._give_repository(folder)
        self._run(folder, network=True)
        return Manifest(version.commit, _declared(folder / "site/COMMIT"), tuple(version.paths))

    def again(self, folder: Path, base: Held, version: Snapshot) -> Manifest:
        """Build a patched version in a copy of `base`, which has all that was downloaded."""
        parts = [str(base.folder / name) for name in ("tree", "site", "index")]
        copied = subprocess.run(["cp", "-a", *parts, str(folder)], capture_output=True)
        if copied.returncode:
            said = copied.stderr.decode(errors="replace")
            raise BuildFailed(f"the build could not be copied: {said[-_SHOWN_CHARACTERS:]}", said)
        for part in folder.iterdir():
            set_writable(part, True)
        self._write(folder, version)
        self._run(folder, network=False)
        return Manifest(base.manifest.commit, base.manifest.declared, tuple(version.paths))

    def _write(self, folder: Path, version: Snapshot) -> None:
        """Unchanged files keep their times, so that a build tool redoes only the rest."""
        places = {"GIT_WORK_TREE": str(folder / "tree"), "GIT_INDEX_FILE": str(folder / "index")}
        submodules = needs_submodules(self.workplace, self.drafts.source)
        contents = Contents(self.drafts, folder.parents[1], submodules)
        version = contents.of(version).snapshot
        work = Repository(folder / "tree", contents.variables | places)
        work.git("update-index", "-q", "--ignore-submodules", "--ignore-missing", "--refresh")
        work.git("read-tree", "--reset", "-u", version.commit)

    def _give_repository(self, folder: Path) -> None:
        """One that the command may write, as for submodules. We run no git in it afterwards."""
        tree, plain = folder / "tree", dict(self.drafts.repository.variables)
        plain["GIT_DIR"] = str(tree / ".git")
        kind = self.drafts.repository.git("rev-parse", "--show-object-format").strip()
        git(tree, "init", "-q", "--template=", f"--object-format={kind}", variables=plain)
        (tree / ".git/objects/info/alternates").write_text(f"{self.drafts.borrowed}\n")
        if (self.drafts.folder / "shallow").exists():
            shutil.copy(self.drafts.folder / "shallow", tree / ".git")
        shutil.copy(folder / "index", tree / ".git")
        shutil.copy(self.drafts.folder / "packed-refs", tree / ".git")
        (tree / ".git/HEAD").write_text(f"{self.conditions.commit}\n")

    def _run(self, folder: Path, network: bool) -> None:
        settings, site, python = self.workplace.repository, folder / "site", self.conditions.python
        variables = {FOLDER_VARIABLE: str(site)} | ({} if network else {OFFLINE_VARIABLE: "1"})
        reach = self.reach.plus(writable=[site], network=network)
        grounds = Grounds(
            folder / "tree",
            folder,
            reach,
            (site,),
            (site / "bin",),
            variables,
            launcher=self.launcher,
        )
        # None of the trial's other conditions, since the build serves every trial.
        command = ("/bin/sh", "-c", _SCRIPT, settings.prepare or "", python)
        conditions = Conditions(self.conditions.commit, python, command=command, import_paths=())
        ended = run_command(
            self.workplace, grounds, conditions, settings.prepare_seconds, self.started
        )
        if ended.fault:
            where = f"at {conditions.commit[:10]}" if network else "offline, with the patch,"
            tail = ended.output.strip()[-_SHOWN_CHARACTERS:] or "(nothing)"
            problem = f"prepare {where} {ended.fault}, and its output ends: {tail}"
            raise BuildFailed(problem, ended.output)


def _declared(file: Path) -> str | None:
    """The commit that the file names, "" for one that is unknown, or None without the file."""
    if file.is_symlink() or not file.is_file():
        return None
    with file.open(encoding="utf-8-sig", errors="replace") as opened:
        word = opened.read(100).strip().lower()
    return word if re.fullmatch(r"[0-9a-f]{7,64}", word) else ""
