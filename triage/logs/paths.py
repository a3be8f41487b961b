"""Which frames are test code, and where CI's paths lie in the repository."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from triage.logs.model import Frame

_INSTALLED = re.compile(r"/(?:site|dist)-packages/")
_LIBRARY = re.compile(
    r"(?:^|/)(?:(?:site|dist)-packages|lib(?:64)?/(?:python|pypy)[\d.t]+|Lib)/|^<"
)
_TEST_FILE = re.compile(r"(?:^|/)(?:test_[^/]*|[^/]*_tests?|tests?)\.py$")
_TEST_FOLDER = re.compile(r"(?:^|/)(?:tests?|testing)/|(?:^|/)conftest\.py$")
# These are named like tests, but only run them.
_HARNESS = re.compile(r"(?:^|/)(?:run_tests?\.py$|torch/(?:testing|_dynamo|_inductor)/)")
_USUAL_CHECKOUT = re.compile(
    r"/var/lib/jenkins/(?:workspace|pytorch)(?=/|$)"
    r"|(?:.*?/(?:_work|__w|work)|[A-Za-z]:/a)/([^/]+)/\1(?=/|$)"
    r"|/(?:Users/distiller|home/circleci)/project(?=/|$)"
    r"|[A-Za-z]:/(?:Users/circleci/project|[Jj]enkins/workspace/[^/]+)(?=/|$)"
)


def slashed(path: str) -> str:
    return path.replace("\\", "/")


def is_absolute(path: str) -> bool:
    return path.startswith("/") or path[1:3] == ":/"


def is_library(path: str) -> bool:
    return bool(_LIBRARY.search(slashed(path)))


def is_harness(path: str) -> bool:
    return bool(_HARNESS.search(slashed(path)))


def ends_with(path: str, tail: str) -> bool:
    return ("/" + slashed(path)).endswith("/" + re.sub(r"^(?:\.\.?/)+", "", slashed(tail)))


def is_test_file(path: str) -> bool:
    path = slashed(path)
    if not _TEST_FILE.search(path) or is_harness(path):
        return False
    # Some projects test their installed copy.
    return not is_library(path) or "/tests/" in _INSTALLED.split(path)[-1]


def frames_in_tests(frames: Sequence[Frame], test_file: str | None = None) -> list[Frame]:
    """The frames in test files or, failing that, in the helpers beside them."""
    in_files = [
        frame
        for frame in frames
        if is_test_file(frame.file) or (test_file and ends_with(frame.file, test_file))
    ]
    return in_files or [
        frame
        for frame in frames
        if _TEST_FOLDER.search(slashed(frame.file))
        and not (is_library(frame.file) or is_harness(frame.file))
    ]


def running_test(frames: Sequence[Frame]) -> Frame | None:
    """The outermost frame that is a test function."""
    tests = (frame for frame in frames if (frame.function or "").startswith("test"))
    return next((frame for frame in tests if is_test_file(frame.file)), None)


def usual_checkout(paths: Iterable[str]) -> str | None:
    """The checkout, where one of `paths` lies in a place that CI services use for it."""
    matches = (_USUAL_CHECKOUT.match(slashed(path)) for path in paths if not is_library(path))
    return next((found[0] for found in matches if found), None)


def above_tests(folder: str) -> str:
    """Tests are often run from the test folder, which is never the repository itself."""
    return re.sub(r"(?<=.)/tests?$", "", folder)


def within(path: str, folder: str | None) -> str | None:
    """`path` relative to `folder`, if it lies there."""
    if folder and (path + "/").lower().startswith(folder.rstrip("/").lower() + "/"):
        return path[len(folder.rstrip("/")) + 1 :]
    return None


@dataclass(frozen=True)
class Place:
    """Where a test process ran: CI's checkout, and the working directory inside it."""

    workspace: str | None
    folder: str = ""

    def resolve(self, path: str) -> str:
        """Relative to the repository for its own files, and absolute for the rest."""
        path = slashed(path)
        if path.startswith("<"):
            return path
        if not is_absolute(path):
            # PyTorch's harness prints one file both with and without its folder.
            folder = "" if self.folder == "test" and path.startswith("test/") else self.folder
            path = posixpath.normpath(posixpath.join(folder, path))
            if not self.workspace or not (path.startswith("../") or is_library(path)):
                return path
            path = posixpath.normpath(posixpath.join(self.workspace, path))
        if is_library(path):
            return _INSTALLED.split(path)[-1] if is_test_file(path) else path
        return within(posixpath.normpath(path), self.workspace) or path

    def node_id(self, test: str) -> str:
        file, separator, names = test.partition("::")
        return self.resolve(file) + separator + names if re.search("[./]", file) and names else test
