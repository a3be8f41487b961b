"""List the files in which the project's pytest configuration and plugins find tests."""

from dataclasses import dataclass, field, replace

from triage.analysis.gate.applied_patch import AppliedPatch
from triage.analysis.gate.edits.affected_tests import keeps_the_tests
from triage.analysis.gate.reachable_tests import reachable_files
from triage.analysis.gate.runs import RunTracker
from triage.base.file_roles import holds_tests, is_pytest_settings, is_python
from triage.ingest.source.pytest_config import settings_for

MOST_SECONDS = 60

# For each file, the names of pytest's collectors for it.
Collectors = dict[str, set[str]]


@dataclass
class Suite:
    """The files that pytest collects, on main and with the patch."""

    on_main: Collectors = field(default_factory=dict)
    patched: Collectors = field(default_factory=dict)
    # Why a listing failed, if one did.
    problem: str | None = None

    @classmethod
    def of(cls, change: AppliedPatch, run: RunTracker, needs_all: bool) -> "Suite":
        """Ask pytest, in each folder that configures it for the test or for a changed file.

        Unless the caller `needs_all`, it is not asked about a patch that stays in test files.
        """
        case, suite = change.case, cls()
        if case.plain.framework != "pytest" or (not needs_all and _stays_in_test_files(change)):
            return suite
        paths = (*case.plain.test_files, *change.files)
        for folder in dict.fromkeys(root_of(change, path) for path in paths):
            listing = replace(case.plain, target="", before=(), files=(), lift=(), command=())
            listing = replace(listing, folder=folder, collect_only=True, seconds=MOST_SECONDS)
            patched = change.applied(listing) if _may_alter_collection(change) else listing
            for found, conditions in ((suite.on_main, listing), (suite.patched, patched)):
                (trial,) = run("listing the project's test files", conditions)
                suite.problem = suite.problem or trial.problem
                for entry in trial.collected:
                    file, _, collector = entry.rpartition("::")
                    found.setdefault(file, set()).add(collector)
        return suite

    @property
    def files(self) -> set[str]:
        return {*self.on_main, *self.patched}

    def is_test(self, test: str) -> bool:
        """Return False for a product's `test_*` function, collected only as we named its file."""
        file, _, name = test.partition("::")
        collectors = self.on_main.get(file) or self.patched.get(file) or set()
        only_doctests = bool(collectors) and all("doctest" in c.lower() for c in collectors)
        if holds_tests(file) or not (is_python(file) and only_doctests):
            return True
        module = file.removesuffix(".py").removesuffix("/__init__").rpartition("/")[2]
        return module in name.partition("[")[0].split(".") or name.startswith("__init__")


def root_of(change: AppliedPatch, path: str) -> str:
    """Return the folder whose pytest configuration applies to a file."""
    found = settings_for(change.main, path)
    return found[0] if found else change.case.plain.folder


def _stays_in_test_files(change: AppliedPatch) -> bool:
    """Return whether the patch reaches only files that are named as tests and hold no doctest."""
    return keeps_the_tests(change) and all(
        is_python(file) and holds_tests(file) and ">>>" not in "".join(change.sources(file))
        for file in reachable_files(change)
    )


def _may_alter_collection(change: AppliedPatch) -> bool:
    return not keeps_the_tests(change) and any(
        is_pytest_settings(file)
        or file.endswith("conftest.py")
        or (file in change.main.paths) != (file in change.patched.paths)
        for file in change.files
    )
