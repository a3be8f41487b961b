"""The check "other platforms and neighbours": tests that passed without the patch still pass."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from triage.analysis.diagnosis.cause import Cause
from triage.analysis.gate.applied_patch import AppliedPatch
from triage.analysis.gate.checks import Check, Finding
from triage.analysis.gate.coverage import TRACED, traced_where_it_failed
from triage.analysis.gate.edits.affected_tests import keeps_the_tests
from triage.analysis.gate.mixed_versions import with_doctests_of
from triage.analysis.gate.module_origins import ModuleOrigins
from triage.analysis.gate.phrases import describe_outcome, listed
from triage.analysis.gate.reachable_tests import reachable_tests
from triage.analysis.gate.remarks import changed_statements_run
from triage.analysis.gate.runs import RunTracker, passed
from triage.analysis.gate.suite import Suite, root_of
from triage.analysis.jobs.experiments import ListDevices
from triage.analysis.jobs.problems import limit_in
from triage.analysis.jobs.statistics import SIGNIFICANCE, fisher_p_value
from triage.analysis.jobs.trials import Conditions, Record, Trial
from triage.base.devices import ACCELERATORS
from triage.base.file_roles import holds_tests, is_prose, is_python
from triage.base.text import count
from triage.ingest.source.source_file import functions_in

NEIGHBOURS = "other platforms and neighbours"
# The nearest files always run. The others do while the check has used less than this many seconds.
LEAST_FILES, MOST_SECONDS = 8, 120
RETRIES = 2
# For a neighbour that passed only on a retry, on each side.
MOST_SEEDS, SEED_SECONDS = 24, 60
_BROKEN = ("failed", "crashed", "timed-out")
_ANY_DEVICE = re.compile(
    r"GPU_TYPE|torch\.accelerator|instantiate_device_type_tests\((?!.*only_for)"
)


def _by_test(trial: Trial) -> dict[str, Record]:
    return {record.test: record for record in trial.records}


def _broke(record: Record | None) -> bool:
    return record is not None and record.outcome in _BROKEN


def _cut_short(trial: Trial) -> bool:
    return bool(trial.records) and trial.records[-1].outcome in ("crashed", "timed-out")


def _unimportable(trial: Trial) -> set[str]:
    return set(re.findall(r"(\S+) cannot be imported", trial.problem or ""))


class Neighbours:
    """Runs the tests near a patch on each interpreter, and keeps the runs for other checks."""

    def __init__(self, change: AppliedPatch, cause: Cause | None) -> None:
        self.change, self.cause, self.run = change, cause, RunTracker(change.case)
        self.suite = Suite()
        self.breakages: list[str] = []
        self.unchecked: list[str] = []
        # By platform, how many neighbours passed with the patch.
        self.results: dict[str, int] = {}
        # The runs of whole files with the patch, which watch for its lines.
        self.watching: list[Trial] = []
        # The tests that main has.
        self.known: dict[str, None] = {}
        # The test files to which imports and names lead from the patch, nearest first.
        self.reached: list[str] = []

    def check(self) -> Check:
        """Run the nearest test files, and more while time allows."""
        self._list_suite()
        files, done = self._files(), 0
        size = max(LEAST_FILES, len(set(files) & self._own_files))
        while files[done:] and not self.breakages:
            if done and self.run.seconds >= MOST_SECONDS:
                break
            for name, platform in self._platforms().items():
                limited = replace(platform, seconds=MOST_SECONDS) if done else platform
                for group in self._groups(files[done : done + size]):
                    self._compare(name, replace(limited, files=group))
            done, size = done + size, size * 2
        if files[done:]:
            self.unchecked.append(f"{count(len(files) - done, 'more test file')}, for want of time")
        self._compare_old_examples()
        self._note_absent_devices(self.reached[:LEAST_FILES])
        return Check(NEIGHBOURS, *self._finding(files[:done]), runs=self.run.keys)

    @property
    def _own_files(self) -> set[str]:
        return {*self.change.case.plain.test_files, *self.change.files}

    def _list_suite(self) -> None:
        change = self.change
        suite = self.suite = Suite.of(change, self.run)
        if suite.problem:
            self.unchecked.append(f"what else pytest collects, since {suite.problem}")
        lost = sorted(
            file
            for file, collectors in suite.on_main.items()
            if file in change.patched.paths and collectors - suite.patched.get(file, set())
        )
        if lost and not suite.problem:
            self.breakages.append(f"pytest no longer collects all tests of {listed(lost)}")

    def _files(self) -> list[str]:
        """Return the files to run, the likeliest to be affected first."""
        change, suite = self.change, self.suite
        collected = suite.files & (change.main.paths | change.patched.paths)
        own = change.case.plain.test_files
        self.reached = list(dict.fromkeys([*own, *reachable_tests(change, collected)]))
        # Fixtures, plugins, entry points and subprocesses use code without importing it by name.
        local = all(holds_tests(file) or is_prose(file) for file in change.files)
        files = list(dict.fromkeys([*self.reached, *([] if local else sorted(collected))]))
        examples = set(change.patched.files_with(">>>"))

        def is_only_imported(file: str) -> bool:
            bare = suite.on_main.get(file) == {"DoctestModule"} and file not in examples
            return bare and not holds_tests(file) and file not in self._own_files

        return sorted(files, key=is_only_imported)

    def _groups(self, files: list[str]) -> Iterator[tuple[str, ...]]:
        """Group files by pytest configuration, so that one's effect on another shows."""
        # A script runs only itself.
        together = self.change.case.plain.framework == "pytest"
        keys = {file: root_of(self.change, file) if together else file for file in files}
        for key in dict.fromkeys(keys.values()):
            yield tuple(sorted(file for file in files if keys[file] == key))

    def _compare_old_examples(self) -> None:
        """Run main's doctests and text tests, which a fix may not edit to agree with it."""
        change, cause = self.change, self.cause
        if cause is None or self.breakages:
            return
        at_issue = {*change.case.plain.test_files, *(cause.culprit.files if cause.culprit else ())}
        texts = {}
        for file in sorted(self.suite.on_main.keys() & set(change.files) - at_issue):
            old, new = change.sources(file)
            if (restored := with_doctests_of(new, old) if is_python(file) else old) != new:
                texts[file] = restored
        scratch = change.case.scratch
        version = scratch.with_files(change.patched, texts)
        if not texts or not (patch := scratch.diff(change.main, version)):
            return
        other = Neighbours(AppliedPatch(change.case, patch, version), None)
        other.suite, other.run = self.suite, self.run
        name, platform = next(iter(self._platforms().items()))
        for group in self._groups(list(texts)):
            other._compare(f"{name} and as main has it", replace(platform, files=group))
        self.breakages += other.breakages

    def _platforms(self) -> dict[str, Conditions]:
        case = self.change.case
        plain = replace(case.plain, target="", before=(), lift=(), whole_files=True)
        platforms = {
            f"Python {known.version}": replace(plain, python=known.path)
            for known in reversed(case.job_config.interpreters)
        }
        platforms = dict(sorted(platforms.items(), key=lambda item: item[1] != plain))
        if self.cause and self.cause.settings:
            others = {k: v for k, v in plain.variables.items() if k not in self.cause.variables}
            name = f"{next(iter(platforms))} without {', '.join(self.cause.settings)}"
            options = tuple(o for o in plain.options if o not in self.cause.options)
            platforms[name] = replace(plain, variables=others, options=options)
        return platforms

    @cached_property
    def _must_watch(self) -> bool:
        """Whether the test's own traced run leaves any of the patch unseen. Tracing is slow."""
        change = self.change
        if self.cause is None or not keeps_the_tests(change):
            return True
        traced = [change.case.trial(TRACED, traced_where_it_failed(change, self.cause))]
        unseen = ModuleOrigins.of(change, traced).unseen
        return bool(unseen or changed_statements_run(change, traced)[1])

    def _compare(self, name: str, before: Conditions) -> None:
        change = self.change
        watching = change.applied(before)
        if self._must_watch:
            watching = watching.with_instrument("lines", watch=change.watch)
        if self.cause and keeps_the_tests(change):
            # A run that gets through its files lists them too.
            (after,) = self.run("the neighbours, with the patch", watching)
            if (
                after.records
                and after.status in (0, 1)
                and not (after.problem or _cut_short(after))
            ):
                self.known |= dict.fromkeys(_by_test(after))
                self._judge(name, before, after, after)
                return
        (listing,) = self.run("listing the neighbours", replace(before, collect_only=True))
        self.known |= dict.fromkeys(listing.collected)
        is_new = any(file not in change.main.paths for file in before.files)
        if listing.problem and not is_new:
            self.unchecked.append(f"on {name}, even without the patch, {listing.problem}")
        if not (listing.collected or is_new) and listing.problem:
            return
        plain = change.case.plain
        proven = (before.python, before.variables) == (plain.python, plain.variables)
        proven &= before.options == plain.options
        alone = listing.collected == (plain.target,) and before.files == plain.test_files
        if self.cause and proven and alone and self._adds_no_test():
            self.results.setdefault(name, 0)
            return
        (after,) = self.run("the neighbours, with the patch", watching)
        self._judge(name, before, listing, after)

    def _judge(self, name: str, before: Conditions, listing: Trial, after: Trial) -> None:
        plain = self.change.case.plain
        self.watching.append(after)
        records = _by_test(after)
        tests = dict.fromkeys(filter(self.suite.is_test, [*listing.collected, *records]))
        if limit_in(after.problem) and limit_in(self.run("the neighbours", before)[0].problem):
            self.unchecked.append(f"on {name}, with the patch or without, {after.problem}")
            return
        self.results[name] = self.results.get(name, 0) + sum(
            passed(records.get(test)) for test in tests if test != plain.target
        )
        if after.problem and (not listing.problem or _unimportable(after) - _unimportable(listing)):
            self.breakages.append(f"on {name}, {after.problem}")
        elif suspects := [test for test in tests if not passed(records.get(test))]:
            self._examine(name, before, suspects, records)

    def _adds_no_test(self) -> bool:
        sources = map(self.change.sources, self.change.new_lines)
        return all(functions_in(new).keys() <= functions_in(old).keys() for old, new in sources)

    def _examine(
        self, name: str, before: Conditions, suspects: list[str], after: dict[str, Record]
    ) -> None:
        """Rerun the tests that did not pass. Blame the patch only for those worse in every try."""
        (first,) = self.run("the neighbours, without the patch", before)
        was = _by_test(first)
        if late := next((test for test in suspects if self._was_late(test, after, before)), None):
            self.unchecked.append(f"on {name}, the tests after {late}, for want of time")
            suspects = [test for test in suspects if test in after and test != late]
        # A crash without the patch leaves the tests behind it unjudged.
        if _cut_short(first) and (unseen := tuple(test for test in suspects if test not in was)):
            rest = replace(before, whole_files=False, before=unseen)
            was |= _by_test(self.run("the neighbours, without the patch", rest)[0])
        worse = [
            test for test in suspects if self._worse(test, before, was.get(test), after.get(test))
        ]
        for retry in range(1, RETRIES + 1):
            if not any(test in after for test in worse):
                break
            again = replace(before, seed=before.seed + retry, repeat=before.repeat + retry)
            (trial,) = self.run("the neighbours again, with the patch", self.change.applied(again))
            flaky = [test for test in worse if passed(_by_test(trial).get(test))]
            self._compare_rates(name, before, flaky)
            worse = [test for test in worse if test not in flaky]
        for test in worse:
            now = describe_outcome(after[test]) if test in after else "no longer runs"
            self.breakages.append(f"on {name}, {test} {now}")

    def _was_late(self, test: str, after: dict[str, Record], where: Conditions) -> bool:
        """Return whether a test timed out only because earlier ones used up the run's time."""
        if test not in after or after[test].outcome != "timed-out":
            return False
        limit = where.seconds or self.change.case.job_config.limits.run_seconds
        if sum(record.seconds for record in after.values()) < limit / 2:
            return False
        alone = replace(where, whole_files=False, files=(), target=test, seconds=None)
        return passed(self.run("a late neighbour, alone", self.change.applied(alone))[0].record)

    def _compare_rates(self, name: str, where: Conditions, tests: list[str]) -> None:
        """Blame the patch for tests that passed on a retry, if it made them flaky."""
        alone = replace(where, whole_files=False, files=(), before=tuple(tests))
        failures, started = dict.fromkeys(tests, 0), self.run.seconds
        for runs in range(1, MOST_SEEDS + 1):
            if not failures or self.run.seconds - started > SEED_SECONDS:
                break
            old = replace(alone, seed=where.seed + RETRIES + runs)
            both = self.run("an unsteady neighbour, on both sides", old, self.change.applied(old))
            was, now = map(_by_test, both)
            failures = {
                t: n + _broke(now.get(t)) for t, n in failures.items() if passed(was.get(t))
            }
            for test, failed in failures.items():
                if fisher_p_value(failed, runs, 0, runs) < SIGNIFICANCE:
                    rates = f"failed {failed} of {runs} runs, against none without it"
                    self.breakages.append(f"on {name}, {test} is flaky: it {rates}")
                    return
        self.unchecked += [f"{test} is unsteady on {name}: it passed on a retry" for test in tests]

    def _worse(self, test: str, where: Conditions, was: Record | None, now: Record | None) -> bool:
        plain = self.change.case.plain
        if self.cause and test == plain.target and where.python == plain.python and _broke(now):
            return True
        return passed(was) or (_broke(now) and not _broke(was))

    def _note_absent_devices(self, files: list[str]) -> None:
        change = self.change
        text = "\n".join(change.patched.read(f) or "" for f in {*files, *change.new_lines})
        generic = bool(_ANY_DEVICE.search(text))
        families = [
            row.name
            for row in ACCELERATORS.values()
            if row.source_pattern and (generic or re.search(row.source_pattern, text, re.I))
        ]
        if families:
            here = change.case.run(ListDevices(change.case.plain.python)).devices
            absent = [f for f in families if f not in {device.family for device in here}]
            if absent:
                self.unchecked.append(f"{', '.join(absent)}, for want of such a device")

    def _finding(self, files: list[str]) -> Finding:
        unchecked = f" Not checked: {'; '.join(self.unchecked)}." if self.unchecked else ""
        if self.breakages:
            return False, f"With the patch, {listed(self.breakages, '; ')}."
        if not self.results:
            return None, f"No test that the patch reaches was run.{unchecked}"
        counts = ", ".join(f"{number} on {name}" for name, number in self.results.items())
        detail = f"All that passed in {listed(files)} still passes. Neighbours run: {counts}."
        return True, detail + unchecked
