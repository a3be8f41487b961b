"""Other platforms keep what they had, and the neighbouring tests still pass."""

import re
from dataclasses import dataclass, field, replace

from triage.diagnosis.cause import Cause
from triage.jobs.experiments import ListDevices
from triage.jobs.limits import limit_in
from triage.jobs.trials import Conditions, Record, Trial
from triage.proof.change import Change
from triage.proof.checks import Check
from triage.proof.reach import reachable_tests
from triage.proof.syntax import functions
from triage.proof.wording import fate, listed
from triage.reports.document import count

NEIGHBOURS = "other platforms and neighbours"
MOST_FILES = 8
RETRIES = 2
_BROKEN = ("failed", "crashed", "timed-out")
_FAMILY_WORDS = {"cuda": r"cuda", "rocm": r"rocm|\bhip\b", "xpu": r"xpu"}
_ANY_DEVICE = re.compile(
    r"GPU_TYPE|torch\.accelerator|instantiate_device_type_tests\((?!.*only_for)"
)


def _by_test(trial: Trial) -> dict[str, Record]:
    return {record.test: record for record in trial.records}


def _passed(record: Record | None) -> bool:
    return record is not None and record.outcome == "passed"


def _broke(record: Record | None) -> bool:
    return record is not None and record.outcome in _BROKEN


@dataclass
class Neighbours:
    change: Change
    cause: Cause | None
    harms: list[str] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    results: dict[str, int] = field(default_factory=dict)
    trials: list[Trial] = field(default_factory=list)
    # The runs of whole files with the patch, which watch for its lines.
    watching: list[Trial] = field(default_factory=list)
    # The tests that main has.
    known: dict[str, None] = field(default_factory=dict)

    def check(self) -> Check:
        own = self.change.case.plain.test_files
        files = list(dict.fromkeys([*own, *reachable_tests(self.change)]))
        most = max(MOST_FILES, len(set(files) & {*own, *self.change.files}))
        if len(files) > most:
            self.gaps.append(f"{count(len(files) - most, 'more test file')} that it may reach")
        for name, platform in self._platforms().items():
            # Together, so that one file's effect on another shows. A script runs only itself.
            together = platform.framework == "pytest"
            for group in [files[:most]] if together and files else [[f] for f in files[:most]]:
                self._compare(name, replace(platform, files=tuple(sorted(group))))
        self._note_absent_devices(files[:most])
        return self._verdict(files[:most])

    def _platforms(self) -> dict[str, Conditions]:
        case = self.change.case
        plain = replace(case.plain, target="", before=(), lift=(), whole_files=True)
        platforms = {
            f"Python {known.version}": replace(plain, python=known.path)
            for known in reversed(case.workplace.interpreters)
        }
        platforms = dict(sorted(platforms.items(), key=lambda item: item[1] != plain))
        if self.cause and self.cause.settings:
            others = {k: v for k, v in plain.variables.items() if k not in self.cause.variables}
            name = f"{next(iter(platforms))} without {', '.join(self.cause.settings)}"
            options = tuple(o for o in plain.options if o not in self.cause.options)
            platforms[name] = replace(plain, variables=others, options=options)
        return platforms

    def _run(self, label: str, *conditions: Conditions) -> tuple[Trial, ...]:
        trials = self.change.case.observe(label, *conditions).trials
        self.trials += trials
        return trials

    def _compare(self, name: str, before: Conditions) -> None:
        change = self.change
        (listing,) = self._run("listing the neighbours", replace(before, collect_only=True))
        self.known |= dict.fromkeys(listing.collected)
        is_new = any(file not in change.main.paths for file in before.files)
        if listing.problem and not is_new:
            self.gaps.append(f"on {name}, even without the patch, {listing.problem}")
        if not (listing.collected or is_new) and listing.problem:
            return
        plain = change.case.plain
        proven = (before.python, before.variables) == (plain.python, plain.variables)
        proven &= before.options == plain.options
        if self.cause and proven and listing.collected == (plain.target,) and self._adds_no_test():
            self.results[name] = 0
            return
        watching = change.applied(before).with_instrument("lines", watch=change.watch)
        (after,) = self._run("the neighbours, with the patch", watching)
        self.watching.append(after)
        records = _by_test(after)
        tests = dict.fromkeys([*listing.collected, *records])
        if limit_in(after.problem) and limit_in(self._run("the neighbours", before)[0].problem):
            self.gaps.append(f"on {name}, with the patch or without, {after.problem}")
            return
        self.results[name] = self.results.get(name, 0) + sum(
            _passed(record) for test, record in records.items() if test != plain.target
        )
        if after.problem and not listing.problem:
            self.harms.append(f"on {name}, {after.problem}")
        elif suspects := [test for test in tests if not _passed(records.get(test))]:
            self._examine(name, before, suspects, records)

    def _adds_no_test(self) -> bool:
        change = self.change
        return all(
            functions(change.patched.read(file)).keys() <= functions(change.main.read(file)).keys()
            for file in change.new_lines
        )

    def _examine(
        self, name: str, before: Conditions, suspects: list[str], after: dict[str, Record]
    ) -> None:
        """Blame the patch only for what is worse with it in every try."""
        (first,) = self._run("the neighbours, without the patch", before)
        was = _by_test(first)
        # A crash without the patch leaves the tests behind it unjudged.
        cut_short = first.records and first.records[-1].outcome in ("crashed", "timed-out")
        if cut_short and (unseen := tuple(test for test in suspects if test not in was)):
            rest = replace(before, whole_files=False, before=unseen)
            was |= _by_test(self._run("the neighbours, without the patch", rest)[0])
        worse = [
            test for test in suspects if self._worse(test, before, was.get(test), after.get(test))
        ]
        for retry in range(1, RETRIES + 1):
            if not any(test in after for test in worse):
                break
            again = replace(before, seed=before.seed + retry, repeat=before.repeat + retry)
            (trial,) = self._run("the neighbours again, with the patch", self.change.applied(again))
            flaky = [test for test in worse if _passed(_by_test(trial).get(test))]
            self.gaps += [f"{test} is unsteady on {name}: it passed on a retry" for test in flaky]
            worse = [test for test in worse if test not in flaky]
        for test in worse:
            now = fate(after[test]) if test in after else "no longer runs"
            self.harms.append(f"on {name}, {test} {now}")

    def _worse(self, test: str, where: Conditions, was: Record | None, now: Record | None) -> bool:
        plain = self.change.case.plain
        if self.cause and test == plain.target and where.python == plain.python and _broke(now):
            return True
        return _passed(was) or (_broke(now) and not _broke(was))

    def _note_absent_devices(self, files: list[str]) -> None:
        change = self.change
        text = "\n".join(change.patched.read(f) or "" for f in {*files, *change.new_lines})
        generic = bool(_ANY_DEVICE.search(text))
        families = [
            f for f, word in _FAMILY_WORDS.items() if generic or re.search(word, text, re.I)
        ]
        if families:
            here = change.case.run(ListDevices(change.case.plain.python)).devices
            absent = [f for f in families if f not in {device.family for device in here}]
            if absent:
                self.gaps.append(f"{', '.join(absent)}, for want of such a device")

    def _verdict(self, files: list[str]) -> Check:
        runs = tuple(dict.fromkeys(trial.key for trial in self.trials))
        if self.harms:
            return Check(
                NEIGHBOURS, False, f"With the patch, {listed(self.harms, '; ')}.", runs=runs
            )
        gaps = f" Not checked: {'; '.join(self.gaps)}." if self.gaps else ""
        if not self.results:
            return Check(
                NEIGHBOURS, None, f"No test that the patch reaches was run.{gaps}", runs=runs
            )
        counts = ", ".join(f"{passed} on {name}" for name, passed in self.results.items())
        detail = f"All that passed in {listed(files)} still passes. Neighbours run: {counts}.{gaps}"
        return Check(NEIGHBOURS, True, detail, runs=runs)
