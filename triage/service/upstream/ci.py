"""Read the CI of one of our pull requests, and store a verdict for each finished job."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from itertools import product

from triage.analysis.facts.results import Facts
from triage.base.clock import now
from triage.base.codec import digest
from triage.base.diffs import parse_diff, unquote_path
from triage.github import checks
from triage.github.actions import WorkflowJob, jobs_of
from triage.github.client import GitHub
from triage.github.conversation import comments_on_issue
from triage.github.errors import GoneError, UnavailableError
from triage.github.history import compare
from triage.github.pull_requests import PullState
from triage.ingest.evidence.fetcher import LogFetcher
from triage.ingest.logs.environment.job_names import parse_job_name
from triage.service.runtime.context import ReconcileContext
from triage.service.upstream.ci_logs import CiLogs
from triage.service.upstream.ci_verdicts import (
    BaseResult,
    FailedJob,
    JobVerdict,
    classify,
    dr_ci_verdicts,
)
from triage.service.upstream.project_rules import is_on, labels_for, platforms_of
from triage.store.database import read_session
from triage.store.queries.coverage import meant_to_fix
from triage.store.queries.review import patch_on
from triage.store.tables.landings import CiJobRow, CiRow, ci_jobs_at
from triage.store.tables.threads import ThreadRole, ThreadRow, thread_of

# The logs read in one pass. PyTorch runs hundreds of jobs, and the rest wait for the next.
MOST_LOGS = 25
# A log can be missing for a while after its job has finished.
LOG_DELAY = timedelta(minutes=15)
_PASSED = JobVerdict("passed", "")
_NO_LOG = JobVerdict("unknown", "It is not an Actions job, so it has no log that triage can read.")
_OUTSIDE_VERDICTS: dict[str | None, JobVerdict] = {
    "success": _PASSED,
    **dict.fromkeys(("failure", "timed_out", "action_required"), _NO_LOG),
}


def read_ci(ctx: ReconcileContext, thread: ThreadRow, pull: PullState) -> None:
    """Store the state of a pull request's CI at its head: verdicts, pending jobs and labels."""
    service = ctx.service
    with read_session(service.database) as session:
        known = {row.github_id: row for row in ci_jobs_at(session, thread, pull.head_sha)}
        upstream = thread_of(session, ctx.id, ThreadRole.UPSTREAM)
        patch = patch_on(session, session.get_one(ThreadRow, thread.id))
    # Jobs are found by commit, so a draft in upstream's own repository would list the same ones.
    upstream_head = upstream and upstream.is_open and (upstream.repository, upstream.head)
    if thread.role == ThreadRole.DRAFT and upstream_head == (thread.repository, pull.head_sha):
        return
    logs = CiLogs(LogFetcher(pull.repository, service.settings))
    meant = meant_to_fix(ctx.investigation(), patch)
    files = paths_in(patch.patch) if patch else ()
    reader = _CiReader(service.github(), logs, pull, meant, files, ctx.section.upstream.dr_ci)
    rows, pending = reader.rows(known)
    is_upstream = thread.role == ThreadRole.UPSTREAM
    wanted = labels_for(reader.platforms, pull.repository, ctx.section.upstream) * is_upstream
    with service.database.begin() as session:
        for row in rows:
            row.thread_id = thread.id
            if row.github_id in known:
                row.id = known[row.github_id].id
            session.merge(row)
        for gone in known.keys() - reader.current:
            session.delete(session.get_one(CiJobRow, known[gone].id))
        state = session.get(CiRow, thread.id) or CiRow(thread_id=thread.id, labels={})
        if state.commit != pull.head_sha:
            state.commit, state.since = pull.head_sha, now()
        state.pending = pending
        state.needs_approval = any(run.conclusion == "action_required" for run in reader.runs)
        # One that a person has removed stays "applied", and is not put back.
        present = {label.lower() for label in pull.labels}
        if any(step != "applied" and n.lower() in present for n, step in state.labels.items()):
            state.since = now()
        state.labels = {
            label: "applied" if label.lower() in present else state.labels.get(label, "wanted")
            for label in wanted
        }
        session.add(state)


@dataclass
class _CiReader:
    """Reads the jobs and checks of one commit, and judges those that failed."""

    github: GitHub
    logs: CiLogs
    pull: PullState
    # The tests that its patch is for, and the files that it changes.
    meant: list[Facts]
    files: tuple[str, ...]
    dr_ci_login: str

    def __post_init__(self) -> None:
        repository, head = self.pull.repository, self.pull.head_sha
        self.tests = tuple(filter(None, (facts.test_name for facts in self.meant)))
        self.platforms = sorted({name for one in self.meant for name in platforms_of(one.request)})
        self.runs = checks.runs_on(self.github, repository, head)
        self.latest = checks.jobs_in(self.github, repository, self.runs)
        # The ids of the jobs and checks that still count.
        self.current: set[int] = set()
        self._passes: set[tuple[str, str]] = set()

    def rows(self, known: dict[int, CiJobRow]) -> tuple[list[CiJobRow], int]:
        """Return the rows that are new or have changed, and how many jobs are outstanding."""
        rows, pending = [], sum(not job.finished for job in self.latest)
        pending = pending or sum(not run.finished for run in self.runs)
        jobs = [(job, False) for job in self.latest if _was_judged(job)]
        jobs += [(job, True) for job in self._passed_on_rerun()]
        jobs.sort(key=lambda pair: (pair[0].id not in known, not pair[0].failed))
        for job, passed_later in jobs:
            self.current.add(job.id)
            peers = self._on_base(job) if job.failed else []
            dr_ci = self._dr_ci.get(job.id) if job.failed else None
            states = [(peer.id, peer.conclusion) for peer in peers]
            basis = digest(states, dr_ci, passed_later, self.tests, self.platforms, self.files)
            pending += any(not peer.finished for peer in peers)
            if job.id in known and known[job.id].basis == basis:
                self._note_passes(known[job.id])
                continue
            if len(self.logs.read) >= MOST_LOGS and (job.failed or self._platforms_of(job)):
                pending += 1
                continue
            verdict = self._judge(job, peers, dr_ci, passed_later) if job.failed else _PASSED
            rows.append(self._row(job, verdict, basis))
            first_seen = known[job.id].seen_at if job.id in known else now()
            if job.id in self.logs.missing and now() - first_seen < LOG_DELAY:
                rows[-1].basis = ""
                pending += 1
            self._note_passes(rows[-1])
        outside, running = self._other_checks()
        return rows + outside, pending + running

    def _passed_on_rerun(self) -> list[WorkflowJob]:
        passed = [job for job in self.latest if job.attempt > 1 and job.conclusion == "success"]
        again = {(job.run, job.name) for job in passed}
        # A matrix can give several jobs one name, and then all must have passed.
        again -= {(job.run, job.name) for job in self.latest if job.conclusion != "success"}
        return [
            job
            for run in sorted({run for run, _ in again})
            for job in jobs_of(self.github, self.pull.repository, run)
            if job.failed and (job.run, job.name) in again
        ]

    @cached_property
    def _base_jobs(self) -> list[WorkflowJob]:
        pull = self.pull
        try:
            base = compare(self.github, pull.repository, pull.base_ref, pull.head_sha).merge_base
        except GoneError:
            return []
        return checks.jobs_on(self.github, pull.repository, base)

    @cached_property
    def _dr_ci(self) -> dict[int, str]:
        comments = comments_on_issue(self.github, self.pull.repository, self.pull.number)
        return dr_ci_verdicts(comments, self.dr_ci_login, self.pull.head_sha)

    def _on_base(self, job: WorkflowJob) -> list[WorkflowJob]:
        ran = (peer for peer in self._base_jobs if not peer.finished or _was_judged(peer))
        alike = [peer for peer in ran if _job_identity(peer) == _job_identity(job)]
        return [peer for peer in alike if peer.workflow == job.workflow] or alike

    def _judge(
        self, job: WorkflowJob, peers: list[WorkflowJob], dr_ci: str | None, passed_later: bool
    ) -> JobVerdict:
        base_logs = [self.logs.failures(peer) for peer in peers if peer.failed]
        base: BaseResult = "failed" if base_logs else "passed" if peers else "absent"
        if not all(peer.finished for peer in peers):
            base = "pending"
        elif None in base_logs:
            base = "unreadable"
        theirs = tuple(failure for log in base_logs for failure in log or ())
        failed = FailedJob(job.name, self.logs.failures(job), base, theirs, passed_later, dr_ci)
        return classify(replace(failed, tests=self.tests, files=self.files))

    def _platforms_of(self, job: WorkflowJob) -> list[str]:
        """Return the platforms for which a job's log is worth reading: not once a pass is shown."""
        own = [name for name in self.platforms if is_on(job, name)]
        shown = all((name, test) in self._passes for name in own for test in self.tests)
        return [] if shown and not job.failed else own

    def _note_passes(self, row: CiJobRow) -> None:
        if seen := row.sightings:
            passed = [test for test, outcome in seen["tests"].items() if outcome == "passed"]
            self._passes.update(product(seen["platforms"], passed))

    def _row(self, job: WorkflowJob, verdict: JobVerdict, basis: str) -> CiJobRow:
        row = CiJobRow(github_id=job.id, commit=self.pull.head_sha, name=job.name, basis=basis)
        row.url, row.verdict, row.reason = job.url or self.pull.url, verdict.kind, verdict.reason
        row.signature = row.excerpt = row.sightings = None
        if failure := verdict.failure:
            error = ": ".join(filter(None, (failure.exception, failure.message)))
            row.signature, row.excerpt = failure.signature or job.name, failure.excerpt or error
        if platforms := self._platforms_of(job):
            row.sightings = {"platforms": platforms, "tests": self.logs.outcomes(job, self.tests)}
        return row

    def _other_checks(self) -> tuple[list[CiJobRow], int]:
        found: list[checks.CheckRun] = []
        for read in (checks.other_checks_on, checks.statuses_on):
            # Each takes a permission of its own, and a fine-grained token cannot have the first.
            with suppress(UnavailableError):
                found += read(self.github, self.pull.repository, self.pull.head_sha)
        rows = []
        for check in found:
            if verdict := _OUTSIDE_VERDICTS.get(check.conclusion):
                self.current.add(check.id)
                row = CiJobRow(github_id=check.id, commit=self.pull.head_sha, name=check.name)
                row.url = check.url or self.pull.url
                row.verdict, row.reason = verdict.kind, verdict.reason
                rows.append(row)
        return rows, sum(not check.finished for check in found)


def paths_in(patch: str) -> tuple[str, ...]:
    """Return the files that a patch changes. A failure may name a renamed one by its old path."""
    old = map(unquote_path, re.findall(r"(?m)^rename from (.*)", patch))
    return tuple(sorted({*old, *(file.path for file in parse_diff(patch))}))


def _was_judged(job: WorkflowJob) -> bool:
    return job.failed or job.conclusion == "success"


def _job_identity(job: WorkflowJob) -> object:
    """Identify a job without its shard and runner pool, since both vary between commits."""
    named = parse_job_name(job.name)
    return (named.platform, named.job, named.config, named.extras) if named.shard else job.name
