"""Small and clean: nothing in the patch that does not belong there, and the lint passes."""

import ast
import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from triage.analysis.gate.checks import Check
from triage.analysis.gate.static.modules import full_name, home
from triage.analysis.gate.static.parsed_patch import ChangedFile, Offence, ParsedPatch, describe
from triage.analysis.gate.static.unrelated_files import sort_out
from triage.analysis.jobs.trials import Trial
from triage.base.text import count
from triage.ingest.source.syntax import calls_in, keyword

NAME = "small and clean"

_SUBMODULE, _SYMLINK = "160000", "120000"
_CI = re.compile(
    r"^(\.github/(workflows|actions|scripts)|\.ci|\.circleci|\.buildkite|\.jenkins)/"
    r"|^(\.gitlab-ci|\.travis|azure-pipelines|\.?appveyor)\.ya?ml$|(^|/)Jenkinsfile$"
)
_LITTER = re.compile(r"\.(orig|rej|bak|swp|pyc)$|~$|(^|/)(\.DS_Store|nohup\.out|__pycache__/.*)$")
_CONFLICT = re.compile(r"(<{7}|>{7})( |$)")
_DEBUGGER = re.compile(r"breakpoint|\w*pu?db\.(set_trace|post_mortem)|IPython\.embed|icecream\.ic")


def check_cleanliness(change: ParsedPatch) -> Check:
    unrelated, doubtful = sort_out(change)
    offences = [*_entries(change), *_debugging(change)]
    offences += [offence for file in change.files for offence in _contents(change, file)]
    why = "neither the test, the cause's files nor their imports lead there"
    offences += [
        file.offence("unrelated file", why)
        for file in unrelated
        if not any(offence.place.partition(":")[0] == file.path for offence in offences)
    ]
    if offences:
        return Check(NAME, False, describe(offences))
    added = sum(len(file.added) for file in change.files)
    removed = sum(len(file.removed) for file in change.files)
    size = f"It changes {count(len(change.files), 'file')} (+{added} -{removed} lines)."
    if doubtful:
        paths = ", ".join(file.path for file in doubtful[:5])
        size += f" Imports do not show whether the test reaches {paths}."
    passed, detail, trials = _lint(change)
    detail = detail if passed is False else f"{size} {detail}"
    return Check(NAME, passed, detail, runs=tuple(trial.key for trial in trials))


def _entries(change: ParsedPatch) -> Iterator[Offence]:
    commits = (change.old.snapshot.commit, change.new.snapshot.commit)
    fields = change.case.scratch.repository.git("diff-tree", "-r", "-z", *commits).split("\0")
    for about, path in zip(fields[::2], fields[1::2], strict=False):
        old_mode, new_mode = about.lstrip(":").split()[:2]
        if _SUBMODULE in (old_mode, new_mode) or path == ".gitmodules":
            yield Offence("submodule pointer", path)
        elif new_mode == _SYMLINK:
            target = change.new.snapshot.read(path) or ""
            end = posixpath.normpath(posixpath.join(posixpath.dirname(path), target))
            if end.split("/")[0] in ("", "..", ".git"):
                yield Offence("link out of the tree", path, target)


def _contents(change: ParsedPatch, file: ChangedFile) -> Iterator[Offence]:
    if _CI.search(file.path):
        yield file.offence("change to CI's own files")
    elif file.new is not None and _LITTER.search(file.path) and file.old is None:
        yield Offence("leftover file", file.path)
    elif file.new is not None and file.is_binary:
        is_expected_result = file.old is not None and change.belongs_to_tests(file.path)
        if not (is_expected_result and change.may_update_expected):
            yield Offence("binary file", file.path, why="it cannot be reviewed")
    for number, line in file.added.items():
        if _CONFLICT.match(line):
            yield file.offence("conflict marker", line=number)


def _debugging(change: ParsedPatch) -> Iterator[Offence]:
    for node in change.new_nodes():
        module = home(node)
        if not (module and isinstance(node, ast.Call)):
            continue
        if _DEBUGGER.fullmatch(full_name(node)):
            yield Offence.at(node, "debugging leftover")
        elif full_name(node) in ("print", "pprint.pprint") and not keyword(node, "file"):
            # A script, a file that prints already, or a test of output may well print more.
            before = change.old.module(module.path)
            prints = any(full_name(call) == "print" for call in calls_in(before.tree))
            is_script = "__main__" in module.text and not change.belongs_to_tests(module.path)
            if not (prints or is_script or re.search("capsys|capfd|stdout", module.text)):
                yield Offence.at(node, "debugging leftover")


def _lint(change: ParsedPatch) -> tuple[bool | None, str, list[Trial]]:
    case, command = change.case, change.case.job_config.repository.lint
    if not command:
        return True, "No lint command is configured.", []
    plain = replace(case.plain, target="", folder="", lift=(), command=("sh", "-c", command))
    after = case.trial("the lint command", replace(plain, patches=(change.submission.patch,)))
    if after.status == 0:
        return True, "The lint command passes.", [after]
    # The shell's statuses for a command that it cannot run, and a timeout's.
    if after.status in (None, 126, 127) or after.problem:
        reason = after.problem or " ".join(after.output_tail.split())[-200:] or "it did not finish"
        return None, f"The lint command could not be run: {reason}", [after]
    before = case.trial("the lint command, before the patch", replace(plain, patches=()))
    new = _new_complaints(before.output_tail if before.status else "", after.output_tail)
    if before.status == after.status and not new:
        return True, "The lint command fails, but did so before the patch too.", [after, before]
    said = " ".join(" ".join(new[:4]).split())[:400] or "no output"
    return False, f"The lint command fails with status {after.status}: {said}", [after, before]


def _new_complaints(before: str, after: str) -> list[str]:
    """Line numbers, counts and times shift, and the source that a linter quotes is no complaint."""

    def shape(line: str) -> str:
        return re.sub(r"(?<![A-Za-z\d])\d+", "", "".join(line.split())).rstrip("s.")

    known, new = Counter(map(shape, before.splitlines())), []
    for line in after.splitlines():
        known[shape(line)] -= 1
        if known[shape(line)] < 0 and line.strip() and not re.match(r"[\s\d]*[|+-] ?", line):
            new.append(line)
    return new
