"""Fetching a pull request's diff."""

import pytest

from triage.base.errors import InputError
from triage.base.git import git
from triage.base.settings import Settings
from triage.github.pull_diffs import fetch_pull_request, is_pull_request_url


@pytest.mark.parametrize(
    ("content", "largest_diff", "needs_clone"),
    [(b"caf\xe9\r\n", 10_000, False), (b"\0\1\2", 10_000, True), (b"large\n", 10, True)],
)
def test_the_diff_gives_the_heads_tree_from_where_the_branch_left_main(
    github, project, home, content, largest_diff, needs_clone
):
    github.largest_diff, github.largest_page = largest_diff, 1
    base = project.commit({"a.py": "one\n"})
    project.commit({"later.py": "main moves on\n"})
    upstream = github.add_repository("acme/widgets", project)
    fork = github.fork(upstream, "stranger")
    git(project.path, "checkout", "-q", base)
    project.commit({"a.py": "two\n"}, "Change a\n\nWith a reason.")
    (project.path / "fixture.dat").write_bytes(content)
    head = project.commit(message="Add a fixture")
    fork.push(project, "change")
    pull = upstream.open_pull("change", "A change", source=fork)

    fetched = fetch_pull_request(f"{pull.url}/files#diff-1", Settings())

    assert (fetched.repository, fetched.number, fetched.url) == ("acme/widgets", 1, pull.url)
    assert (fetched.title, fetched.body) == ("A change", "")
    assert (fetched.base_commit, fetched.head_commit) == (base, head)
    assert fetched.commit_messages == ("Change a\n\nWith a reason.", "Add a fixture")
    git(project.path, "read-tree", base)
    git(project.path, "apply", "--cached", stdin=fetched.diff)
    assert git(project.path, "write-tree") == git(project.path, "rev-parse", f"{head}^{{tree}}")
    assert (home / "clones").exists() is needs_clone


def test_an_issues_number_is_not_a_pull_request(github):
    issue = github.add_repository("acme/widgets").open_issue("A bug")
    with pytest.raises(InputError, match="pull request acme/widgets#1: not found"):
        fetch_pull_request(issue.url.replace("issues", "pull"), Settings())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("https://github.com/acme/widgets/pull/7", True),
        (" https://github.com/acme/widgets.js/pull/7.diff\n", True),
        ("https://github.com/acme/widgets/issues/7", False),
        ("https://github.com/acme/widgets/pull/7x", False),
        ("acme/widgets/pull/7", False),
    ],
)
def test_tells_a_url_from_a_files_name(text, expected):
    assert is_pull_request_url(text) is expected
