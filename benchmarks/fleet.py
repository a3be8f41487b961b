"""A coordinator and three runners on PostgreSQL finish N investigations while being killed.

    python -m benchmarks.fleet 200

All processes are real, as are git and the test runs; GitHub is the tests' stand-in. It exits with
1 if anything was lost or doubled. Linux only, since CPU time is read from /proc.
"""

import argparse
import json
import os
import random
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import psycopg

from tests.commands import TRIAGE, script_log
from tests.postgresql import PostgreSQL
from tests.projects import Project
from tests.samples import LEAKY
from tests.standin_github.server import StandInGitHub
from tests.standin_vendors import python_without_torch
from triage.base.settings import Settings
from triage.cli.service_setup import open_service
from triage.investigation.intake import read_issue
from triage.service.runtime.requests import request_investigation

REPOSITORY = "acme/widgets"
# The project is the same whatever N is, so that only the service's own growth shows.
# A runner keeps two files preloaded, so with no more of them most runs are cheap forks.
MOST, FILES = 2000, 2
# Of every hundred investigations. They take about 22, 2, 1 and no jobs.
MIX = {"fix-proposed": 1, "blocked": 9, "test-gone": 80, "needs-hardware": 10}
STALL_SECONDS = 300
SERVICE = f"""
[service]
local_runner = false
[fleet]
runner_role = "runner"
silence_seconds = 15
[repositories."{REPOSITORY}"]
sweep.schedule = ""
"""


def outcome_of(number: int) -> str:
    outcomes = [outcome for outcome, share in MIX.items() for _ in range(share)]
    return outcomes[number * 37 % 100]


def project_in(folder: Path) -> Project:
    files = {"planner.py": LEAKY["planner.py"]}
    for file in range(FILES):
        skipped = (n for n in range(file, MOST, FILES) if outcome_of(n) == "blocked")
        files[f"test/test_part{file}.py"] = "\n".join(
            [
                f"import unittest\nclass TestPart{file}(unittest.TestCase):",
                "    def test_here(self): pass",
                *(f"    @unittest.skip('slow')\n    def test_{n}(self): pass" for n in skipped),
            ]
        )
    for n in (n for n in range(MOST) if outcome_of(n) == "fix-proposed"):
        leaky = LEAKY["test/test_planner.py"].replace("TestPlanner", f"TestLeak{n}")
        files[f"test/test_leak{n}.py"] = leaky
    project = Project(folder)
    project.commit(files)
    return project


def ask_for_all(github: StandInGitHub, project: Project, total: int) -> None:
    upstream = github.add_repository(REPOSITORY, project)
    with open_service(Settings()) as service:
        for n in range(total):
            name, body = f"test_{n} (__main__.TestPart{n % FILES})", "Platforms: linux"
            if outcome_of(n) == "needs-hardware":
                body = "Platforms: rocm"
            elif outcome_of(n) == "fix-proposed":
                job = upstream.add_job(script_log(project, f"test/test_leak{n}.py"))
                name, body = f"test_default (__main__.TestLeak{n})", f"[Logs]({job.url})"
            issue = read_issue(upstream.open_issue(f"DISABLED {name}", body).url, service.settings)
            with service.database.begin() as session:
                request_investigation(
                    service, session, issue, issue.tests[0], "asked for", "benchmark"
                )


def cpu_seconds(pid: int) -> float:
    """Its own, and that of the children it has waited for."""
    with suppress(OSError):
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
    return 0


class Process:
    """Started again whenever it has ended, as systemd would."""

    def __init__(self, log: Path, command: list[str], variables: dict[str, str], ready: str):
        self.log, self._command, self._variables, self._ready = log, command, variables, ready
        self.for_good, self.spent = False, 0.0
        self._start()

    def _start(self) -> None:
        with self.log.open("a") as output:
            self._process = subprocess.Popen(self._command, env=self._variables, stderr=output)
        self._from, self._start_up, self._used = self.log.stat().st_size, None, 0.0

    @property
    def is_up(self) -> bool:
        return self._start_up is not None

    def tend(self) -> None:
        self._used = max(cpu_seconds(self._process.pid), self._used)
        if not self.is_up and self._ready.encode() in self.log.read_bytes()[self._from :]:
            self._start_up = self._used
        if self._process.poll() is not None:
            self.spent += self._used - (self._start_up or self._used)
            self._start_up, self._used = None, 0.0
            if not self.for_good:
                self._start()

    def kill(self, for_good: bool = False) -> None:
        self.tend()
        self.for_good |= for_good
        self._process.kill()
        self._process.wait()
        self.tend()


def query(url: str, statement: str) -> list[tuple]:
    with psycopg.connect(url) as connection:
        return connection.execute(statement).fetchall()


@dataclass(frozen=True)
class Blow:
    # How many investigations are finished when it falls.
    moment: int
    # None for the database.
    target: Process | None
    for_good: bool = False

    def __str__(self) -> str:
        if self.target is None:
            return "crash the database"
        return f"kill -9 {self.target.log.stem}" + " for good" * self.for_good


def blows(seed: int, total: int, processes: list[Process]) -> list[Blow]:
    chance = random.Random(seed)
    targets = [*processes * (1 + total // 200), None]
    chance.shuffle(targets)
    doomed = chance.choice(processes[1:])
    targets.append(doomed)
    moments = sorted(chance.randrange(1, total * 2 // 3) for _ in targets)
    *first, last = map(Blow, moments, targets)
    return [*first, replace(last, for_good=True)]


def see_it_through(
    server: PostgreSQL, url: str, total: int, processes: list[Process], planned: list[Blow]
) -> None:
    over = "SELECT count(*) FROM investigations WHERE stage IN ('finished', 'proved')"
    done, steps, moved = 0, 0, time.monotonic()
    while done < total and time.monotonic() - moved < STALL_SECONDS:
        time.sleep(0.5)
        for process in processes:
            process.tend()
        done, last = query(url, f"SELECT ({over}), coalesce(max(id), 0) FROM transitions")[0]
        if last != steps:
            steps, moved = last, time.monotonic()
        if not (planned and planned[0].moment <= done < total):
            continue
        # A process that is still starting holds no work, and killing it would prove nothing.
        if (target := planned[0].target) and not target.is_up:
            continue
        print(f"{done:5} finished: {(blow := planned.pop(0))}", file=sys.stderr)
        if target:
            target.kill(blow.for_good)
        else:
            server.stop()
            time.sleep(5)
            server.start()


def faults_in(url: str, total: int) -> Iterator[str]:
    found = dict(query(url, "SELECT id, outcome FROM investigations"))
    for n in range(total):
        if found.get(n + 1) != outcome_of(n):
            yield f"investigation {n + 1} ended as {found.get(n + 1)}, not as {outcome_of(n)}"
    answered = "SELECT count(*) FROM dispatches WHERE job_id = jobs.id AND state = 'answered'"
    checks = {
        "investigations too many": f"investigations WHERE id > {total}",
        "investigations were begun again": "investigations WHERE round > 1",
        "jobs lack exactly one answer": f"jobs WHERE answer IS NULL OR ({answered}) <> 1",
        "runs were stored twice": "runs JOIN jobs ON jobs.id = job_id "
        "GROUP BY investigation_id, runs.key HAVING count(*) > 1",
        "steps were taken twice": "transitions WHERE event IN ('started', 'located', 'concluded', "
        "'patch-proved') GROUP BY investigation_id, event HAVING count(*) > 1",
        "jobs are still out": "dispatches WHERE state IN ('waiting', 'running')",
    }
    for words, rows in checks.items():
        if count := len(query(url, f"SELECT 1 FROM {rows}")):
            yield f"{count} {words}"


def figures(url: str, total: int, seconds: float, coordinator: Process) -> dict[str, object]:
    jobs, runs = (query(url, f"SELECT count(*) FROM {table}")[0][0] for table in ("jobs", "runs"))
    columns = "runner, started_at, ended_at, state"
    attempts = query(url, f"SELECT {columns} FROM dispatches ORDER BY runner, started_at")
    gaps = [
        (after[1] - before[2]).total_seconds()
        for before, after in pairwise(attempts)
        if before[0] == after[0] and before[3] == after[3] == "answered"
    ]
    return {
        "investigations": total,
        "jobs": jobs,
        "runs": runs,
        "attempts": dict(Counter(attempt[3] for attempt in attempts)),
        "seconds": round(seconds),
        "service_cpu_ms_per_job": round(1000 * coordinator.spent / max(jobs, 1)),
        "service_cpu_ms_per_investigation": round(1000 * coordinator.spent / total),
        "median_ms_between_a_runners_jobs": round(1000 * statistics.median(gaps or [0])),
    }


def start_fleet(folder: Path, jobs: str, cleanups: ExitStack) -> list[Process]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    python = python_without_torch(folder / "python")
    serve = [*TRIAGE, "serve", "--port", port]
    processes = [Process(folder / "coordinator.log", serve, dict(os.environ), "serving on")]
    shared = {name: os.environ[name] for name in ("PATH", "TRIAGE_RUNNER_TOKEN", "no_proxy")}
    shared["TRIAGE_JOBS_DATABASE_URL"] = jobs.replace("triage@", "runner@")
    for name in ("runner-1", "runner-2", "runner-3"):
        (folder / name).mkdir()
        (folder / name / "triage.toml").write_text("[limits]\nparallel_runs = 1\n")
        command = [*TRIAGE, "runner", "--service", f"http://127.0.0.1:{port}"]
        command += ["--name", name, "--python", python]
        variables = shared | {"TRIAGE_HOME": str(folder / name)}
        processes.append(Process(folder / f"{name}.log", command, variables, "taking jobs"))
    for process in processes:
        cleanups.callback(process.kill, for_good=True)
    return processes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("total", type=int, choices=range(20, MOST + 1), metavar="N")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a new folder for the homes and logs")
    arguments = parser.parse_args()
    total = arguments.total
    with ExitStack() as cleanups:
        folder = arguments.keep or Path(cleanups.enter_context(tempfile.TemporaryDirectory()))
        server = cleanups.enter_context(closing(PostgreSQL()))
        github = cleanups.enter_context(StandInGitHub(folder / "github", checked=False))
        github.configure(SERVICE, scan_jobs=0)
        server.execute("CREATE ROLE runner LOGIN")
        url, jobs = server.new_database(), server.new_database()
        os.environ.update(github.variables, TRIAGE_HOME=str(folder / "service"))
        os.environ.update(TRIAGE_DATABASE_URL=url, TRIAGE_JOBS_DATABASE_URL=jobs)
        os.environ.update(TRIAGE_RUNNER_TOKEN=os.urandom(16).hex())
        ask_for_all(github, project_in(folder / "project"), total)
        started = time.monotonic()
        coordinator, *_ = processes = start_fleet(folder, jobs, cleanups)
        planned = blows(arguments.seed, total, processes)
        see_it_through(server, url, total, processes, planned)
        coordinator.kill(for_good=True)
        print(json.dumps(figures(url, total, time.monotonic() - started, coordinator), indent=2))
        faults = list(faults_in(url, total))
    faults += (f"it was over before it could {blow}; give a larger N" for blow in planned)
    print("\n".join(faults[-20:]) or "Nothing was lost or doubled.", file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
