import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from tests.ingest.logs.specimens import COMMIT, WORKSPACE, job, step
from triage.cli.app import build_app

FILE = "test/test_cart.py"
SOURCE = """
    import unittest


    class TestCart(unittest.TestCase):
        def test_total(self):
            self.assertEqual(len([]), 0)
            self.assertGreater(sum([]), 0)
"""
OUTPUT = f"""FAIL: test_total (__main__.TestCart.test_total)
{"-" * 70}
Traceback (most recent call last):
  File "{WORKSPACE}/{FILE}", line 7, in test_total
    self.assertGreater(sum([]), 0)
AssertionError: 0 not greater than 0
{"-" * 70}
Ran 1 test in 0.001s"""
CRASH = f"""Fatal Python error: Aborted
Current thread 0x01 (most recent call first):
  File "{WORKSPACE}/{FILE}", line 7 in test_total"""
MOVED = (FILE, "import unittest\n", "import unittest\n\n")
# Reports which heavy libraries the command loaded.
PROGRAM = """
import atexit, sys
from triage.cli.app import main
heavy = {"pydantic", "rich", "httpx", "sqlalchemy"}
atexit.register(lambda: print(*sorted(heavy & set(sys.modules)), end="", file=sys.stderr))
main()
"""


@pytest.fixture
def explain(tmp_path, capsys):
    def run(output, *arguments, commit=COMMIT, status=1):
        log = tmp_path / "ci.log"
        log.write_text(job(step("python " + FILE, output, status)).replace(COMMIT, commit), "utf-8")
        build_app()(["explain", str(log), *map(str, arguments)], standalone_mode=False)
        printed = capsys.readouterr().out
        return json.loads(printed) if "--json" in arguments else printed.replace(str(log), "ci.log")

    return run


def test_the_terminal_shows_the_source_line_and_where_the_log_has_it(explain, project):
    commit = project.commit({FILE: SOURCE})

    assert explain(OUTPUT, "--repo", project.path, commit=commit) == (
        "1 failing test.\n"
        f"linux.2xlarge-i-07, commit {commit[:12]}\n"
        "\n"
        "test/test_cart.py::TestCart::test_total\n"
        "  AssertionError: 0 not greater than 0\n"
        "  test/test_cart.py:7, assertion 2 of 2\n"
        "    self.assertGreater(sum([]), 0)\n"
        "  Log: ci.log:14\n"
    )


def test_the_source_is_read_at_cis_commit(explain, project):
    commit = project.commit({FILE: SOURCE})
    project.commit(edits=[MOVED])

    [failure] = explain(CRASH, "--repo", project.path, "--json", commit=commit)["failures"]
    assert failure["statement"] == "self.assertGreater(sum([]), 0)"
    assert failure["assertion"] == {"index": 2, "of": 2}


def test_head_stands_in_only_where_it_has_the_logged_statement(explain, project):
    def assertion(output):
        return explain(output, "--repo", project.path, "--json")["failures"][0]["assertion"]

    project.commit({FILE: SOURCE})
    assert (assertion(OUTPUT), assertion(CRASH)) == ({"index": 2, "of": 2}, None)
    project.commit(edits=[MOVED])
    assert assertion(OUTPUT) is None


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("test_total", 1),
        ("TestCart.test_total", 1),
        (f"{FILE}::TestCart::test_total", 1),
        ("DISABLED test_total (__main__.TestCart)", 1),
        ("test_other.py::TestCart::test_total", 0),
        ("test_tot", 0),
    ],
)
def test_one_test_by_any_of_its_names(explain, name, count):
    assert len(explain(OUTPUT, "--test", name, "--json")["failures"]) == count


def test_a_green_job_lists_a_failure_only_when_asked_for_it(explain):
    assert explain(OUTPUT, "--json", status=0)["failures"] == []
    assert "The job passed in spite of 1 failure." in explain(OUTPUT, status=0)
    assert "0 not greater than 0" in explain(OUTPUT, "--test", "test_total", status=0)


def test_no_escape_code_reaches_the_terminal(explain):
    codes = "\x1b]0;title\x07\x1b[2J\x1bc\x9b31m\x08\u202e"

    printed = explain(OUTPUT.replace("0 not greater", f"{codes}0 not greater"))
    assert "0 not greater than 0" in printed
    assert printed.replace("\n", "").isprintable()


def test_a_job_url(github, capsys):
    log = job(step("python " + FILE, OUTPUT, 1)).encode()
    url = github.add_repository("acme/carts").add_job(log, commit=COMMIT).url
    build_app()(["explain", url], standalone_mode=False)

    assert f"  Log: {url} (line 14 of the raw log)\n" in capsys.readouterr().out


def test_json_from_a_pipe_loads_no_heavy_library():
    command = [sys.executable, "-c", PROGRAM, "explain", "-", "--json"]
    done = subprocess.run(command, input=OUTPUT, text=True, capture_output=True, check=True)

    [failure] = json.loads(done.stdout)["failures"]
    assert (failure["line"], failure["assertion"], failure["numbers"]["actual"]) == (7, None, 0)
    assert done.stderr == ""


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        (["a.log", "--help"], 0, "--repo DIR"),
        (["--json"], 2, "Missing argument"),
        (["a.log", "b.log"], 2, "extra argument"),
        (["a.log", "--jsno"], 2, "No such option"),
    ],
)
def test_help_and_mistakes(arguments, status, said):
    result = CliRunner().invoke(build_app(), ["explain", *arguments])

    assert result.exit_code == status
    assert said in result.output
