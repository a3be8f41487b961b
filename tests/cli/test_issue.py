import json
import os
import subprocess
from textwrap import dedent

from typer.testing import CliRunner

from tests.commands import TRIAGE
from triage.cli.app import build_app

ISSUE = dedent("""\
    DISABLED test_spin (__main__.TestTop)\x1b[2J
    Platforms: cuda
    https://github.com/acme/widgets/runs/111
    ```
    Traceback (most recent call last):
      File "test/test_top.py", line 17, in test_spin
        self.assertGreater(turns, 0)
    AssertionError: 0 not greater than 0
    ```
    Test file path: `test_top.py`
    """)


def run(*arguments):
    result = CliRunner().invoke(build_app(), ["issue", "-", *arguments], input=ISSUE, color=True)
    assert result.exit_code == 0, result.exception
    return result.stdout


def test_prints_an_array():
    (issue,) = json.loads(run("--json"))
    assert (issue["number"], issue["kind"], issue["jobs"]) == (None, "test", [111])
    assert issue["tests"] == [
        {"name": "test_spin", "suite": "TestTop", "file": "test/test_top.py", "platforms": []}
    ]
    assert (issue["failure"]["line"], issue["failure"]["assertion"]) == (17, None)
    assert "everywhere" in issue["warnings"][-1]


def test_prints_plain_text_for_people():
    lines = run().splitlines()
    assert lines[:6] == [
        "DISABLED test_spin (__main__.TestTop)",
        "  Test     test/test_top.py::TestTop::test_spin, on all platforms",
        "  Jobs     111",
        "  Failure  AssertionError: 0 not greater than 0",
        "           test/test_top.py:17",
        "           self.assertGreater(turns, 0)",
    ]
    assert lines[-1].startswith("  Warning  Upstream knows no platform `cuda`")


def test_text_that_the_terminal_cannot_show_is_escaped():
    variables = os.environ | {"PYTHONIOENCODING": "ascii"}
    printed = subprocess.check_output([*TRIAGE, "issue", "a.py::test_größe"], env=variables)
    assert rb"Test     a.py::test_gr\xf6\xdfe" in printed
