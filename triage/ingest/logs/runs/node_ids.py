"""Work out full node ids for tests that a log names only in part."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from triage.ingest.logs.exceptions.paths import (
    ends_with,
    is_shared_suite,
    is_test_file,
    running_test,
)
from triage.ingest.logs.model import Frame
from triage.ingest.logs.runs.attempts import FailedAttempt

# pytest-subtests appends `[message] (parameters)` to the title.
_SUBTEST = re.compile(r"(.*?[^ ])(?: \[.*\])?(?: \(.*\))?")


def title_of(test: str) -> str:
    """Return the title that pytest prints over a test's traceback."""
    names, bracket, parameters = test.partition("::")[2].partition("[")
    return names.replace("::", ".") + bracket + parameters


def function_of(test: str) -> str:
    """Return the name of a test's function, without its parameters."""
    return test.partition("[")[0].rpartition("::")[2]


class Titles:
    """Finds the id behind a section's title among those that the same run names in full."""

    def __init__(self, tests: Iterable[str]) -> None:
        self._tests: dict[str, list[str]] = defaultdict(list)
        for test in dict.fromkeys(tests):
            self._tests[title_of(test)].append(test)

    def find(self, title: str, attempt: FailedAttempt) -> str | None:
        """Return the id of the test with this title; the traceback tells namesakes apart."""
        candidates = self._tests.get(title) or self._tests.get(_without_subtest(title))
        if not candidates:
            return None
        if len(candidates) > 1:
            for test in candidates:
                file = test.partition("::")[0]
                if any(ends_with(frame.file, file) for frame in attempt.raised.frames):
                    return test
            # Namesakes with no frame of their own are reported in the order of the summary.
            candidates.append(candidates.pop(0))
            return candidates[-1]
        return candidates[0]

    def find_repro(self, attempt: FailedAttempt) -> str | None:
        """Return the id of the one test that the attempt's reproduction command names."""
        if not attempt.repro:
            return None
        name = attempt.repro.name
        titles = [title for title in self._tests if title == name or title.endswith("." + name)]
        return self.find(titles[0], attempt) if len(titles) == 1 else None


def id_from_title(title: str, attempt: FailedAttempt) -> str:
    """Build an id from a section's title and the file that its traceback shows."""
    names, bracket, parameters = _without_subtest(title).partition("[")
    names = names.replace(".", "::") + bracket + parameters
    file = attempt.repro.file if attempt.repro else _collected_file(attempt.raised.frames)
    return f"{file}::{names}" if file else names


def id_from_traceback(attempt: FailedAttempt) -> str | None:
    """Build an id from a reproduction command or the frame of a test function."""
    if attempt.repro:
        return f"{attempt.repro.file}::{attempt.repro.name.replace('.', '::', 1)}"
    frame = running_test(attempt.raised.frames)
    if frame is None:
        return None
    return frame.function if is_shared_suite(frame.file) else f"{frame.file}::{frame.function}"


def file_of_module(module: str, frames: Sequence[Frame], scripts: Sequence[str]) -> str | None:
    """Return a unittest module's file. `scripts` are those that may have been `__main__`."""
    if module != "__main__":
        return module.replace(".", "/") + ".py"
    for script in scripts:
        if any(ends_with(frame.file, script) for frame in frames):
            return script
    tests = [script for script in scripts if is_test_file(script)]
    if len(tests) == 1:
        return tests[0]
    return _collected_file(frames)


def _without_subtest(title: str) -> str:
    plain = _SUBTEST.fullmatch(title)
    return plain[1] if plain else title


def _collected_file(frames: Sequence[Frame]) -> str | None:
    own = [
        frame for frame in frames if is_test_file(frame.file) and not is_shared_suite(frame.file)
    ]
    frame = running_test(own) or next(iter(own), None)
    return frame.file if frame else None
