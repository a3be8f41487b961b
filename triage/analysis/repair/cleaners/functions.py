"""Find the functions and methods, of the project or a library, that reset what the tests share."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.diagnosis.findings import Leak
from triage.analysis.repair.cleaners.cleaner import VERBS, Cleaner, Spelling, verb_rank
from triage.analysis.repair.editing.draft import PatchDraft
from triage.analysis.repair.polluted_pair import Pair, names_used_by
from triage.base.file_roles import holds_tests

MOST_ROOTS = 80
_PATH = re.compile(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)*")
# These leave a container empty, where the others may give it its first contents again.
_EMPTIES = re.compile("clear|flush|purge|remove|unregister")


@dataclass(frozen=True)
class _Name:
    module: str
    file: str | None
    path: str


@dataclass(frozen=True)
class _Function:
    names: tuple[_Name, ...]
    # How far along the path to the leaked state it reaches; 0 for not at all.
    depth: int


@dataclass(frozen=True)
class _Report:
    functions: tuple[_Function, ...] = ()
    # The leaked container held something before any test ran.
    filled: bool = False


def resetting_functions(case: Case, cause: Cause, pair: Pair) -> list[Cleaner]:
    """Return the calls that reach the leaked state or, if none is known, what the tests use.

    Where the leak does not name its own reset, one run lists the members of the live objects.
    """
    draft = PatchDraft(case.main)
    own = [leak for leak in pair.leaks if leak.restore in (("cache_clear",), ("reset_mock",))]
    if own:
        names = (tuple(_names_of(leak, leak.restore[0])) for leak in own)
        return [each for group in names for each in _cleaner(draft, group, 0)]
    leaks = [[leak.module, _path_of(leak)] for leak in pair.leaks if _is_an_object(leak)]
    if pair.leaks and not leaks:
        return []
    earlier, later = (names_used_by(draft, test) for test in (pair.polluter, pair.victim))
    roots = list(dict.fromkeys([*earlier, *later]))[:MOST_ROOTS]
    conditions = cause.failing.arm.conditions.with_instrument(
        "cleaners", roots=list(map(list, roots)), leaks=leaks, verbs=list(VERBS)
    )
    trial = case.trial("listing the project's clean-up functions", conditions)
    report = trial.reported("cleaners", _Report) or _Report()
    deepest = max((function.depth for function in report.functions), default=0)
    both = {path.partition(".")[0] for _, path in earlier}
    both &= {path.partition(".")[0] for _, path in later}
    cleaners: list[Cleaner] = []
    # Emptying an attribute's new value does not bring back its old one.
    futile = {f"{_path_of(leak)}.clear" for leak in pair.leaks if leak.kind == "attribute"}
    for function in report.functions:
        if (leaks and not function.depth) or any(name.path in futile for name in function.names):
            continue
        shared = any(name.path.partition(".")[0] in both for name in function.names)
        merit = (function.depth - deepest) / 2 if leaks else shared - 1.0
        cleaners += _cleaner(draft, function.names, merit)
    if report.filled:
        cleaners = [each for each in cleaners if not _EMPTIES.search(each.name)]
    return sorted(cleaners, key=lambda cleaner: -cleaner.merit)


def _is_an_object(leak: Leak) -> bool:
    return leak.module not in ("", "files", "os", "sys") and bool(_path_of(leak))


def _path_of(leak: Leak) -> str:
    return ".".join(filter(None, (leak.path, leak.name if leak.name.isidentifier() else "")))


def _names_of(leak: Leak, method: str) -> Iterator[_Name]:
    # A mock's reset covers its children.
    path = re.split(r"\._mock_", leak.path)[0]
    yield _Name(leak.module, leak.file, f"{path}.{method}")
    yield from (_Name(module, None, f"{other}.{method}") for module, other in leak.also_named)


def _cleaner(draft: PatchDraft, names: tuple[_Name, ...], merit: float) -> Iterator[Cleaner]:
    """Yield the call of a function, if a run gave it a proper name."""
    spellings = []
    for name in (each for each in names if _PATH.fullmatch(each.path)):
        if name.file in draft.snapshot.paths and holds_tests(name.file):
            spellings.append(Spelling.in_file(draft.edit(name.file).source, f"{name.path}()"))
        elif _PATH.fullmatch(name.module) and not holds_tests(
            name.module.replace(".", "/") + ".py"
        ):
            spellings.append(Spelling.in_module(name.module, f"{name.path}()"))
    if spellings:
        rank = verb_rank(names[0].path.rpartition(".")[2]) or 0
        yield Cleaner(tuple(spellings), merit - rank / len(VERBS))
