"""Bad input gets one line with the cause and the remedy, and nothing is stored."""

import subprocess
import sys

import pytest

from tests.commands import triage, triage_json
from tests.samples import LEAKY


@pytest.fixture
def refused(project, maintainer):
    project.commit(LEAKY)

    def attempt(*arguments):
        done = triage(*arguments, status=2)
        (line,) = done.stderr.splitlines()
        assert line.startswith("triage: ") and done.stdout == ""
        assert triage_json("list") == []
        return line

    return attempt


def test_bad_files_and_names(refused, maintainer, tmp_path):
    issue, *options = maintainer.inputs("TestPlanner.test_default")
    notes = tmp_path / "notes.txt"
    notes.write_text("Buy milk\n")
    cases = {
        "absent.json": ["absent.json", *options],
        "names no disabled test": [notes, *options],
        "absent.log": [issue, *options, "--log", "absent.log"],
        "not a git checkout": [issue, "--repo", tmp_path],
        "has no test check_other": [issue, *options, "--test", "check_other"],
        "is not one test": [issue, *options, "--test", "tests/test_a.py::TestA"],
        "no interpreter at /absent/python": [issue, *options, "--python", "/absent/python"],
        "--review-repo": [issue, *options, "--publish"],
        "OWNER/REPO": [issue, "--source-repo", "not a name"],
        "No such option": [issue, "--bogus"],
        "now or in its history": maintainer.inputs("TestNothing.test_nothing", number=8),
    }
    for cause, arguments in cases.items():
        assert cause in refused("investigate", *arguments)
    assert "triage list" in refused("show", 3)
    assert "--issue" in refused("verify", notes, "--log", notes)


def test_an_interpreter_without_pytest(refused, maintainer, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    arguments = [
        *maintainer.inputs("TestPlanner.test_default"),
        "--python",
        tmp_path / "bare/bin/python",
    ]
    assert "has no pytest; install it with" in refused("investigate", *arguments)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("[limits", "not valid TOML"), ("[limits]\nrun_secs = 3", "limits.run_secs")],
)
def test_a_bad_configuration(refused, maintainer, text, cause):
    maintainer.configure(text)
    assert cause in refused("investigate", *maintainer.inputs("TestPlanner.test_default"))


def test_a_damaged_database_is_left_alone(home):
    home.mkdir()
    (home / "triage.db").write_text("not a database " * 100)
    assert "restore it from a backup" in triage("list", status=2).stderr
    assert (home / "triage.db").read_text() == "not a database " * 100
