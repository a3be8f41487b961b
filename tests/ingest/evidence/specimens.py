"""Small logs and reports about one test, shaped as GitHub Actions and pytest write them."""

from triage.ingest.issues.model import DisabledTest, Issue
from triage.ingest.logs.reader import read_text

TEST = DisabledTest("test_reuse", "TestPool", "test/test_pool.py")
NODE = "test/test_pool.py::TestPool::test_reuse"
STATEMENT = "self.assertEqual(pool.reused, 1)"


def traceback(statement=STATEMENT, test="test_reuse", error="AssertionError: 0 != 1"):
    return (
        "Traceback (most recent call last):\n"
        f'  File "/ci/widgets/test/test_pool.py", line 12, in {test}\n'
        f"    {statement}\n{error}\n"
    )


def log(*, failing=("test_reuse",), file="test/test_pool.py", runner="box-7", **fault):
    results = {"test_grow": "PASSED", "test_reuse": "PASSED"} | dict.fromkeys(failing, "FAILED")
    text = f"Runner name: '{runner}'\n" if runner else ""
    text += "===== test session starts =====\n"
    text += "platform linux -- Python 3.12.1, pytest-8.3.0, pluggy-1.5.0\nrootdir: /ci/widgets\n"
    text += "".join(
        f"{file}::TestPool::{name} {result} [ 50%]\n" for name, result in results.items()
    )
    if failing:
        text += "===== FAILURES =====\n"
        text += "".join(f"_____ TestPool.{n} _____\n{traceback(test=n, **fault)}" for n in failing)
        text += "===== short test summary info =====\n"
        text += "".join(f"FAILED {file}::TestPool::{name}\n" for name in failing)
    text += f"===== {len(failing)} failed, 1 passed in 0.10s =====\n"
    return "".join(f"2026-03-02T09:00:10.0000000Z {line}\n" for line in text.splitlines())


def junit():
    case = 'classname="TestPool" name="test_reuse" file="test/test_pool.py"'
    rerun = f'<rerun message="0 != 1">{traceback()}</rerun>'
    return f'<?xml version="1.0"?><testsuite><testcase {case}>{rerun}</testcase></testsuite>'


def issue(*jobs, pasted=None, **about):
    failure = read_text(pasted).failures[0] if pasted else None
    known = {"repository": "acme/widgets", "url": "the issue's link", "tests": (TEST,)} | about
    return Issue("DISABLED", "test", jobs=tuple(job.id for job in jobs), failure=failure, **known)


def looks(evidence):
    return {look.place: look.found for look in evidence.looked}
