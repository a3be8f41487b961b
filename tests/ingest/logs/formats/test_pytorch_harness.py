"""Specimens in the shape of the output of PyTorch's run_test.py."""

import textwrap
import zipfile

import pytest

from tests.ingest.logs.specimens import WORKSPACE, job, read, step

TEST = "nn/test_pool.py::TestPoolCUDA::test_max_cuda_float32"
FULL = f"test/{TEST}"
EARLIER = "nn/test_pool.py::TestPoolCUDA::test_avg_cuda_float32"
LIBRARY = "/opt/env/lib/python3.10/site-packages/torch/testing/_internal"
HINT = """
To execute this test, run the following from the base repo dir:
    PYTORCH_OPINFO_SAMPLE_INPUT_INDEX=4 PYTORCH_TEST_WITH_SLOW=1 python test/nn/test_pool.py \
TestPoolCUDA.test_max_cuda_float32

This message can be suppressed by setting PYTORCH_PRINT_REPRO_ON_FAILURE=0"""
OWN = f"""Traceback (most recent call last):
  File "{WORKSPACE}/test/nn/test_pool.py", line 40, in test_max
    self.assertEqual(got, want)
  File "{LIBRARY}/common_utils.py", line 90, in assertEqual
    raise error
"""
CLOSE = """Tensor-likes are not close!

Mismatched elements: 1 / 8 (12.5%)
Greatest absolute difference: 0.25 at index (3,) (up to 1e-05 allowed)
Greatest relative difference: 0.5 at index (3,) (up to 1.3e-06 allowed)
"""
OPINFO = f"""{OWN}AssertionError: {CLOSE}
The above exception was the direct cause of the following exception:

Traceback (most recent call last):
  File "{LIBRARY}/common_device_type.py", line 12, in test_wrapper
    raise e_tracked from e
Exception: {CLOSE}
Caused by sample input at index 4: SampleInput(input=Tensor[size=(8,)])
{HINT}"""
HEADER = f"""==== test session starts ====
platform linux -- Python 3.10.9, pytest-7.3.2, pluggy-1.6.0
rootdir: {WORKSPACE}
"""
PASSING = f"""{HEADER}Running 1 items in this shard
{TEST} a warning, on the test's own line
PASSED [0.1000s] [100%]
==== 1 passed in 0.10s ====
Got exit code 0
"""


def failing(traceback, rerun=None, first=True):
    listed = f": test/{EARLIER}, {FULL}\n{EARLIER} PASSED [0.1000s] [ 50%]" if first else ""
    title = "____ TestPoolCUDA.test_max_cuda_float32 ____"
    return f"""{HEADER}Running 2 items in this shard{listed}
{TEST} ('RERUN', {{'yellow': True}}) [0.1000s] [100%]
{TEST} FAILED [0.1000s] [100%]
==== RERUNS ====
{title}
{rerun or traceback}
---- Captured stderr call ----
Traceback (most recent call last):
  File "{WORKSPACE}/test/nn/test_pool.py", line 3, in __del__
LookupError: a decoy
==== FAILURES ====
{title}
{traceback}
==== short test summary info ====
FAILED [0.1000s] {TEST} - Exception: cut
==== 1 failed, 1 passed, 1 rerun in 0.30s ====
Got exit code 1
"""


def shard(*processes, verdict="nn/test_pool 1/2 failed!"):
    log = "PRINTING LOG FILE of nn/test_pool 1/2 (test/test-reports/a.log)\n" + "".join(processes)
    log += f"FINISHED PRINTING LOG FILE of nn/test_pool 1/2 (test/test-reports/a.log)\n{verdict}"
    return job(step(".ci/test.sh", log, status=int("failed!" in verdict), TEST_CONFIG="slow"))


def test_retries_collapse_to_the_assertion_behind_opinfos_wrapper(tmp_path):
    again = failing(OPINFO.replace("0.25", "0.75"), first=False)
    report = read(tmp_path, shard(failing(OPINFO), again, f"FAILED CONSISTENTLY: {FULL}\n"))

    [failure] = report.failures
    assert (failure.test, failure.kind, failure.exception) == (FULL, "assertion", "AssertionError")
    assert (failure.file, failure.line, failure.flaky) == ("test/nn/test_pool.py", 40, False)
    assert failure.message == CLOSE.replace("\n\n", "\n").strip()
    assert (failure.numbers.absolute_difference, failure.numbers.sample_index) == (0.25, 4)
    assert failure.other_faults == ()
    assert failure.repro.endswith("nn/test_pool.py TestPoolCUDA.test_max_cuda_float32")
    assert report.ran_before(failure) == (f"test/{EARLIER}",)
    assert report.environment.variables == {"TEST_CONFIG": "slow", "PYTORCH_TEST_WITH_SLOW": "1"}


def test_a_different_fault_on_a_retry_is_kept_apart(tmp_path):
    log = shard(failing(f"{OWN}RuntimeError: already initialised", rerun=OPINFO))

    [failure] = read(tmp_path, log).failures
    assert failure.exception == "AssertionError"
    assert failure.other_faults == ("RuntimeError: already initialised",)


def test_a_pass_in_a_new_process_is_flaky_and_the_job_green(tmp_path):
    report = read(tmp_path, shard(failing(OPINFO), PASSING, verdict=""))

    [failure] = report.failures
    assert (failure.flaky, failure.passed_in_new_process, report.is_green) == (True, True, True)


@pytest.mark.parametrize(
    ("name", "suite", "found"),
    [
        ("test_max_cuda_float32", "TestPoolCUDA", True),
        ("test_max_cuda", "TestPoolCUDA", True),
        ("test_max", "__main__.TestPool", True),
        ("test_max_cuda_float16", "TestPoolCUDA", False),
        ("test_ma", None, False),
        ("test_max", "TestPoolCPU", False),
    ],
)
def test_an_issues_name_may_lack_its_dtype(tmp_path, name, suite, found):
    report = read(tmp_path, shard(failing(OPINFO)))

    assert bool(report.failures_of(name, suite)) == found


PARENT = f"""Traceback (most recent call last):
  File "{LIBRARY}/common_distributed.py", line 7, in _check_return_codes
    raise RuntimeError(error)
RuntimeError: """
CHILD = "Process {} exited with error code 10 and exception:\n" + OWN + "{}\n\n"


@pytest.mark.parametrize(
    ("traceback", "expected"),
    [
        (
            PARENT + CHILD.format(0, "KeyError: 'rank'") + CHILD.format(1, "OSError: peer left"),
            ("exception", "KeyError", "'rank'", 40),
        ),
        (
            PARENT + "Process 0 terminated or timed out after 300.1 seconds",
            (
                "timeout",
                "RuntimeError",
                "Process 0 terminated or timed out after 300.1 seconds",
                None,
            ),
        ),
        (
            OWN + 'RuntimeError: Expected to find "add" but did not find it',
            ("assertion", "RuntimeError", 'Expected to find "add" but did not find it', 40),
        ),
        (
            OWN + "KeyError: " + repr("dim\n" + HINT),
            ("exception", "KeyError", "'dim'", 40),
        ),
    ],
    ids=["children", "hung-child", "filecheck", "hint-in-a-repr"],
)
def test_the_real_exception(tmp_path, traceback, expected):
    [failure] = read(tmp_path, shard(failing(traceback))).failures

    assert (failure.kind, failure.exception, failure.message, failure.line) == expected


@pytest.mark.parametrize(
    ("ending", "kind"),
    [
        (
            "\n!!!! KeyboardInterrupt !!!!\n==== 1 passed in 1800.00s ====\nGot exit code 124\n",
            "timeout",
        ),
        ("\nGot exit code -11 (SIGSEGV)\n", "crash"),
    ],
)
def test_the_test_that_was_running_when_the_process_ended(tmp_path, ending, kind):
    process = f"{HEADER}Running 2 items in this shard\n{EARLIER} PASSED [0.1s]\n{TEST} {ending}"

    [failure] = read(tmp_path, shard(process)).failures
    assert (failure.test, failure.kind) == (FULL, kind)


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (
            OWN.replace("test_max", "<module>") + "ImportError: no libfoo\nGot exit code 1\n",
            ("exception", "no libfoo"),
        ),
        (
            "Command took >30min, returning 124\nGot exit code 124\n",
            ("timeout", "Command took >30min, returning 124"),
        ),
        ("TestPool has the wrong base.\nGot exit code 1\n", (None, "TestPool has the wrong base.")),
    ],
)
def test_a_file_that_fails_before_any_test(tmp_path, output, expected):
    relayed = textwrap.dedent(f"""\
        nn/test_pool 1/2 failed!
        Traceback (most recent call last):
          File "{WORKSPACE}/test/run_test.py", line 9, in main
        RuntimeError: nn/test_pool 1/2 failed!""")

    [failure] = read(tmp_path, shard(output, verdict=relayed)).failures
    assert (failure.test, failure.subject) == (None, "nn/test_pool")
    assert (failure.kind, failure.message) == expected


def test_a_skipped_tests_hint_is_no_failure(tmp_path):
    log = f"{TEST} {OWN}KeyError: 1\nSKIPPED [0.1s] (it fails\n{HINT}) [ 50%]\n"
    log += f"{EARLIER} PASSED [0.1s]"

    assert read(tmp_path, log).failures == ()


def test_a_traceback_whose_title_is_cut_off_is_tied_by_its_hint(tmp_path):
    log = failing(OPINFO)

    [failure] = read(tmp_path, log[log.rindex("  File " + f'"{WORKSPACE}') :]).failures
    assert (failure.test, failure.exception, failure.line) == (FULL, "AssertionError", 40)


def test_reports_of_two_processes_show_a_flaky_test(tmp_path):
    case = '<testcase classname="TestPoolCUDA" file="nn/test_pool.py" name="{}">{}</testcase>'
    failed = f"<rerun>{OWN}KeyError: 1</rerun><failure>{OWN}KeyError: 1</failure>"
    suites = [
        case.format("test_avg", "") + case.format("test_max", failed),
        case.format("test_max", ""),
    ]
    with zipfile.ZipFile(tmp_path / "reports.zip", "w") as archive:
        for number, cases in enumerate(suites):
            archive.writestr(f"{number}.xml", f'<testsuite name="pytest">{cases}</testsuite>')
    report = read(tmp_path, (tmp_path / "reports.zip").read_bytes())

    [failure] = report.failures
    assert (failure.test, failure.line) == ("test/nn/test_pool.py::TestPoolCUDA::test_max", 40)
    assert (failure.passed_in_new_process, failure.member) == (True, "0.xml")
    assert report.ran_before(failure) == ("test/nn/test_pool.py::TestPoolCUDA::test_avg",)


def test_benchmark_lines(tmp_path):
    line = "{}: benchmark ('{}', 'instruction_count') {}\n"
    report = read(
        tmp_path,
        line.format("PASS", "calm", "pass, actual result 101 +1.00% is within expected 100 ±10.00%")
        + line.format(
            "REGRESSION",
            "slow",
            "failed, actual result 120 is 20.00% higher than expected 100 ±+10.00% if",
        )
        + line.format(
            "WIN",
            "fast",
            "failed, actual result 70 is -30.00% lower than expected 100 ±10.00% please",
        )
        + line.format("MISSING REGRESSION TEST", "new", "does not have a regression test"),
    )

    assert [(f.subject, f.numbers.actual, f.numbers.relative_allowed) for f in report.failures] == [
        ("slow", 120, 0.1),
        ("fast", 70, 0.1),
    ]
