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


def test_a_job_waits_visibly_runs_and_is_answered(lab):
    lab.order()
    lab.look()
    (run,) = lab.runs
    assert run.label == "linux.2xlarge"
    queued = lab.look()
    assert queued.state == "waiting"
    assert queued.note == f"queued on GitHub for a linux.2xlarge machine: {run.url}"
    assert queued.token not in repr(lab.packed(run))
    run.start()
    running = lab.look()
    assert (running.state, running.runner) == ("running", "actions/linux.2xlarge")
    run.finish(files=lab.results(trials=2))
    assert lab.look().state == "answered"
    assert [row.verdict for row in lab.site.rows(RunRow)] == ["passed", "passed"]
    assert lab.site.rows(JobRow)[0].answer["verdicts"] == ["passed", "passed"]
    asked = len(lab.site.github.requests)
    lab.look()
    assert len(lab.site.github.requests) == asked


@pytest.mark.parametrize("reply", [502, 204])
def test_a_run_is_found_by_its_title_and_never_started_twice(lab, reply):
    lab.order()
    if reply == 204:
        lab.workflow.terse = True
        lab.look()
    else:
        lab.site.github.faults.fail_after_succeeding("POST", "/dispatches$")
        with pytest.raises(TriageError, match="502"):
            lab.look()
    (run,) = lab.runs
    other = lab.workflow.dispatch("main", run.inputs | {"name": "another-service"})
    other.finish(files=lab.results(trials=3))
    run.hidden = True
    assert lab.look().state == "waiting"
    run.hidden = False
    run.finish(files=lab.results())
    assert lab.look().state == "answered"
    assert (lab.runs, len(lab.site.rows(RunRow))) == ([run, other], 1)


def test_a_run_that_shows_too_late_is_cancelled(lab):
    lab.order()
    lab.workflow.terse = True
    lab.look()
    (run,) = lab.runs
    run.hidden = True
    lab.let_pass(timedelta(minutes=6))
    lost = lab.look()
    assert (lost.state, lost.note) == ("lost", "GitHub started no run")
    run.hidden = False
    lab.look()
    assert (lab.runs, run.conclusion) == ([run], "cancelled")


def test_a_refused_dispatch_waits_with_its_reason_and_is_sent_once_that_is_mended(lab):
    lab.order()
    lab.repository.permissions.remove("actions")
    with pytest.raises(TriageError, match="actions=write"):
        lab.look()
    (refused,) = lab.site.rows(DispatchRow)
    assert refused.state == "waiting"
    assert "give it actions=write" in refused.note
    lab.repository.permissions.add("actions")
    lab.look()
    assert len(lab.runs) == 1


def test_a_queue_that_is_too_long_ends_the_attempt_and_the_run(lab):
    lab.configure("queue_minutes = 30")
    lab.order()
    lab.look()
    lab.let_pass(timedelta(minutes=29))
    assert lab.look().state == "waiting"
    lab.let_pass(timedelta(minutes=2))
    lost = lab.look()
    assert (lost.state, lost.note) == ("lost", "no linux.2xlarge machine came free in 30 minutes")
    assert lab.runs[0].conclusion == "cancelled"
    # No machine has ever answered to the label, so its work goes elsewhere for a while.
    lab.look()
    assert [runner.away for runner in lab.site.rows(RunnerRow)] == [True]
    lab.let_pass(timedelta(hours=7))
    lab.look()
    assert [runner.away for runner in lab.site.rows(RunnerRow)] == [False]


def test_urgent_jobs_go_first_and_a_pause_cancels_the_run_and_starts_none(either_database, lab):
    lab.configure("runs = 1")
    lab.order(Observe("later", ()))
    lab.order(Observe("urgent", ()), priority=5)
    lab.look()
    (run,) = lab.runs
    assert lab.packed(run).orders.spec.parameters["label"] == "urgent"
    assert "actions.runs" in lab.site.rows(DispatchRow)[0].note
    run.start()
    with lab.site.service.database.begin() as session:
        withdraw_jobs(session, 1, "paused")
    lab.site.github.faults.fail("POST", "/cancel$", 409)
    lab.look()
    assert run.conclusion is None
    assert lab.look().state == "withdrawn"
    assert (lab.runs, run.conclusion) == ([run], "cancelled")
    assert all(row.ended_at for row in lab.site.rows(WorkflowRunRow))


def test_a_run_that_ends_without_an_answer_is_no_result_but_its_trials_are_kept(lab):
    cut = lab.results(trials=3, outcome=None)
    cut["trials.jsonl"] = cut["trials.jsonl"][:-20]
    damaged = lab.results(trials=2)
    damaged["trials.jsonl"] = "[]\n" + damaged["trials.jsonl"]
    sick = lab.results(0, outcome=JobOutcome("withdrawn", reason="cuda:0 is sick"))
    for conclusion, files, said, stored in [
        ("cancelled", None, "was cancelled, and its artifact is missing", 0),
        ("success", damaged, "ended, and its artifact has a damaged trials.jsonl", 0),
        ("success", sick, "ended, and it handed the job back: cuda:0 is sick", 0),
        ("cancelled", lab.results(outcome=None), "was cancelled, and its job was not finished", 1),
        ("failure", cut, "failed, and its artifact has a damaged trials.jsonl", 2),
        ("expired", lab.results(trials=3), "ended, and its artifact has expired", 2),
    ]:
        lab.order()
        lab.look()
        run = lab.runs[-1]
        run.finish(conclusion.replace("expired", "success"), files)
        if conclusion == "expired":
            run.artifacts[0].expired = True
        lost = lab.look()
        assert (lost.state, lost.note) == ("lost", f"{run.url} {said}")
        assert len(lab.site.rows(RunRow)) == stored
    assert lab.site.rows(JobRow)[0].answer is None
    assert lab.packed(lab.runs[-1]).orders.spec.done == (lab.trial(0), lab.trial(1))


def test_a_download_that_fails_is_tried_again_and_holds_up_no_other_run(lab):
    lab.order(Observe("one", ()))
    lab.order(Observe("two", ()))
    lab.look()
    for run in lab.runs:
        run.finish(files=lab.results())
    lab.site.github.faults.fail("GET", f"/artifacts/{lab.runs[0].artifacts[0].id}/", times=4)
    with pytest.raises(TriageError):
        lab.look()
    assert [row.state for row in lab.site.rows(DispatchRow)] == ["waiting", "answered"]
    lab.look()
    assert [row.state for row in lab.site.rows(DispatchRow)] == ["answered", "answered"]


def test_a_large_job_is_compressed_then_stored_as_a_blob_then_sent_without_others_trials(lab):
    def sent(*patches):
        lab.order(Observe("large", tuple(replace(lab.plain, patches=(p,)) for p in patches)))
        before = len(lab.runs)
        dispatch = lab.look()
        return lab.runs[-1] if len(lab.runs) > before else dispatch

    first = sent(*[noise(50_000)] * 20)
    assert not first.inputs["job"].startswith("blob:")
    results = lab.results()
    long_tail = f'"output_tail": "{noise(200_000)}", "key"'
    results["trials.jsonl"] = results["trials.jsonl"].replace('"key"', long_tail)
    first.finish(files=results)
    lab.look()

    second = sent("small")
    assert second.inputs["job"].startswith("blob:")
    assert [len(trial.output_tail) for trial in lab.packed(second).orders.spec.done] == [200_000]
    assert list(lab.repository.branches) == ["main"]

    lab.repository.permissions.remove("contents")
    assert lab.packed(sent("another")).orders.spec.done == ()
    refused = sent(noise(200_000))
    assert refused.state == "lost"
    assert "Contents: write" in refused.note


def test_a_label_that_is_taken_out_loses_its_runs_and_without_the_section_nothing_is_written(lab):
    lab.order()
    lab.look()
    lab.site.configure(publish=False)
    writes = lab.site.github.writes
    assert lab.look().state == "withdrawn"
    assert (lab.site.rows(RunnerRow), lab.site.github.writes) == ([], writes)
    lab.configure(labels=["linux.g5.*"])
    lab.look()
    assert lab.runs[0].conclusion == "cancelled"
