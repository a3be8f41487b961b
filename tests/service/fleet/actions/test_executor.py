"""What becomes of a dispatch, whatever GitHub and its machines do."""

import random
from dataclasses import replace
from datetime import timedelta

import pytest

from triage.analysis.jobs.experiments import Observe
from triage.analysis.jobs.protocol import JobOutcome
from triage.base.errors import TriageError
from triage.store.tables.dispatches import DispatchRow, withdraw_jobs
from triage.store.tables.investigations import JobRow, RunRow
from triage.store.tables.runners import RunnerRow
from triage.store.tables.workflow_runs import WorkflowRunRow


def noise(characters):
    return random.Random(characters).randbytes(characters // 2).hex()


def test_a_job_waits_visibly_runs_and_is_answered(actions):
    actions.dispatch()
    actions.poll()
    (run,) = actions.runs
    assert run.label == "linux.2xlarge"
    queued = actions.poll()
    assert queued.state == "waiting"
    assert queued.note == f"queued on GitHub for a linux.2xlarge machine: {run.url}"
    assert queued.token not in repr(actions.packed(run))
    run.start()
    running = actions.poll()
    assert (running.state, running.runner) == ("running", "actions/linux.2xlarge")
    run.finish(files=actions.results(trials=2))
    assert actions.poll().state == "answered"
    assert [row.verdict for row in actions.site.rows(RunRow)] == ["passed", "passed"]
    assert actions.site.rows(JobRow)[0].answer["verdicts"] == ["passed", "passed"]
    asked = len(actions.site.github.requests)
    actions.poll()
    assert len(actions.site.github.requests) == asked


@pytest.mark.parametrize("reply", [502, 204])
def test_a_run_is_found_by_its_title_and_never_started_twice(actions, reply):
    actions.dispatch()
    if reply == 204:
        actions.workflow.terse = True
        actions.poll()
    else:
        actions.site.github.faults.fail_after_succeeding("POST", "/dispatches$")
        with pytest.raises(TriageError, match="502"):
            actions.poll()
    (run,) = actions.runs
    other = actions.workflow.dispatch("main", run.inputs | {"name": "another-service"})
    other.finish(files=actions.results(trials=3))
    run.hidden = True
    assert actions.poll().state == "waiting"
    run.hidden = False
    run.finish(files=actions.results())
    assert actions.poll().state == "answered"
    assert (actions.runs, len(actions.site.rows(RunRow))) == ([run, other], 1)


def test_a_run_that_shows_too_late_is_cancelled(actions):
    actions.dispatch()
    actions.workflow.terse = True
    actions.poll()
    (run,) = actions.runs
    run.hidden = True
    actions.let_pass(timedelta(minutes=6))
    lost = actions.poll()
    assert (lost.state, lost.note) == ("lost", "GitHub started no run")
    run.hidden = False
    actions.poll()
    assert (actions.runs, run.conclusion) == ([run], "cancelled")


def test_a_refused_dispatch_waits_with_its_reason_and_is_sent_once_that_is_mended(actions):
    actions.dispatch()
    actions.repository.permissions.remove("actions")
    with pytest.raises(TriageError, match="actions=write"):
        actions.poll()
    (refused,) = actions.site.rows(DispatchRow)
    assert refused.state == "waiting"
    assert "give it actions=write" in refused.note
    actions.repository.permissions.add("actions")
    actions.poll()
    assert len(actions.runs) == 1


def test_a_queue_that_is_too_long_ends_the_attempt_and_the_run(actions):
    actions.configure("queue_minutes = 30")
    actions.dispatch()
    actions.poll()
    actions.let_pass(timedelta(minutes=29))
    assert actions.poll().state == "waiting"
    actions.let_pass(timedelta(minutes=2))
    lost = actions.poll()
    assert (lost.state, lost.note) == ("lost", "no linux.2xlarge machine came free in 30 minutes")
    assert actions.runs[0].conclusion == "cancelled"
    # No machine has ever answered to the label, so its work goes elsewhere for a while.
    actions.poll()
    assert [runner.away for runner in actions.site.rows(RunnerRow)] == [True]
    actions.let_pass(timedelta(hours=7))
    actions.poll()
    assert [runner.away for runner in actions.site.rows(RunnerRow)] == [False]


def test_urgent_jobs_go_first_and_a_pause_cancels_the_run_and_starts_none(either_database, actions):
    actions.configure("runs = 1")
    actions.dispatch(Observe("later", ()))
    actions.dispatch(Observe("urgent", ()), priority=5)
    actions.poll()
    (run,) = actions.runs
    assert actions.packed(run).orders.spec.parameters["label"] == "urgent"
    assert "actions.runs" in actions.site.rows(DispatchRow)[0].note
    run.start()
    with actions.site.service.database.begin() as session:
        withdraw_jobs(session, 1, "paused")
    actions.site.github.faults.fail("POST", "/cancel$", 409)
    actions.poll()
    assert run.conclusion is None
    assert actions.poll().state == "withdrawn"
    assert (actions.runs, run.conclusion) == ([run], "cancelled")
    assert all(row.ended_at for row in actions.site.rows(WorkflowRunRow))


def test_a_run_that_ends_without_an_answer_is_no_result_but_its_trials_are_kept(actions):
    cut = actions.results(trials=3, outcome=None)
    cut["trials.jsonl"] = cut["trials.jsonl"][:-20]
    damaged = actions.results(trials=2)
    damaged["trials.jsonl"] = "[]\n" + damaged["trials.jsonl"]
    sick = actions.results(0, outcome=JobOutcome("withdrawn", reason="cuda:0 is sick"))
    for conclusion, files, said, stored in [
        ("cancelled", None, "was cancelled, and its artifact is missing", 0),
        ("success", damaged, "ended, and its artifact has a damaged trials.jsonl", 0),
        ("success", sick, "ended, and it handed the job back: cuda:0 is sick", 0),
        (
            "cancelled",
            actions.results(outcome=None),
            "was cancelled, and its job was not finished",
            1,
        ),
        ("failure", cut, "failed, and its artifact has a damaged trials.jsonl", 2),
        ("expired", actions.results(trials=3), "ended, and its artifact has expired", 2),
    ]:
        actions.dispatch()
        actions.poll()
        run = actions.runs[-1]
        run.finish(conclusion.replace("expired", "success"), files)
        if conclusion == "expired":
            run.artifacts[0].expired = True
        lost = actions.poll()
        assert (lost.state, lost.note) == ("lost", f"{run.url} {said}")
        assert len(actions.site.rows(RunRow)) == stored
    assert actions.site.rows(JobRow)[0].answer is None
    assert actions.packed(actions.runs[-1]).orders.spec.done == (actions.trial(0), actions.trial(1))


def test_a_download_that_fails_is_tried_again_and_holds_up_no_other_run(actions):
    actions.dispatch(Observe("one", ()))
    actions.dispatch(Observe("two", ()))
    actions.poll()
    for run in actions.runs:
        run.finish(files=actions.results())
    actions.site.github.faults.fail(
        "GET", f"/artifacts/{actions.runs[0].artifacts[0].id}/", times=4
    )
    with pytest.raises(TriageError):
        actions.poll()
    assert [row.state for row in actions.site.rows(DispatchRow)] == ["waiting", "answered"]
    actions.poll()
    assert [row.state for row in actions.site.rows(DispatchRow)] == ["answered", "answered"]


def test_a_large_job_is_compressed_then_stored_as_a_blob_then_sent_without_others_trials(actions):
    def sent(*patches):
        actions.dispatch(
            Observe("large", tuple(replace(actions.plain, patches=(p,)) for p in patches))
        )
        before = len(actions.runs)
        dispatch = actions.poll()
        return actions.runs[-1] if len(actions.runs) > before else dispatch

    first = sent(*[noise(50_000)] * 20)
    assert not first.inputs["job"].startswith("blob:")
    results = actions.results()
    long_tail = f'"output_tail": "{noise(200_000)}", "key"'
    results["trials.jsonl"] = results["trials.jsonl"].replace('"key"', long_tail)
    first.finish(files=results)
    actions.poll()

    second = sent("small")
    assert second.inputs["job"].startswith("blob:")
    assert [len(trial.output_tail) for trial in actions.packed(second).orders.spec.done] == [
        200_000
    ]
    assert list(actions.repository.branches) == ["main"]

    actions.repository.permissions.remove("contents")
    assert actions.packed(sent("another")).orders.spec.done == ()
    refused = sent(noise(200_000))
    assert refused.state == "lost"
    assert "Contents: write" in refused.note


def test_a_label_that_is_taken_out_loses_its_runs_and_without_the_section_nothing_is_written(
    actions,
):
    actions.dispatch()
    actions.poll()
    actions.site.configure(publish=False)
    writes = actions.site.github.writes
    assert actions.poll().state == "withdrawn"
    assert (actions.site.rows(RunnerRow), actions.site.github.writes) == ([], writes)
    actions.configure(labels=["linux.g5.*"])
    actions.poll()
    assert actions.runs[0].conclusion == "cancelled"
