"""One run of pytest or unittest, whose scattered reports are matched up when it ends."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from triage.logs.attempts import Attempt, Process, noted
from triage.logs.ledger import MOST_FAILURES, Ledger, Order, Record
from triage.logs.lines import Line, Stretch, clean
from triage.logs.model import Frame
from triage.logs.naming import Titles, file_of_module, id_from_title, id_from_traceback
from triage.logs.paths import frames_in_tests, running_test
from triage.logs.progress import FAILURE_WORDS, Step, pytest_steps, unittest_steps

# Past this many, reading every progress line is quicker than searching for each name.
_MOST_SEARCHES = 12
_CRASHED_WORKER = re.compile(r"worker '\w+' crashed while running '(.+)'")


@dataclass
class Session:
    process: Process
    # The log shows this run from its first test.
    begun: bool = False
    # The report's current heading, such as FAILURES; None while tests still run.
    heading: str | None = None
    in_captured_output: bool = False
    tally: str | None = None
    interrupt: Line | None = None
    progress: Stretch | None = None
    # The raw line in which PyTorch lists the tests that it will run.
    items: bytes = b""
    scripts: tuple[str, ...] = ()
    # Tracebacks by their title in pytest's report, and by `module::Class::test` in unittest's.
    sections: list[tuple[str, Attempt]] = field(default_factory=list)
    cases: list[Attempt] = field(default_factory=list)
    summary: list[Attempt] = field(default_factory=list)
    # --tb=line names no test: its lines are in the order of the summary's FAILED entries.
    one_liners: list[Attempt] = field(default_factory=list)
    failed: list[Attempt] = field(default_factory=list)
    reruns: list[Attempt] = field(default_factory=list)
    # Tracebacks under no title, and the stacks of a process that crashed or hung.
    loose: list[Attempt] = field(default_factory=list)
    dumps: list[Attempt] = field(default_factory=list)

    def has_reports(self) -> bool:
        return any(
            (self.sections, self.cases, self.summary, self.reruns, self.dumps, self.interrupt)
        )

    def is_full(self) -> bool:
        reported = len(self.sections) + len(self.cases)
        return max(reported, len(self.summary), len(self.reruns)) >= 2 * MOST_FAILURES


class Settlement:
    """Enters a finished session in the ledger. `ending` is how its process ended, if known."""

    def __init__(self, session: Session, ledger: Ledger, ending: Attempt | None) -> None:
        self._session = session
        self._ledger = ledger
        self._ending = ending
        self._failed: dict[str, Record] = {}
        self._first_failures: list[tuple[str, Record]] = []
        self._modules: dict[str, str] = {}
        self.steps = self._read_progress()
        # The failure of the test that was running when the process ended, or of the process.
        self.cut_short: Attempt | None = None
        self.found = 0

    def line_of(self, step: Step) -> int:
        assert self._session.progress
        return self._session.progress.line_at(step.offset)

    def enter(self) -> None:
        session = self._session
        if not (self.steps or session.has_reports()):
            return
        failed = [step for step in self.steps if step.outcome in ("failed", "rerun")]
        if session.process.framework == "unittest":
            self._enter_unittest(failed)
        else:
            self._enter_pytest(failed)
        self._enter_cut_short()
        self._enter_passes()
        self._enter_order()

    def unowned_tracebacks(self) -> list[Attempt]:
        """Those printed after the last test ended: a passing test can print one too."""
        if not self.steps:
            return self._session.loose
        last = self.steps[-1]
        if last.outcome is None and (self._ending is None or self.cut_short):
            return []
        return [attempt for attempt in self._session.loose if attempt.log_line > self.line_of(last)]

    def _read_progress(self) -> list[Step]:
        session, progress = self._session, self._session.progress
        if progress is None or not self._worth_reading(progress):
            return []
        if session.process.framework != "unittest" and (steps := pytest_steps(progress)):
            session.process.framework = "pytest"
            return steps
        if session.process.framework != "pytest" and (steps := unittest_steps(progress)):
            session.process.framework = "unittest"
            return steps
        return []

    def _worth_reading(self, progress: Stretch) -> bool:
        session = self._session
        if session.has_reports():
            return True
        if session.tally is None:
            if self._ending or session.loose or progress.holds(*FAILURE_WORDS):
                return True
        elif re.search(r" (?:failed|error|rerun)", session.tally):
            return True
        waiting = self._ledger.unrecovered
        return len(waiting) > _MOST_SEARCHES or progress.holds(
            *(test.partition("[")[0].rpartition("::")[2] for test in waiting)
        )

    def _add(self, attempt: Attempt, test: str | None, printed: str | None = None) -> None:
        """`printed` is the name in the progress lines, where that is not the test's id."""
        attempt.test = test
        self.found += 1
        is_new = bool(test) and self._ledger.record_of(test or "") is None
        record = self._ledger.add(attempt, self._session.process)
        if record and test:
            self._failed[printed or test] = record
            if is_new:
                self._first_failures.append((printed or test, record))

    def _enter_pytest(self, failed: list[Step]) -> None:
        session = self._session
        named = [attempt for attempt in session.summary if attempt.test]
        titles = Titles(
            [
                *(attempt.test or "" for attempt in (*named, *session.reruns)),
                *(step.test for step in failed),
            ]
        )
        for title, attempt in session.sections:
            self._add(attempt, None if attempt.subject else self._name(title, attempt, titles))
        for attempt, test in _paired(session.one_liners, session.failed):
            self._add(attempt, test)
        for attempt in list(session.loose):
            if (test := titles.find_repro(attempt)) and test not in self._failed:
                session.loose.remove(attempt)
                self._add(attempt, test)
        subjects = {attempt.subject for _, attempt in session.sections}
        for attempt in (*session.summary, *session.reruns):
            if attempt.test or attempt.subject not in subjects:
                self._add(attempt, attempt.test)
        for step in failed:
            if step.test not in self._failed:
                self._add(Attempt(None, self.line_of(step)), step.test)

    def _name(self, title: str, attempt: Attempt, titles: Titles) -> str:
        crashed = _CRASHED_WORKER.match(attempt.raised.message)
        test = (
            crashed[1] if crashed else titles.find(title, attempt) or id_from_title(title, attempt)
        )
        if attempt.kind == "crash" and not attempt.raised.frames:
            # xdist and pytest-forked outlive the process, whose stack is printed elsewhere.
            function = test.partition("[")[0].rpartition("::")[2]
            for dump in self._session.dumps:
                if any(frame.function == function for frame in dump.raised.frames):
                    attempt.raised, attempt.kind = dump.raised, dump.kind
        return test

    def _enter_unittest(self, failed: list[Step]) -> None:
        for attempt in self._session.cases:
            self._add_unittest(attempt, attempt.test)
        for step in failed:
            if step.test not in self._failed:
                self._add_unittest(Attempt(None, self.line_of(step)), step.test)

    def _add_unittest(self, attempt: Attempt, printed: str | None) -> None:
        if printed is None:
            self._add(attempt, None)
            return
        alias = self._unittest_id(printed)
        if attempt.repro and printed.startswith("__main__::"):
            self._modules["__main__"] = attempt.repro.file
        self._add(attempt, self._unittest_id(printed, attempt.raised.frames), printed)
        if printed in self._failed:
            self._ledger.also_known_as(alias, self._failed[printed])

    def _unittest_id(self, printed: str, frames: tuple[Frame, ...] = ()) -> str:
        module, _, names = printed.partition("::")
        file = self._modules.get(module) or file_of_module(module, frames, self._scripts())
        if file and frames:
            self._modules[module] = file
        return f"{file}::{names}" if file else names

    def _scripts(self) -> list[str]:
        session = self._session
        if not session.scripts:
            session.scripts = tuple(session.process.variables.scripts()) or ("",)
        return [script for script in session.scripts if script]

    def _enter_cut_short(self) -> None:
        session, ending = self._session, self._ending
        last = self.steps[-1] if self.steps else None
        running = last if last and last.outcome is None else None
        if session.interrupt:
            # PyTorch's harness interrupts a process for one reason only.
            attempt = noted(session.interrupt, None, "KeyboardInterrupt")
            attempt.kind = "timeout" if session.process.under_harness else None
        elif session.tally is not None or session.heading is not None:
            return
        elif dump := self._fatal_dump(last):
            attempt = dump
        elif running and ending:
            attempt = replace(ending)
        else:
            return
        self.cut_short = attempt
        if running and session.process.framework == "unittest":
            self._add_unittest(attempt, running.test)
        else:
            self._add(attempt, running.test if running else id_from_traceback(attempt))

    def _fatal_dump(self, last: Step | None) -> Attempt | None:
        """The thread that shows a test, from the last crash after which nothing went on."""
        dumps = self._session.dumps
        if not dumps or (last and self.line_of(last) > dumps[-1].log_line):
            return None
        threads = [dump for dump in dumps if dump.log_line == dumps[-1].log_line]
        return max(
            threads,
            key=lambda dump: (
                running_test(dump.raised.frames) is not None,
                bool(frames_in_tests(dump.raised.frames)),
            ),
        )

    def _enter_passes(self) -> None:
        session = self._session
        is_unittest = session.process.framework == "unittest"
        finally_failed = {attempt.test for attempt in session.summary}
        earlier: dict[str, str] = {}
        waiting = {test.rpartition("::")[2] for test in self._ledger.unrecovered}
        for step in self.steps:
            if step.outcome in ("failed", "rerun"):
                earlier[step.test] = step.outcome
            elif step.outcome == "passed" and step.test.rpartition("::")[2] in waiting:
                # A pass also comes before an error in teardown, and after a failed subtest.
                retried = earlier.get(step.test) == "rerun" and step.test not in finally_failed
                if retried or step.test not in self._failed:
                    test = self._unittest_id(step.test) if is_unittest else step.test
                    self._ledger.passed(test, session.process)
        if session.tally is not None:
            failed = finally_failed | {test for test, last in earlier.items() if last == "failed"}
            for attempt in session.reruns:
                if attempt.test and attempt.test not in failed and self._failures_all_named():
                    self._ledger.passed(attempt.test, session.process)

    def _failures_all_named(self) -> bool:
        counted = re.findall(r"(\d{1,9}) (?:failed|error)", self._session.tally or "")
        return sum(map(int, counted)) <= len(self._session.summary)

    def _enter_order(self) -> None:
        if not self._first_failures:
            return
        processes = self._processes()
        for tests in processes:
            positions = {test: position for position, test in enumerate(tests)}
            own = [
                (position, record)
                for test, record in self._first_failures
                if record.order is None
                and (position := positions.get(test, positions.get(f"test/{test}"))) is not None
            ]
            if own and self._ledger.has_room_for(len(tests)):
                if self._session.process.framework == "unittest":
                    tests = tuple(self._unittest_id(test) for test in tests)
                for position, record in own:
                    record.order = Order(tests, position)

    def _processes(self) -> list[tuple[str, ...]]:
        """The tests that each process ran: as printed if none is missing, or else as listed."""
        session = self._session
        workers: dict[str | None, dict[str, None]] = defaultdict(dict)
        for step in self.steps:
            workers[step.worker][step.test] = None
        counted = re.match(r"Ran (\d{1,9}) test", session.tally or "")
        whole = len(workers[None]) >= int(counted[1]) if counted else session.begun
        printed = [tuple(tests) for tests in workers.values()] if whole else []
        items = clean(session.items).partition(" in this shard: ")[2]
        return [*printed, tuple(re.split(r", (?=[^\s\[\]:]{1,300}+::)", items))]


def _paired(lines: list[Attempt], entries: list[Attempt]) -> Iterator[tuple[Attempt, str | None]]:
    """Some failures get no line, so unless the counts agree a pair must share its message."""
    if len(lines) == len(entries):
        yield from zip(lines, (entry.test for entry in entries), strict=True)
        return
    position = 0
    for entry in entries:
        opening = entry.raised.message.partition("\n")[0].removesuffix("...")
        for at, line in enumerate(lines[position : position + 5], position):
            same = line.raised.exception == entry.raised.exception
            if opening and same and line.raised.message.startswith(opening):
                yield line, entry.test
                position = at + 1
                break
