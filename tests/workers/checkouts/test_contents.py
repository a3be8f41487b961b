"""Runs get submodules, files in Git LFS and tags, and the user's repository stays as it was."""

import shutil
from dataclasses import replace

import pytest

from tests.projects import IDENTITY, Project
from tests.real_parts import require_program
from triage.base.git import git
from triage.base.settings import Configuration

LOCAL = ("-c", "protocol.file.allow=always")
READS = "def test_a():\n    assert open('data.bin').read() == 'new'\n"


def files_of(project):
    return {path: path.is_file() and path.read_bytes() for path in project.path.rglob("*")}


def result(case, **conditions):
    trial = case.trial("it", replace(case.plain, **conditions))
    if trial.record is None:
        return trial.problem
    return trial.record.errors[0].message if trial.record.errors else trial.record.outcome


def add_submodule(parent, child, path):
    git(parent.path, *LOCAL, "submodule", "-q", "add", str(child.path), path)
    git(parent.path, *LOCAL, "submodule", "-q", "update", "--init", "--recursive")
    return parent.commit()


@pytest.fixture
def with_submodules(project, tmp_path):
    """Returns an older commit, which points to an older version. The origins are gone."""
    inner, outer = Project(tmp_path / "inner"), Project(tmp_path / "outer")
    inner.commit({"deep.py": "WORD = 'deep'"})
    outer.commit({"helper.py": "from .inner.deep import WORD\nAGE = 'old'"})
    add_submodule(outer, inner, "inner")
    source = """
        def test_a():
            from vendor import helper
            assert (helper.WORD, helper.AGE) == ("deep", "new")

        def test_unrelated():
            open("missing.txt")
    """
    project.commit({"test_a.py": source})
    old = add_submodule(project, outer, "vendor")
    outer.commit(edits=[("helper.py", "old", "new")])
    git(project.path / "vendor", *LOCAL, "pull", "-q", "--ff-only", "origin", "main")
    project.commit()
    shutil.rmtree(inner.path)
    shutil.rmtree(outer.path)
    return old


def test_nested_submodules_follow_each_commit(project, case_for, with_submodules):
    (project.path / "vendor/helper.py").write_text("uncommitted")
    before, case = files_of(project), case_for("test_a.py::test_a")
    assert result(case) == "passed"
    assert "'old'" in result(case, commit=with_submodules)
    assert result(case, seed=1) == "passed"
    assert files_of(project) == before


def test_a_submodule_that_cannot_be_had_blocks_only_its_users(project, case_for, with_submodules):
    git(project.path, "submodule", "-q", "deinit", "-f", "vendor")
    shutil.rmtree(project.path / ".git/modules")
    case = case_for("test_a.py::test_a")
    assert "The submodule vendor is empty" in result(case)
    assert "git submodule update --init --recursive" in result(case)
    assert "No such file" in result(case, target="test_a.py::test_unrelated")


def test_a_submodule_is_fetched_from_the_url_that_the_user_set(project, case_for, tmp_path):
    library = Project(tmp_path / "library")
    library.commit({"helper.py": ""})
    project.commit({"test_a.py": "def test_a():\n    import vendor.helper\n"})
    add_submodule(project, library, "vendor")
    for folder in ("vendor", ".git/modules"):
        shutil.rmtree(project.path / folder)
    before = files_of(project)
    assert result(case_for("test_a.py::test_a")) == "passed"
    assert files_of(project) == before


@pytest.mark.thorough
def test_prepare_gets_submodules_and_tags(project, case_for, with_submodules):
    source = "def test_b():\n    assert open('built').read() == \"WORD = 'deep'v3\\n\"\n"
    project.commit({"test_b.py": source})
    git(project.path, "tag", "v3")
    prepare = "cat vendor/inner/deep.py > built; git describe --tags --always >> built"
    configuration = Configuration(repositories={"*": {"prepare": prepare}})
    case = case_for("test_b.py::test_b", configuration=configuration)
    assert result(case) == result(case, target="test_a.py::test_a") == "passed"
    assert "'old'" in result(case, target="test_a.py::test_a", commit=with_submodules)


@pytest.fixture
def with_lfs(project):
    """Returns an older commit, whose file has other content."""
    require_program("git-lfs")
    git(project.path, "lfs", "install", "--local", "--skip-repo")
    git(project.path, "lfs", "track", "*.bin")
    old = project.commit({"data.bin": "old", "test_a.py": READS})
    project.commit({"data.bin": "new"})
    return old


@pytest.mark.parametrize("eager_bytes", [0, 100])
def test_files_in_lfs_follow_each_commit(project, case_for, with_lfs, monkeypatch, eager_bytes):
    monkeypatch.setattr("workers.checkouts.contents.EAGER_BYTES", eager_bytes)
    (project.path / "data.bin").write_text("mine")
    before, case = files_of(project), case_for("test_a.py::test_a")
    assert result(case) == "passed"
    assert "'old'" in result(case, commit=with_lfs)
    assert project.repository.uncommitted() == ("data.bin",)
    assert files_of(project) == before


def test_a_file_in_lfs_is_fetched_into_our_own_store(project, case_for, with_lfs, tmp_path):
    shutil.copytree(project.path / ".git", tmp_path / "origin.git")
    git(tmp_path / "origin.git", "config", "core.bare", "true")
    git(project.path, "remote", "add", "origin", (tmp_path / "origin.git").as_uri())
    shutil.rmtree(project.path / ".git/lfs")
    before = files_of(project)
    assert result(case_for("test_a.py::test_a")) == "passed"
    assert files_of(project) == before


def test_a_result_on_a_pointer_does_not_count(project, case_for, with_lfs):
    more = "def test_passes():\n    assert open('data.bin').read()\n\ndef test_other():\n    pass\n"
    project.commit({"test_b.py": more})
    shutil.rmtree(project.path / ".git/lfs")
    before, case = files_of(project), case_for("test_a.py::test_a")
    for test in ("test_a.py::test_a", "test_b.py::test_passes"):
        problem = result(case, target=test)
        assert "Git LFS pointer of data.bin" in problem and "git lfs pull" in problem
    assert result(case, target="test_b.py::test_other") == "passed"
    assert files_of(project) == before


def test_git_describe_sees_the_tags_and_a_clean_tree(project, case_for):
    source = """
        import subprocess

        def test_a():
            raise Exception(subprocess.check_output(["git", "describe", "--dirty"], text=True))
    """
    tagged = project.commit({"test_a.py": source, "a.py": ""})
    git(project.path, *IDENTITY, "tag", "-am", "Release", "v1.2")
    project.commit()
    case = case_for("test_a.py::test_a")
    patch = case.scratch.diff(case.main, case.scratch.with_files(case.main, {"a.py": "A = 1"}))
    assert result(case, commit=tagged).strip() == "v1.2"
    described = git(project.path, "describe").strip()
    assert result(case).strip() == result(case, patches=(patch,)).strip() == described


@pytest.mark.thorough
def test_prepare_gets_the_files_in_lfs_that_it_reads(project, case_for, with_lfs, monkeypatch):
    monkeypatch.setattr("workers.checkouts.contents.EAGER_BYTES", 0)
    project.commit({"test_b.py": READS.replace("data.bin", "made")})
    settings = Configuration(repositories={"*": {"prepare": "cat data.bin >made"}})
    case = case_for("test_b.py::test_a", configuration=settings)
    assert result(case) == "passed"
    project.commit({"data.bin": "lost"})
    shutil.rmtree(project.path / ".git/lfs")
    problem = result(case_for("test_b.py::test_a", configuration=settings))
    assert "`prepare` got only the Git LFS pointer of data.bin" in problem
