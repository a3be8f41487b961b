"""Failures in the output of real pytest runs."""

import pytest

from tests.ingest.logs.specimens import WORKSPACE, by_name, job, read, run_pytest, step

FILE = "tests/test_shop.py"
SHOP = {
    "shop.py": """
        def price(item):
            raise ValueError(f"no price for {item}")
    """,
    FILE: """
        import unittest

        import pytest

        import shop


        @pytest.fixture
        def till():
            yield
            raise OSError("the till is stuck")


        def test_prints_a_traceback():
            print('Traceback (most recent call last):\\n  File "a.py", line 1, in f\\nKeyError: 3')


        def test_total():
            print("FAILED tests/test_other.py::test_decoy - KeyError: 1")
            assert 1 + 1 == 3


        @pytest.mark.parametrize("item", ["tea - green", "jam] jar"])
        def test_price(item):
            shop.price(item)


        def test_closes(till):
            pass


        def test_chained():
            try:
                shop.price("salt")
            except ValueError as error:
                raise KeyError("salt") from error


        @pytest.mark.xfail
        def test_known():
            assert False


        class TestStock(unittest.TestCase):
            def check(self, count):
                self.assertLess(count, 1)

            def test_count(self):
                self.check(4)
    """,
}
EXPECTED = {
    "test_total": ("assertion", "AssertionError", "assert (1 + 1) == 3", 20),
    "test_price[tea - green]": ("exception", "ValueError", "no price for tea - green", 25),
    "test_price[jam] jar]": ("exception", "ValueError", "no price for jam] jar", 25),
    "test_closes": ("exception", "OSError", "the till is stuck", 11),
    "test_chained": ("exception", "KeyError", "'salt'", 36),
    "TestStock::test_count": ("assertion", "AssertionError", "4 not less than 1", 46),
}
CRASH = {
    # A test begins once its name is printed, or xdist could print that amid the crash's stack.
    "conftest.py": """
        import os, pathlib, time

        import pytest


        def printed(nodeid):
            return pathlib.Path(nodeid.rpartition("::")[2])


        @pytest.hookimpl(trylast=True)
        def pytest_runtest_logstart(nodeid):
            if "PYTEST_XDIST_WORKER" not in os.environ:
                printed(nodeid).touch()


        def pytest_runtest_setup(item):
            while not printed(item.nodeid).exists():
                time.sleep(0.01)
    """,
    "tests/test_native.py": """
        import ctypes


        def test_first():
            pass


        class TestBuffer:
            def test_null(self):
                ctypes.string_at(0)
    """,
}


def facts(report):
    return {name: (f.kind, f.exception, f.message, f.line) for name, f in by_name(report).items()}


@pytest.mark.parametrize(
    "flags",
    [
        "-v --tb=long",
        "-v --tb=short --color=yes -s",
        "--tb=native -rN",
        "-q --showlocals -rA",
        "-v -p xdist -n 2",
    ],
)
def test_every_style_gives_the_same_failures(tmp_path, flags):
    report = read(tmp_path, job(step("pytest", run_pytest(tmp_path, SHOP, *flags.split()), 1)))

    assert facts(report) == EXPECTED
    assert {(f.test.partition("::")[0], f.file) for f in report.failures} == {(FILE, FILE)}
    assert by_name(report)["TestStock::test_count"].statement == "self.assertLess(count, 1)"
    assert not any(failure.flaky for failure in report.failures)
    assert report.environment.framework == "pytest"


def test_one_line_tracebacks_are_paired_with_the_summary(tmp_path):
    report = read(tmp_path, run_pytest(tmp_path, SHOP, "--tb=line"))

    assert facts(report).keys() == EXPECTED.keys()
    assert facts(report)["test_total"] == EXPECTED["test_total"]
    # The line is in the product, so the test's own is unknown.
    assert facts(report)["test_price[jam] jar]"] == (*EXPECTED["test_price[jam] jar]"][:3], None)
    assert report.ran_before(by_name(report)["test_total"]) is None


def test_a_run_from_the_test_folder_gives_order_and_paths_from_the_root(tmp_path):
    output = run_pytest(tmp_path, SHOP, "-v", "--tb=native", cwd="tests")
    report = read(tmp_path, output)
    failure = report.failures_of("test_price")[0]

    assert report.environment.workspace == WORKSPACE
    assert failure.test == f"{FILE}::test_price[tea - green]"
    assert report.ran_before(failure) == (f"{FILE}::test_prints_a_traceback", f"{FILE}::test_total")
    assert [frame.file for frame in failure.frames[-2:]] == [FILE, "shop.py"]
    assert failure.frames[0].file.startswith("/")
    assert output.splitlines()[failure.log_line - 1] == "ValueError: no price for tea - green"


def test_junit_xml_gives_the_same_failures(tmp_path):
    run_pytest(tmp_path, SHOP, "--junitxml=report.xml")
    report = read(tmp_path, (tmp_path / "report.xml").read_bytes())

    assert facts(report) == EXPECTED
    assert report.failures_of("test_count", "TestStock")[0].test == f"{FILE}::TestStock::test_count"


@pytest.mark.thorough
@pytest.mark.parametrize("flags", ["-v", "-v -p xdist -n 1"])
def test_a_crash_names_its_test_and_line(tmp_path, flags):
    report = read(tmp_path, job(step("pytest", run_pytest(tmp_path, CRASH, *flags.split()), 139)))

    [crash] = report.failures
    assert (crash.test, crash.kind) == ("tests/test_native.py::TestBuffer::test_null", "crash")
    assert (crash.file, crash.line) == ("tests/test_native.py", 10)
    assert crash.frames[-1].function == "string_at"
    assert report.ran_before(crash) == ("tests/test_native.py::test_first",)


def test_doctests_and_collection_errors(tmp_path):
    files = {
        "sums.py": 'def two():\n    """\n    >>> 1 + 1\n    3\n    """\n',
        "tests/test_broken.py": "import absent_module\n",
    }
    output = run_pytest(tmp_path, files, "--doctest-modules", "--continue-on-collection-errors")

    broken, doctest = read(tmp_path, output).failures
    assert (broken.test, broken.exception, broken.line) == (None, "ModuleNotFoundError", 1)
    assert (doctest.test, doctest.kind) == ("sums.py::sums.two", "assertion")
    assert (doctest.line, doctest.statement) == (3, "1 + 1")


def test_a_run_inside_captured_output_is_not_the_jobs(tmp_path):
    files = {
        "inner/test_inner.py": "def test_inner():\n    assert False\n",
        "test_outer.py": """
            import pytest

            def test_plugin():
                assert pytest.main(["inner"]) == 0

            def test_next():
                {}["key"]
        """,
    }
    report = read(tmp_path, run_pytest(tmp_path, files, "test_outer.py"))

    assert {name: f.line for name, f in by_name(report).items()} == {
        "test_plugin": 4,
        "test_next": 7,
    }


@pytest.mark.parametrize(
    ("progress", "earlier"),
    [
        ("a PASSED, b PASSED, a PASSED, b FAILED", "aba"),
        ("b PASSED, b PASSED, b FAILED, b FAILED", "bb"),
        ("a PASSED, a ERROR, b FAILED, a PASSED, b PASSED", "a"),
        ("a RERUN, a PASSED, b PASSED, b ERROR", "a"),
    ],
)
def test_order_keeps_repeats_but_not_retries_or_teardowns(tmp_path, progress, earlier):
    lines = [f"t/test_a.py::test_{entry} [ 50%]" for entry in progress.split(", ")]
    summary = ["=== short test summary info ===", "FAILED t/test_a.py::test_b - assert 0"]
    log = ["=== test session starts ===", *lines, *summary, "=== 1 failed in 0.20s ==="]
    report = read(tmp_path, "\n".join(log))

    [failure] = report.failures_of("test_b")
    assert report.ran_before(failure) == tuple(f"t/test_a.py::test_{name}" for name in earlier)


def test_order_is_that_of_the_same_worker_and_a_rerun_that_passes_is_flaky(tmp_path):
    report = read(
        tmp_path,
        """
        ==== test session starts ====
        t/test_a.py::test_one
        t/test_a.py::test_two
        [gw0] [ 25%] PASSED t/test_a.py::test_one
        [gw1] [ 50%] PASSED t/test_a.py::test_two
        [gw1] [ 75%] RERUN t/test_a.py::test_three
        [gw1] [ 75%] PASSED t/test_a.py::test_three
        ==== 3 passed, 1 rerun in 0.20s ====
        """,
    )

    [failure] = report.failures
    assert (failure.flaky, failure.passed_in_new_process) == (True, False)
    assert report.ran_before(failure) == ("t/test_a.py::test_two",)


def test_a_hung_test_is_found_in_pytest_timeouts_dump(tmp_path):
    [failure] = read(
        tmp_path,
        """
        ==== test session starts ====
        tests/test_net.py::test_waits ++++++++ Timeout ++++++++
        ~~~~~~~~ Stack of MainThread (1400) ~~~~~~~~
          File "/work/tests/test_net.py", line 7, in test_waits
            queue.get()
        ++++++++ Timeout ++++++++
        """,
    ).failures

    assert (failure.test, failure.kind) == ("tests/test_net.py::test_waits", "timeout")
    assert (failure.line, failure.statement) == (7, "queue.get()")


def test_a_log_that_merely_stops_blames_nobody(tmp_path):
    log = "==== test session starts ====\na/test_a.py::test_one PASSED [ 50%]\na/test_a.py::test_t"

    assert read(tmp_path, log).failures == ()


def test_an_annotation_in_the_middle_of_a_run_does_not_end_it(tmp_path):
    output = """
        ==== test session starts ====
        a/test_a.py::test_one PASSED [ 33%]
        a/test_a.py::test_two
        ##[error]test_two: the request timed out after 3 s
        FAILED [ 66%]
        ==== short test summary info ====
        FAILED a/test_a.py::test_two - assert 1 == 2
        ==== 1 failed, 1 passed in 3.00s ====
    """
    report = read(tmp_path, job(step("pytest", output, 1)))

    [failure] = report.failures
    assert failure.kind == "assertion"
    assert report.ran_before(failure) == ("a/test_a.py::test_one",)
