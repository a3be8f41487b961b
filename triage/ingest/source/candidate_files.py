"""Rank the files in which pytest might collect a disabled test. Only collection confirms one."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import PurePosixPath

from triage.base.devices import DEVICE
from triage.base.file_roles import holds_tests
from triage.base.git import Snapshot
from triage.ingest.issues.model import DisabledTest
from triage.ingest.logs.exceptions.paths import same_file
from triage.ingest.source.grep import lines_with

MOST_CANDIDATES = 8
_DEFINED = re.compile(r"\ufeff?\s*(?:async\s+)?(class|def)\s+(\w+)")
_MAKES_TESTS = re.compile(r"setattr\(|globals\(\)|locals\(\)|import \*")
_GENERIC_CLASSES = {"Test", "Tests", "TestCase", "Base"}


@dataclass(frozen=True)
class _Index:
    """The files that define each class name and each test name."""

    classes: dict[str, set[str]]
    tests: dict[str, set[str]]


def candidate_files(snapshot: Snapshot, test: DisabledTest) -> list[str]:
    """Return the files that could define the test, best first."""
    index = _index(snapshot)
    name = test.name.partition("[")[0]
    defining = _defining_files(index, name)
    suite = test.suite or ""
    holding = _holding_files(snapshot, index, suite) if suite else {}
    in_test_file = any(map(_runs_tests, holding))
    if not in_test_file:
        holding = dict.fromkeys(_generating_files(snapshot, holding), 0) | holding
    # Without its class, only a whole name is evidence: `test_add` begins thousands of others.
    files = set(holding) | {file for file, length in defining.items() if length == len(name)}
    if not holding:
        files |= {file for file, length in defining.items() if not suite or file == test.file}
    given = _given_files(snapshot, test.file)
    files |= {
        file
        for file in given
        if file in defining or _may_make(snapshot.read(file) or "", file, name)
    }

    def reach(file: str) -> int:
        """Score the longest fitting `def` in this file or, a little lower, in one it names."""
        if file not in holding:
            return 2 * defining.get(file, 0)
        words = set(re.findall(r"\w+", snapshot.read(file) or ""))
        named = (n for other, n in defining.items() if PurePosixPath(other).stem in words)
        return max(2 * defining.get(file, 0), 2 * max(named, default=0) - 1)

    def rank(file: str) -> tuple[object, ...]:
        length = reach(file)
        return (
            not (file in given and (file in holding or not in_test_file)),
            not (file in holding and (length or not in_test_file)),
            not _runs_tests(file),
            -holding.get(file, 0),
            -length,
            file not in given,
            file,
        )

    return sorted(files, key=rank)[:MOST_CANDIDATES]


def _may_make(source: str, file: str, name: str) -> bool:
    """Whether the file may have the test without a `def test`: generated, a doctest, or custom."""
    if not file.endswith(".py") or _MAKES_TESTS.search(source):
        return True
    last = name.rpartition(".")[2]
    defines = re.search(rf"\b(?:def|class)\s+{re.escape(last)}\b", source)
    return bool(defines) or (">>>" in source and last in PurePosixPath(file).with_suffix("").parts)


@lru_cache(maxsize=4)
def _index(snapshot: Snapshot) -> _Index:
    index = _Index({}, {})
    for file, lines in lines_with(snapshot, ["class ", "def test"]).items():
        for found in filter(None, map(_DEFINED.match, lines)):
            names = index.classes if found[1] == "class" else index.tests
            names.setdefault(found[2], set()).add(file)
    return index


def _defining_files(index: _Index, name: str) -> dict[str, int]:
    """Map each file to the length of its longest `def` that could generate the name."""
    if "*" in name:
        start = name.partition("*")[0]
        fitting = (files for stem, files in index.tests.items() if stem.startswith(start))
        return {file: len(name) for files in fitting for file in files}
    ends = [gap.start() for gap in re.finditer("_", name)] + [len(name)]
    return {file: end for end in ends for file in index.tests.get(name[:end], ())}


def _holding_files(snapshot: Snapshot, index: _Index, suite: str) -> dict[str, int]:
    """Score the files that may hold the class: the higher, the more directly."""
    plain = re.sub(f"(?i:{DEVICE})$", "", suite)
    stems = [name for name in index.classes if name in suite and name not in _GENERIC_CLASSES]
    stems = [name for name in stems if "test" in name.lower() or name in (suite, plain)]
    # The class itself, what it is generated from, and the longest class whose name it extends.
    wanted = {suite, plain, max(stems, key=len, default=suite)} - {""}
    holding: dict[str, int] = {}
    for file, lines in lines_with(snapshot, wanted).items():
        used = wanted & set(re.findall(r"\w+", "\n".join(lines)))
        defined = {name for name in used if file in index.classes.get(name, ())}
        if defined & {suite, plain}:
            holding[file] = 4
        elif used & {suite, plain}:
            holding[file] = 3
        elif used:
            holding[file] = 2 if _spells_affixes(snapshot, file, plain, max(used, key=len)) else 1
    return holding | {path: 4 for path in snapshot.paths if f"/{path}".endswith(f"/{suite}.py")}


def _generating_files(snapshot: Snapshot, helpers: Iterable[str]) -> list[str]:
    """Return the test files that make classes from what they import from these helpers."""
    imports = [f"{PurePosixPath(helper).stem} import" for helper in helpers]
    importers = filter(_runs_tests, lines_with(snapshot, imports))
    return [file for file in importers if _MAKES_TESTS.search(snapshot.read(file) or "")]


def _runs_tests(file: str) -> bool:
    # unittest discovers more than pytest does.
    named = holds_tests(file) or PurePosixPath(file).match("test*.py")
    # PyTorch's shared test bodies are named like test files, but only run when imported by one.
    return named and not file.startswith("torch/testing/")


def _spells_affixes(snapshot: Snapshot, file: str, suite: str, stem: str) -> bool:
    """Whether the file has the added words, as `DynamicShapes` of DynamicShapesMiscTests."""
    text = snapshot.read(file) or ""
    return all(affix.strip("_") in text for affix in suite.split(stem))


def _given_files(snapshot: Snapshot, file: str | None) -> set[str]:
    """Return the issue's file or, if that has moved, the files of the same name."""
    if file is None:
        return set()
    if file in snapshot.paths:
        return {file}
    ending = "/" + PurePosixPath(file).name
    named = {path for path in snapshot.paths if f"/{path}".endswith(ending)}
    return {path for path in named if same_file(path, file)} or named
