"""Evidence from files and from the issue's own text."""

import gzip
import subprocess
import sys
from dataclasses import replace

import pytest

from tests.ingest.evidence.specimens import (
    NODE,
    STATEMENT,
    TEST,
    issue,
    junit,
    log,
    looks,
    traceback,
)
from triage.base.errors import InputError
from triage.base.settings import Settings
from triage.ingest.evidence.finder import find_evidence
from triage.ingest.issues.model import DisabledTest
from triage.ingest.logs.model import Environment


@pytest.fixture
def find(tmp_path, github):
    def find(about, *contents, test=TEST):
        paths = [tmp_path / f"{number}.log" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            if content is not None:
                path.write_bytes(content if isinstance(content, bytes) else content.encode())
        online = bool(paths)
        return find_evidence(about, test, paths, Settings(), online=online, progress=lambda _: None)

    yield find
    assert github.exchanges == []


def test_reads_what_pytest_really_printed_and_keeps_a_copy(find, project, home):
    source = """
        class TestPool:
            def test_grow(self):
                pass

            def test_reuse(self):
                assert 0 == 1
    """
    project.commit({"test/test_pool.py": source})
    command = [sys.executable, "-m", "pytest", "-v", "--disable-plugin-autoload", "test"]
    output = subprocess.run(command, cwd=project.path, capture_output=True).stdout
    evidence = find(issue(pasted=traceback("something.older()")), log(failing=()), output)
    assert (evidence.failure.test, evidence.failure.line, evidence.source) == (NODE, 6, "1.log")
    assert evidence.ran_before == ("test/test_pool.py::TestPool::test_grow",)
    assert gzip.decompress((home / evidence.copy).read_bytes()) == output
    # The other log is of another run, so its machine is not this failure's.
    assert evidence.environment.runner is None


@pytest.mark.parametrize("save", [str.encode, lambda text: gzip.compress(text.encode("utf-16"))])
def test_a_log_without_the_failure_gives_its_machine_if_the_file_ran(find, save):
    evidence = find(issue(pasted=traceback()), save(log(failing=("test_grow",))))
    assert (evidence.failure.statement, evidence.url) == (STATEMENT, "the issue's link")
    assert (evidence.environment.runner, evidence.ran_before) == ("box-7", None)
    assert "file ran" in looks(evidence)["0.log"]
    assert "1 other failure" in looks(evidence)["0.log"]


@pytest.mark.parametrize(
    ("line", "ran"),
    [
        ("test/test_pool.py ..s.   [ 40%]", True),
        ("test/test_pool.py \x1b[32m.\x1b[0m", True),
        ("Running test_pool 1/2 ... [09:00]", True),
        ("test_reuse (__main__.TestPool.test_reuse) ... ok", True),
        ("M\ttest/test_pool.py", False),
        ("Excluded:\n  test_pool 1/1", False),
        ("test/test_pool_sizes.py::TestSizes::test_small PASSED", False),
    ],
)
def test_a_mere_mention_of_the_file_gives_no_machine(find, line, ran):
    evidence = find(issue(), f"{log(failing=(), file='test/test_io.py')}{line}\n")
    assert evidence.failure is None
    assert (evidence.environment != Environment()) is ran


def test_a_log_adds_its_machine_to_a_report_unless_it_shows_another_fault(find):
    same = find(issue(), junit(), log())
    assert (same.source, same.environment.runner) == ("1.log", "box-7")
    green = find(issue(), junit(), log(failing=()))
    assert (green.source, green.environment.runner) == ("0.log", "box-7")
    other = find(issue(), junit(), log(statement="pool.close()", error="OSError: busy"))
    assert (other.source, other.environment.runner) == ("0.log", None)
    assert "another way" in looks(other)["1.log"]


def test_a_namesake_in_another_file_is_not_the_test(find):
    test = DisabledTest("test_reuse", file="test/test_cache.py")
    assert find(issue(), log(), test=test).failure is None


@pytest.mark.parametrize(
    "names", [("test_reuse", "test_grow"), ("test_reuse_cuda", "test_grow_cuda")]
)
def test_the_one_traceback_of_an_issue_goes_only_to_its_own_test(find, names):
    tests = tuple(replace(TEST, name=name) for name in names)
    about = issue(pasted=traceback(), tests=tests)
    assert [find(about, test=test).source for test in tests] == ["the issue's text", None]


def test_a_missing_file_is_an_error_even_beside_a_good_one(find, home):
    with pytest.raises(InputError, match=r"cannot read .*1\.log"):
        find(issue(), log(), None)
    assert not home.exists()
