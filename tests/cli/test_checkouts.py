"""What the commands say about the checkout in --repo, and about the code that really ran."""

import json

import pytest

from tests.commands import triage, triage_json
from tests.installs import Environment
from triage.base.git import git

TEST = "import pkg\n\n\ndef test_a():\n    assert pkg.tiles(130) == 3\n"
FILES = {
    "backend/pkg/__init__.py": "def tiles(n):\n    return -(-n // 64)\n",
    "backend/pkg/unused.py": "def half(n):\n    return n / 2\n",
    "backend/tests/test_a.py": TEST,
}


@pytest.fixture
def verify(project, maintainer, tmp_path):
    project.commit(FILES)
    environment = Environment(tmp_path / "environment")
    environment.path_file(project.path / "backend")

    def verify(*edits, status):
        """The edits stay in the working tree, as they do after `git diff`."""
        for file, old, new in edits:
            (project.path / file).write_text(FILES[file].replace(old, new))
        (tmp_path / "a.diff").write_text(git(project.path, "diff"))
        options = ("--repo", project.path, "--python", environment.python, "--json")
        done = triage("verify", tmp_path / "a.diff", *options, status=status)
        result = json.loads(done.stdout)
        return result, {check["name"]: check for check in result["checks"]}, done.stderr

    return verify


@pytest.mark.thorough
def test_a_patch_that_breaks_an_installed_package_is_refused(verify):
    file = "backend/pkg/__init__.py"
    result, checks, said = verify((file, "-(-n // 64)", "n // 64"), status=1)
    assert f"Imported from the checkout: {file}." in checks["really ran"]["detail"]
    assert "test_a failed" in checks["other platforms and neighbours"]["detail"]
    assert result["uncommitted"] == [file] and f"uncommitted changes to {file}" in said
    assert "uncommitted changes" in triage("show", result["id"]).stdout


@pytest.mark.thorough
def test_a_patched_module_that_nothing_loaded_does_not_pass(verify):
    used = ("backend/pkg/__init__.py", "-(-n // 64)", "(n + 63) // 64")
    _, checks, _ = verify(used, ("backend/pkg/unused.py", "n / 2", "n / 3"), status=1)
    assert checks["really ran"]["passed"] is None
    assert "Not loaded in these runs: backend/pkg/unused.py." in checks["really ran"]["detail"]


def test_a_report_names_the_changes_of_the_moment_and_the_remedy(project, maintainer):
    project.commit({"test_a.py": "import helper\n\nclass A:\n    def test_a(self): pass\n"})
    (project.path / "helper.py").write_text("")
    (project.path / "job.log").write_text("")
    result = triage_json("investigate", *maintainer.inputs("A.test_a"))
    assert (result["outcome"], result["uncommitted"]) == ("blocked", ["helper.py"])
    assert "uncommitted changes to `helper.py`" in result["report"]
    assert "Install what provides `helper`" in result["report"]


def test_a_stored_answer_gets_the_present_list_of_changes(project, maintainer):
    project.commit({"test_a.py": "def test_a():\n    pass\n"})
    project.commit({"test_a.py": ""})
    arguments = ("investigate", *maintainer.inputs("A.test_a"))
    assert triage_json(*arguments)["uncommitted"] == []
    (project.path / "test_a.py").write_text("# back soon")
    assert "uncommitted changes to test_a.py" in " ".join(triage(*arguments).stdout.split())
    git(project.path, "checkout", "-q", ".")
    assert "uncommitted" not in triage_json(*arguments)["report"].lower()


@pytest.mark.thorough
def test_data_that_may_feed_a_borrowed_module_does_not_pass(project, verify):
    files = {".gitignore": "*_pb2.py", "backend/pkg/api_pb2.py": "", "backend/api.proto": "a\n"}
    project.commit(files)
    (project.path / "backend/api.proto").write_text("b\n")
    _, checks, _ = verify(("backend/pkg/__init__.py", "-(-n // 64)", "(n + 63) // 64"), status=1)
    assert "No run read backend/api.proto" in checks["really ran"]["detail"]


@pytest.mark.thorough
@pytest.mark.usefixtures("short_searches")
def test_a_failure_for_want_of_an_ignored_file_is_no_reproduction(project, maintainer):
    test = "import os\ndef test_a():\n    open(os.path.abspath('info.json'))\n"
    project.commit({".gitignore": "info.json", "info.json": "{}", "test_a.py": test})
    result = maintainer.investigate("test_a")
    assert result["outcome"] == "blocked"
    assert "it needs info.json, which git does not track" in result["report"]
