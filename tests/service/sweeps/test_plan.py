"""What starts first, and what has to wait."""

from datetime import timedelta

import pytest

from tests.service.sweeps.trackers import FLAKE, NAME, TO_REVIEW, names, title
from triage.analysis.facts.results import Request
from triage.analysis.facts.stages import Event
from triage.analysis.jobs.experiments import Device
from triage.analysis.jobs.machines import Machine
from triage.analysis.jobs.spec import Interpreter
from triage.analysis.repair.model.usage import Usage, used_up_today
from triage.base.clock import now
from triage.base.settings import ModelSettings
from triage.investigation.intake import read_issue
from triage.investigation.rounds import row_for
from triage.service.sweeps.sweeper import sweep
from triage.store.queries.batches import approve_batch, held_batches
from triage.store.queries.transitions import queue_round
from triage.store.tables.agenda import REQUESTED_PRIORITY, AgendaRow
from triage.store.tables.investigations import InvestigationRow, JobRow, ModelUseRow, RunRow
from triage.store.tables.runners import RunnerWaitRow, store_runner
from triage.store.tables.sweeps import DisabledRow

LOG = "Platforms: linux\nhttps://github.com/acme/widgets/runs/5"


def test_the_most_valuable_start_first_and_the_rest_as_capacity_appears(tracker, github):
    tracker.configure("sweep.in_flight = 2")
    long_ago = now() - timedelta(days=100)
    tracker.disable("fresh", f"{LOG}\nflaky in 3 workflow(s) with 6 failures and 3 successes")
    tracker.disable("flaked", LOG, created=long_ago).comment(FLAKE.format(6))
    tracker.disable("aging", LOG, created=now() - timedelta(days=80))
    tracker.disable("everywhere", "")
    tracker.disable("expired", LOG, created=long_ago)
    tracker.disable("rocm", LOG.replace("linux", "rocm"))
    tracker.disable("mac", "Platforms: mac")
    plan = tracker.sweep().plan
    assert names(plan.starts) == ["fresh", "flaked"]
    assert plan.starts[0].score.reasons == ("a new log", "6 failures", "off on linux")
    assert names(plan.waiting) == ["aging", "everywhere", "expired", "rocm", "mac"]
    assert [each.score.reasons[0] for each in plan.waiting[3:]] == [
        "no rocm runner",
        "no macos runner",
    ]
    with tracker.database.begin() as session:
        priorities = [session.get(AgendaRow, number).priority for number in (1, 2)]
        pythons = {"*": (Interpreter("python", "3.12"),)}
        store_runner(session, "amd", "amd", Machine("Linux", pythons, (Device("rocm", "MI300"),)))
    assert REQUESTED_PRIORITY > priorities[0] > priorities[1]
    before = len(github.requests)
    tracker.advance(1, outcome="diagnosed")
    tracker.process_backlog()
    started = {row.number: row.investigation_id for row in tracker.rows(DisabledRow)}
    assert {issue: number for issue, number in started.items() if number} == {1: 1, 2: 2, 6: 3}
    assert len(github.requests) == before


def spend_runner_time(tracker, at):
    place = {"investigation_id": 1, "round": 0, "version": 1, "parameters": {}}
    job = JobRow(**place, key=str(at), experiment="Search", finished_at=at)
    tracker.add(job)
    words = dict.fromkeys(("setup", "key", "target", "label", "verdict"), "")
    run = RunRow(**words, job_id=job.id, seconds=600, reusable=True, trial={}, finished_at=at)
    run.compressed_output = b""
    tracker.add(run)


def spend_money(tracker, at):
    counts = dict.fromkeys(("round", "requests", "input_tokens", "output_tokens"), 1)
    tracker.add(ModelUseRow(investigation_id=1, model="m", cost=50, at=at, **counts))


@pytest.mark.parametrize(
    ("settings", "spent", "limit"),
    [
        # A request that might pass a limit is not made, so the limit itself is never met.
        ({"name": "a:b"}, Usage(9, 9_995_000), "daily_tokens"),
        ({"name": "a:b", "prices": (3, 15)}, Usage(9, cost=49.9), "daily_cost"),
        ({"command": ("agent",)}, Usage(30), "daily_commands"),
        ({"name": "a:b", "investigation_cost": 0}, Usage(30, 9_000_000, cost=49), None),
        ({"name": "a:b", "daily_cost": 0}, Usage(), None),
        ({}, Usage(1, cost=50), None),
    ],
)
def test_a_days_model_is_used_up_once_no_further_request_fits(settings, spent, limit):
    found = used_up_today(ModelSettings(**settings), spent)
    assert f"model.{limit}" in found if limit else found is None


@pytest.mark.parametrize(
    ("limit", "spend"),
    [("sweep.daily_runner_minutes", spend_runner_time), ("model.daily_cost", spend_money)],
)
def test_only_what_was_spent_today_holds_work_back(either_database, tracker, limit, spend):
    tracker.configure("sweep.daily_runner_minutes = 10", '[model]\nname = "a:b"')
    tracker.disable("a")
    tracker.sweep()
    spend(tracker, now() - timedelta(days=1))
    tracker.disable("b")
    assert names(tracker.sweep().plan.starts) == ["b"]
    spend(tracker, now() + timedelta(minutes=5))
    tracker.disable("c")
    (waiting,) = tracker.sweep().plan.waiting
    assert limit in waiting.waits


@pytest.mark.parametrize(
    ("keys", "limit"),
    [
        ("publish = true\nreview.open_pull_requests = 2", "review.open_pull_requests"),
        ("review.open_pull_requests = 1\nsweep.daily_starts = 2", "sweep.daily_starts"),
    ],
)
@pytest.mark.usefixtures("within_one_day")
def test_open_pull_requests_and_the_days_starts_are_limited(tracker, keys, limit):
    tracker.configure(keys)
    tracker.repo.open_issues(map(title, "abc"))
    assert names(tracker.sweep().plan.starts) == ["c", "b"]
    tracker.advance(1, *TO_REVIEW)
    (waiting,) = tracker.sweep().plan.waiting
    assert limit in waiting.waits


def test_a_burst_waits_for_a_person_even_when_it_comes_one_at_a_time(either_database, tracker):
    tracker.configure("sweep.batch = 2\nsweep.in_flight = 9")
    tracker.sweep()
    for name in "abcd":
        tracker.process_backlog(tracker.disable(name))
    assert names(tracker.sweep().plan.held) == ["d", "c"]
    with tracker.database.begin() as session:
        assert [(b.repository, b.issues, b.tests) for b in held_batches(session)] == [(NAME, 2, 2)]
        assert approve_batch(session, NAME, "maintainer") == 2
        assert held_batches(session) == []
    tracker.process_backlog(tracker.disable("e"))
    assert tracker.stages == ["queued"] * 5


def test_two_issues_for_one_test_take_turns(tracker):
    tracker.repo.open_issues([title("a")] * 2)
    assert len(tracker.sweep().plan.starts) == 1
    tracker.advance(1, *TO_REVIEW)
    assert [c.waits for c in tracker.sweep().plan.waiting] == ["investigation 1 has the same test"]
    tracker.advance(1, outcome="not-reproduced")
    assert len(tracker.sweep().plan.starts) == 1


def test_work_whose_runner_has_gone_uses_no_capacity(tracker):
    tracker.configure("sweep.in_flight = 1")
    tracker.repo.open_issues(map(title, "ab"))
    tracker.sweep()
    tracker.add(RunnerWaitRow(investigation_id=1, what="a rocm runner"))
    assert tracker.sweep().plan.starts == []
    tracker.advance(1, Event.LOCATED)
    assert names(tracker.sweep().plan.starts) == ["a"]


def test_work_that_keeps_failing_uses_no_capacity(tracker, monkeypatch):
    tracker.configure("sweep.in_flight = 1")
    tracker.repo.open_issues(map(title, "ab"))
    tracker.sweep()
    tracker.change(AgendaRow, failures=2)
    with monkeypatch.context() as patch:
        # With no room and no close, the backlog is not even loaded.
        patch.delattr("triage.service.sweeps.tasks.preview_sweep")
        tracker.process_backlog()
    tracker.change(AgendaRow, failures=10)
    tracker.process_backlog()
    assert tracker.stages == ["queued"] * 2


@pytest.mark.thorough
def test_a_new_runner_is_tried_within_the_limits_and_only_for_open_issues(site, warm_database):
    site.issue.close()
    site.configure(repository="sweep.skips = false", publish=False)
    *_, closed = site.upstream.open_issues(map(title, ("default", "grid", "x")), "Platforms: xpu")
    sweep(site.service, NAME)
    site.settle()
    assert {row.outcome for row in site.rows(InvestigationRow)} == {"needs-hardware"}
    closed.close()
    sweep(site.service, NAME)

    def rounds(room):
        site.configure(repository=f"sweep.skips = false\nsweep.in_flight = {room}", publish=False)
        site.settle()
        return [row.round for row in site.rows(InvestigationRow)]

    with site.service.database.begin() as session:
        pythons = {"*": (Interpreter("python", "3.12"),)}
        store_runner(session, "arc", "arc", Machine("Linux", pythons, (Device("xpu", "Arc"),)))
    assert rounds(1) == [1, 2, 1]
    assert rounds(9) == [1, 2, 2]


def test_an_investigation_of_the_command_lines_is_linked_and_left_alone(tracker):
    issue = tracker.disable("a")
    read = read_issue(issue.url, tracker.service.settings)
    request = Request("", (), "", NAME, read, read.tests[0])
    with tracker.database.begin() as session:
        queue_round(session, row_for(session, NAME, request), request, "", "operator")
    tracker.advance(1, Event.LOCATED)
    assert tracker.sweep().plan.starts == []
    issue.close()
    tracker.sweep()
    assert [row.investigation_id for row in tracker.rows(DisabledRow)] == [1]
    assert tracker.stages == ["reproducing"]
