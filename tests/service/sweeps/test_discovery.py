"""What a sweep finds, what that costs, and the record that it keeps."""

from datetime import timedelta

import pytest

from tests.service.sweeps.trackers import NAME, aggregate, names, title
from triage.base.errors import InputError
from triage.service.sweeps import discovery
from triage.service.sweeps.discovery import discover_all
from triage.service.sweeps.sweeper import apply_sweep
from triage.store.tables.sweeps import DisabledRow, HintRow, SweepRow

SKIPS = "test/test_planner.py"


@pytest.fixture
def always_searching(monkeypatch):
    monkeypatch.setattr(discovery, "SEARCH_EVERY", timedelta(0))


def periods(tracker):
    rows = tracker.rows(DisabledRow)
    return [(r.test.rpartition("test_")[2], r.platforms, r.enabled_at is None) for r in rows]


def skip(tracker, test, decorator):
    definition = f"    def test_{test}("
    tracker.repo.commit(edits=[(SKIPS, definition, f"    {decorator}\n{definition}")])


@pytest.mark.thorough
def test_over_a_thousand_unchanged_issues_cost_a_few_requests(tracker, github, request):
    # Checking 2,000 issues against the schema would take most of this test's time.
    github._schema = None
    tracker.configure('sweep.batch = 2000\nquarantine_label = "flaky test"', skips=True)
    issues = tracker.repo.open_issues(map(title, range(1001)))

    def cost():
        before = len(github.requests)
        done = tracker.sweep()
        assert (len(done.disabled), done.added, done.plan.starts) == (1001, [], [])
        return sum(".git/" not in each for each in github.requests[before:])

    assert len(tracker.sweep().plan.starts) == 4
    assert cost() == 2
    request.getfixturevalue("always_searching")
    assert cost() == 13
    for issue in issues:
        issue.labels = ("flaky test",)
    assert cost() == 13
    assert tracker.stages == ["queued"] * 4
    assert not github.writes


def test_only_issues_that_disable_a_test_count(tracker):
    tracker.configure('quarantine_label = "flaky"')
    tracker.disable("a")
    job = tracker.repo.open_issue("DISABLED pull / linux / test (default)")
    tracker.repo.open_issue("test/test_x.py::Suite::test_b breaks when the cache is disabled")
    tracker.repo.open_issue("TestPlanner.test_c is flaky", labels=["flaky"])
    tracker.repo.open_issue("DISABLED MULTIPLE in test_planner.py", aggregate("d", "e"))
    tracker.disable("closed").close()
    done = tracker.sweep()
    assert (sorted(names(done.plan.starts)), done.passed_over) == (list("acde"), [job.number])
    assert [(row.found, row.started, row.held) for row in tracker.rows(SweepRow)] == [(4, 4, 0)]


def test_absence_from_a_search_is_not_a_close(tracker, github, always_searching):
    lagging, closed, deleted = map(tracker.disable, "abc")
    tracker.sweep()
    lagging.indexed = False
    closed.close()
    del tracker.repo.issues[deleted.number]
    github.faults.search_timeouts = 2
    done = tracker.sweep()
    assert [stop.reason for stop in done.plan.stop_plan.stops] == [
        f"{NAME}#2 was closed",
        f"{NAME}#3 is gone",
    ]
    assert not done.discovery.complete
    assert periods(tracker) == [("a", "linux", True), ("b", "linux", False), ("c", "linux", False)]


def test_losing_sight_of_the_repository_closes_nothing(tracker, github):
    issue = tracker.disable("a")
    tracker.sweep()
    github.faults.fail("GET", "^/repos", 404, times=2, message="Not Found")
    with pytest.raises(InputError, match="not found"):
        tracker.process_backlog(issue)
    tracker.process_backlog()
    assert tracker.stages == ["queued"]


def test_edits_closes_and_reopens_keep_the_record_true(either_database, tracker):
    tracker.configure("sweep.in_flight = 0")
    single = tracker.disable("a")
    many = tracker.repo.open_issue("DISABLED MULTIPLE flaky tests", aggregate("b", "c"))
    tracker.sweep()
    single.edit(body="Platforms: rocm, xpu")
    many.edit(body=aggregate("c", "d"))
    tracker.sweep()
    assert periods(tracker) == [
        *(("a", "rocm,xpu", True), ("b", "linux", False)),
        *(("c", "linux", True), ("d", "linux", True)),
    ]
    single.close()
    tracker.github.clock.advance(5)
    single.reopen()
    many.edit(title="Some flaky tests")
    tracker.process_backlog(single, many)
    first, *_, second = rows = tracker.rows(DisabledRow)
    assert [row.enabled_at is None for row in rows] == [False] * 4 + [True]
    assert (first.disabled_at, second.disabled_at) == (single.created, single.events[-1].created)
    assert first.enabled_at == single.events[0].created
    with tracker.database.begin() as session:
        assert not session.query(HintRow).count()


def test_sweeps_that_overlap_start_nothing_twice_and_undo_nothing(either_database, tracker):
    tracker.disable("a")
    closed = tracker.disable("b")
    slow = discover_all(tracker.service, NAME)
    tracker.sweep()
    closed.close()
    tracker.sweep()
    with tracker.database.begin() as session:
        late = apply_sweep(tracker.service, session, NAME, slow)
    assert (late.plan.starts, sorted(tracker.stages)) == ([], ["queued", "stopped"])
    assert periods(tracker) == [("a", "linux", True), ("b", "linux", False)]


def test_a_skip_keeps_a_test_disabled_after_its_issue_is_closed(tracker, github):
    tracker.configure(skips=True)
    issue, older = tracker.disable("default_cpu"), tracker.repo.open_issue("Grids are wrong")
    older.close()
    skip(tracker, "grid", f'@skipIfRocm("{older.url}")')
    skip(tracker, "c_single", '@unittest.skip("#99")')
    first = tracker.sweep()
    assert [(c.test.name, c.test.platforms, c.reason) for c in first.plan.starts] == [
        ("test_default_cpu", ("linux",), f"disabled by {NAME}#1"),
        ("test_grid", ("rocm",), f"a skip cites {NAME}#2"),
    ]
    assert first.skips_passed_over == [f"{SKIPS}:15"]
    before = len(github.requests)
    skip(tracker, "default", f'@unittest.skipIf(IS_LINUX, "{issue.url}")')
    issue.close()
    tracker.process_backlog(issue)
    assert tracker.stages == ["queued", "queued"]
    assert [row.skip for row in tracker.rows(DisabledRow)] == [f"{SKIPS}:19", f"{SKIPS}:24"]
    tracker.repo.commit(edits=[(SKIPS, f'    @skipIfRocm("{older.url}")\n', "")])
    tracker.sweep()
    assert tracker.stages == ["queued", "stopped"]
    assert not [each for each in github.requests[before:] if each.endswith(("/2", "/99"))]
