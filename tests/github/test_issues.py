"""Searching, listing and changing issues."""

from datetime import timedelta

from triage.github import issues
from triage.ingest.issues.parser import parse_issue

NAME = "acme/widgets"


def titles(count):
    return [f"DISABLED test_{number} (__main__.Suite)" for number in range(count)]


def test_finds_more_than_one_query_gives_at_a_request_for_each_hundred(github, api):
    repo = github.add_repository(NAME)
    repo.open_issues(titles(1150))[4].close()
    repo.open_issue("Something else")
    found = issues.find_by_title(api, NAME, "DISABLED")
    assert [issue["number"] for issue in found.issues] == [n for n in range(1, 1151) if n != 5]
    assert (found.complete, len(github.requests)) == (True, 12)
    assert parse_issue(found.issues[-1], (), None).tests[0].name == "test_1149"


def test_a_search_that_times_out_is_repeated_and_then_admits_it(github, api):
    github.add_repository(NAME).open_issues(titles(3))
    for timeouts, count, complete in ((1, 3, True), (2, 2, False)):
        github.faults.search_timeouts = timeouts
        found = issues.find_by_title(api, NAME, "DISABLED")
        assert (len(found.issues), found.complete) == (count, complete)


def test_a_search_that_cannot_be_split_ends_and_admits_it(github, api, monkeypatch):
    monkeypatch.setattr(issues, "MOST_RESULTS", 2)
    github.largest_page = 2
    repo, now = github.add_repository(NAME), github.clock.now()
    for title in titles(3):
        repo.open_issue(title, created=now)
    assert not issues.find_by_title(api, NAME, "DISABLED").complete


def test_lists_what_changed_with_closes_and_without_pull_requests(github, api, widgets, pull):
    github.largest_page = 2
    backlog = widgets.open_issues(titles(4))
    backlog[2].edit(body="Platforms: rocm")
    github.clock.advance(1)
    backlog[0].close()
    since = (github.clock.now() - timedelta(hours=1)).astimezone()
    changed = issues.updated_since(api, NAME, since)
    assert [(issue["number"], issue["state"]) for issue in changed] == [(4, "open"), (2, "closed")]


def test_opens_one_issue_despite_a_lost_answer_then_labels_and_closes_it(github, api):
    repo = github.add_repository(NAME)
    repo.open_issue("A copy", "<!-- 7 -->", by="guest")
    github.faults.fail_after_succeeding("POST", "/issues$")
    number = issues.open_issue(api, NAME, "Report", "<!-- 7 -->", marker="<!-- 7 -->")["number"]
    assert list(repo.issues) == [1, number]
    issues.edit_issue(api, NAME, number, body="Newer")
    assert issues.add_labels(api, NAME, number, ["ciflow/xpu", "flaky"])
    repo.permissions.remove("contents")
    assert not issues.add_labels(api, NAME, number, ["ciflow/rocm"])
    issues.close_issue(api, NAME, number, completed=False)
    ours = repo.issues[number]
    assert (ours.title, ours.body, ours.labels) == ("Report", "Newer", ("ciflow/xpu", "flaky"))
    assert issues.read_issue(api, NAME, number)["state_reason"] == "not_planned"
