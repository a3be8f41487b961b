"""Partial clones and their updates."""

import base64
from concurrent.futures import ThreadPoolExecutor

import pytest

from triage.base.errors import InputError, ServiceError
from triage.base.settings import Settings
from triage.github.clones import fetch_commit, updated_clone


@pytest.fixture
def repo(github, project):
    project.commit({"a.py": "old\n"})
    project.commit({"a.py": "new\n"})
    return github.add_repository("acme/widgets", project, private=True, default_branch="trunk")


def test_keeps_a_partial_clone_up_to_date_with_no_token_on_disk(github, repo, project, home):
    clone = updated_clone(repo.name, Settings())
    assert clone.git("rev-list", "--objects", "--missing=print", "HEAD").count("?") == 1
    assert clone.at("HEAD~").read("a.py") == "old\n"
    head = project.commit({"b.py": "needle\n"})
    repo.push(project)
    (clone.path / ".git/index.lock").touch()
    assert updated_clone("Acme/Widgets", Settings()) == clone
    requests = len(github.exchanges)
    assert (clone.resolve("HEAD"), clone.at(head).files_with("needle")) == (head, ["b.py"])
    assert len(github.exchanges) == requests
    stored = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert github.token.encode() not in stored
    assert base64.b64encode(f"x-access-token:{github.token}".encode()) not in stored


def test_a_clone_has_the_tags_of_its_branch(repo, project):
    clone = updated_clone(repo.name, Settings())
    project.repository.git("push", "-q", str(repo.path), "HEAD~:refs/tags/v1")
    assert updated_clone(repo.name, Settings()) == clone
    assert clone.git("describe", "--tags").startswith("v1-1-g")


def test_a_failed_clone_leaves_nothing_and_two_at_once_share_one(github, repo, project, home):
    github.faults.fail("POST", "/git-upload-pack$", 503, times=4)
    with pytest.raises(ServiceError, match="cannot fetch acme/widgets"):
        updated_clone(repo.name, Settings())
    assert [path.suffix for path in (home / "clones").iterdir()] == [".lock"]
    with ThreadPoolExecutor(2) as threads:
        one, other = threads.map(lambda _: updated_clone(repo.name, Settings()), range(2))
    assert one == other
    assert one.resolve("HEAD") == project.head


def test_fetches_a_commit_that_is_not_on_the_default_branch(repo, project):
    clone = updated_clone(repo.name, Settings())
    main, side = project.head, project.commit({"a.py": "side\n"})
    repo.push(project, "side")
    assert fetch_commit(clone, side)
    assert (clone.at(side).read("a.py"), clone.resolve("HEAD")) == ("side\n", main)
    assert not fetch_commit(clone, "1" * 40)
    assert not fetch_commit(clone, "--all")


def test_an_empty_repository_is_named(github):
    with pytest.raises(InputError, match="has no commits on main"):
        updated_clone(github.add_repository("acme/empty").name, Settings())
