"""What the service makes of runners that come, go, lag and send nonsense. No test is run."""

import gzip
import json
from dataclasses import replace
from datetime import timedelta
from math import nan

import pytest
import sqlalchemy as sql
from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families

from tests.service.fleet.hosts import CPU, NO_LOCAL_RUNNER, waiting
from tests.services import TITLE
from triage.analysis.jobs.experiments import Device
from triage.analysis.jobs.health import DeviceHealth
from triage.analysis.jobs.protocol import (
    FinishedTrial,
    JobClaim,
    JobOutcome,
    JobToken,
    Registration,
)
from triage.analysis.jobs.trials import Conditions, Trial
from triage.base.clock import now
from triage.base.codec import dump
from triage.base.errors import InputError
from triage.service.fleet.maintenance import expire_silent_runners, prune_fleet_history
from triage.service.fleet.offers import load_offers
from triage.store.tables.dispatches import DispatchRow
from triage.store.tables.investigations import JobRow, RunRow
from triage.store.tables.marks import set_mark
from triage.store.tables.runners import RunnerRow
from triage.web.app import create_app
from workers.remote.api_client import HttpRunnerApi

TRIAL = Trial("key", Conditions("0" * 40, "python"), observations={"gap": nan, "name": "\udcff"})
FINISHED = FinishedTrial(TRIAL, "passed", "alone", "output " * 5000)
HOUR = timedelta(hours=1)


@pytest.fixture
def api(site, monkeypatch):
    monkeypatch.setenv("TRIAGE_RUNNER_TOKEN", "shared-secret")
    monkeypatch.setenv("TRIAGE_JOBS_DATABASE_URL", "postgresql:///never-opened")
    site.configure(NO_LOCAL_RUNNER + "[fleet]\nattempts = 2", publish=False)
    api = HttpRunnerApi("http://localhost", "shared-secret")
    api.close()
    with TestClient(create_app(site.service, "127.0.0.1")) as api._client:
        api.register(Registration("a", "first process", CPU, first=True))
        site.ask()
        site.settle()
        yield api


def claim(api, runner="a", process="first process"):
    """Claim the first attempt, and return its token."""
    claimed = api.claim(JobClaim(1, runner, process))
    return claimed and claimed.token


def change(site, table, **values):
    with site.service.database.begin() as session:
        session.execute(sql.update(table).values(**values))


def states(site):
    return [dispatch.state for dispatch in site.rows(DispatchRow)]


def test_a_dead_runners_job_moves_on_with_its_runs_and_its_late_calls_are_ignored(
    either_database, site, api
):
    api.register(Registration("b", "process", CPU, first=True))
    first = claim(api)
    assert claim(api) == first is not None
    assert claim(api, "b", "process") is None
    assert api.save_trial(first, FINISHED) and api.save_trial(first, FINISHED)
    change(site, DispatchRow, heard_at=now() - HOUR)
    expire_silent_runners(site.service)
    site.settle()
    assert states(site) == ["lost", "waiting"]
    assert not api.heartbeat(first, "still here")
    assert not api.save_trial(first, replace(FINISHED, trial=replace(TRIAL, key="late")))
    assert not api.finish(first, JobOutcome("answered", {"trials": [], "verdicts": []}))
    assert [run.key for run in site.rows(RunRow)] == ["key"]
    assert [job.answer for job in site.rows(JobRow)] == [None]

    change(site, DispatchRow, ended_at=now() - 200 * HOUR)
    change(site, RunnerRow, away=True, changed_at=now() - 200 * HOUR)
    prune_fleet_history(site.service)
    assert (states(site), site.rows(RunnerRow), len(site.rows(RunRow))) == ([], [], 1)


def test_our_own_outage_kills_no_runner_but_silence_does(site, api):
    claim(api)

    def silent_for_an_hour():
        change(site, DispatchRow, heard_at=now() - HOUR)
        change(site, RunnerRow, seen_at=now() - HOUR)
        expire_silent_runners(site.service)
        return states(site), site.rows(RunnerRow, name="a")[0].away

    with site.service.database.begin() as session:
        set_mark(session, "fleet:watch", {"at": (now() - HOUR).isoformat()})
    assert silent_for_an_hour() == (["running"], False)
    assert silent_for_an_hour() == (["lost"], True)


def test_a_restarted_runner_loses_its_job_at_once_and_its_namesake_is_refused(site, api):
    claim(api)
    api.register(Registration("a", "second process", CPU, first=True))
    assert states(site) == ["lost"]
    with pytest.raises(InputError, match="another runner has taken the name a"):
        api.register(Registration("a", "first process", CPU))


@pytest.mark.thorough
def test_jobs_that_are_handed_back_slow_down_and_only_failures_block(site, api):
    outcomes = [JobOutcome("withdrawn")] * 3 + [JobOutcome("answered", {"trials": 1})]
    for number, outcome in enumerate([*outcomes, JobOutcome("failed", reason="the disk is full")]):
        dispatch = site.rows(DispatchRow)[-1]
        delay = round((dispatch.due_at - dispatch.created_at).total_seconds())
        assert delay == (0, 0, 1, 2, 4)[number]
        assert api.finish(JobToken(dispatch.id, dispatch.token), outcome)
        site.settle()
    assert states(site) == ["withdrawn"] * 3 + ["failed"] * 2
    assert site.investigation().facts.conclusion.reason.endswith("last because the disk is full")


def test_a_test_that_keeps_breaking_cards_is_blocked(site, api):
    for _ in range(3):
        assert site.investigation().outcome is None
        dispatch = site.rows(DispatchRow)[-1]
        api.finish(
            JobToken(dispatch.id, dispatch.token), JobOutcome("sickened", reason="on a, lost")
        )
        site.settle()
    assert site.investigation().outcome == "blocked"
    assert "a card fell sick 3 times" in site.investigation().facts.conclusion.reason


def test_a_runner_with_no_card_left_is_given_no_cpu_work_either(site, api):
    card = DeviceHealth(Device("cuda"), "cuda:0", sick="it is lost")
    api.register(Registration("a", "first process", CPU, (card,)))
    assert claim(api) is None
    assert states(site) == ["waiting"] and not waiting(site)
    assert load_offers(site.service) == []


def test_a_job_goes_only_to_a_registered_runner_of_its_queue(site, api):
    api.register(Registration("other", "process", replace(CPU, labels=("x",)), first=True))
    assert claim(api, "other", "process") is None
    assert claim(api, "stranger", "") is None
    assert claim(api, "a", "another process") is None
    assert api.claim(JobClaim(2**70, "a", "first process")) is None
    with pytest.raises(InputError, match="cannot be a runner's name"):
        claim(api, "local", "")
    assert waiting(site) and claim(api)


def test_a_runner_of_the_first_protocol_is_told_to_upgrade(api):
    body = json.dumps(dump(Registration("old", "process", CPU, first=True)))
    headers = {"Authorization": "Bearer shared-secret"}
    reply = api._client.post("/desk/greet", content=body, headers=headers)
    assert reply.status_code == 400 and "run one version of triage on both" in reply.text


def test_a_job_whose_payload_cannot_be_read_is_not_left_open(site, api):
    change(site, DispatchRow, orders={"spec": "of another version"})
    assert claim(api) is None
    assert states(site) == ["failed"]


def test_a_job_whose_stored_runs_cannot_be_looked_up_is_not_left_open(site, api):
    change(site, JobRow, parameters={"commit": "", "python": "", "target": []})
    assert claim(api) is None
    assert states(site) == ["failed"]
    assert "TypeError" in site.rows(DispatchRow)[0].note


def test_each_token_authorises_only_its_own_routes(site, api, monkeypatch):
    token, client = claim(api), api._client

    def status(action, bearer, body=b'"a"', **headers):
        headers["Authorization"] = f"Bearer {bearer}"
        return client.post(f"/desk/{action}", content=body, headers=headers).status_code

    registration = json.dumps(dump(Registration("b", "process", CPU)))
    for action in ("greet", "claim"):
        assert [status(action, each, registration) for each in ("", token.bearer)] == [401, 401]
    for bearer in ("shared-secret", f"{token.dispatch}.", f"2.{token.token}", "9" * 30 + ".x"):
        for action in ("beat", "keep", "close", "source/git-upload-pack"):
            assert status(action, bearer) == 410
    for name in ("local", "actions/linux", "a b", ""):
        with pytest.raises(InputError, match="cannot be a runner's name"):
            api.register(Registration(name, "process", CPU, first=True))
    for body in (b"{", b"[]", b"\xff", b"[" * 100_000):
        assert status("keep", token.bearer, body) == 400
    with pytest.raises(InputError, match="a run cannot take -5"):
        api.save_trial(token, replace(FINISHED, trial=replace(TRIAL, seconds=-5)))
    monkeypatch.setattr("triage.web.runner_routes.LARGE_BYTES", 1000)
    assert status("keep", token.bearer, b" " * 1001) == 413
    packed = {"Content-Encoding": "gzip"}
    assert status("keep", token.bearer, gzip.compress(b" " * 1001), **packed) == 413
    assert (states(site), site.rows(RunRow)) == (["running"], [])


def test_metrics(either_database, site, api):
    def scrape():
        statements, engine = [], site.service.database.kw["bind"]
        sql.event.listen(
            engine, "before_cursor_execute", note := lambda *a: statements.append(a[2])
        )
        text = api._client.get("/metrics").text
        sql.event.remove(engine, "before_cursor_execute", note)
        samples = (s for family in text_string_to_metric_families(text) for s in family.samples)
        return {(s.name, *s.labels.values()): s.value for s in samples}, len(statements)

    before, queries = scrape()
    token = claim(api)
    change(site, DispatchRow, started_at=now() - HOUR)
    api.finish(token, JobOutcome("out-of-time"))
    api.register(Registration("b", "process", CPU, first=True))
    for _ in range(2):
        site.ask(site.upstream.open_issue(TITLE, site.issue.body))
    site.settle()
    after, queries_after = scrape()
    assert (before["triage_queue_depth", CPU.queue], after["triage_queue_depth", CPU.queue]) == (
        1,
        2,
    )
    assert after["triage_runner_seconds_total", "a"] >= 3600
    assert after["triage_jobs_total", "out-of-time", "a"] == 1
    assert after["triage_investigations", "blocked", "finished"] == 1
    assert after["triage_runners", CPU.queue, "idle"] == 2
    left = ("triage_github_requests_remaining", "token", "core")
    assert after[left] < before[left]
    assert queries == queries_after
