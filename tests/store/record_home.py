"""Record a TRIAGE_HOME whose service was killed in mid-work, for test_upgrade.py.

Copy this file into a checkout of the release, and run there:

    OUTPUT=FOLDER pytest tests/store/record_home.py

Then put FOLDER's two archives in tests/store/released/RELEASE/. It reads the database with plain
SQL, and imports only test helpers, so that it depends on little that a release may rename.
"""

import hashlib
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import tarfile
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest
import sqlalchemy as sql

from tests.commands import TRIAGE, script_log, triage, triage_json
from tests.postgresql import programs
from tests.samples import LEAKY
from tests.services import UPSTREAM, ServeProcess, Site, until

# One module and one issue for each. The sample's own issue is the first, and is taken to its proof.
MODULES = ("paused", "running", "waiting", "queued")
SETTINGS = {"repository": 'sweep.schedule = "0 0 1 1 *"', "publish": False}
# Runs ahead of `triage`. It notes the text behind each digest, for the test to key rows anew.
NOTING_DIGESTS = """
import hashlib, os
real, notes = hashlib.sha256, os.open({!r}, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
def sha256(data=b"", **options):
    if data[:1] == b"[":
        os.write(notes, data + b"\\n")
    return real(data, **options)
hashlib.sha256 = sha256
"""
CAUGHT_IN_MID_WORK = """
    SELECT 1 FROM dispatches running, dispatches waiting, runs
    WHERE running.state = 'running' AND running.investigation_id = 4
        AND runs.job_id = running.job_id AND runs.verdict = 'failed'
        AND waiting.state = 'waiting' AND waiting.investigation_id = 5
"""


def commit_project(project, shelf):
    def renamed(text, name):
        for old, new in (("planner", name), ("Planner", name.title()), ("BLOCK", name.upper())):
            text = text.replace(old, new)
        return text

    copies = {renamed(k, name): renamed(v, name) for name in MODULES for k, v in LEAKY.items()}
    project.commit(LEAKY | copies)
    (shelf / "ci.log").write_text(script_log(project))
    for name in MODULES:
        (shelf / f"{name}.log").write_text(script_log(project, f"test/test_{name}.py"))
    shutil.copytree(project.path, shelf / "project", ignore=shutil.ignore_patterns("hooks"))


def open_issue(site, shelf, name):
    """Open the issue for one of MODULES. Any other name is that of a test that does not exist."""
    body = "Platforms: linux"
    if name in MODULES:
        job = site.upstream.add_job((shelf / f"{name}.log").read_text(), labels=["linux.2xlarge"])
        body += f"\n\nSee [workflow logs]({job.url})"
    test = "test_default" if name in MODULES else f"test_{name}"
    return site.upstream.open_issue(f"DISABLED {test} (__main__.Test{name.title()})", body)


def query(site, statement):
    """Read rows without the writers' lock, which a frozen service may hold."""
    engine = site.service.database.kw["bind"].execution_options(reading=True)
    with engine.connect() as connection:
        return connection.execute(sql.text(statement)).all()


def circumstances(site, home):
    """Return what will be different wherever and whenever the test runs."""
    ((machine,),) = query(site, "SELECT CAST(machine AS TEXT) FROM runners")
    (python,) = json.loads(machine)["interpreters"][UPSTREAM]
    today = str(datetime.now(UTC).date())
    return {"python": python, "home": str(home), "github": site.github.url, "day": today}


def digest_of(text):
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def work_until_killed(site, shelf, served):
    def stage_of(number):
        return query(site, f"SELECT stage FROM investigations WHERE id = {number}")[0].stage

    def freezes_in_mid_work():
        served.process.send_signal(signal.SIGSTOP)
        if not (caught := query(site, CAUGHT_IN_MID_WORK)):
            served.process.send_signal(signal.SIGCONT)
        return caught

    site.ask(open_issue(site, shelf, "gone"))
    until(lambda: (stage_of(1), stage_of(2)) == ("proved", "finished"))
    site.ask(open_issue(site, shelf, "paused"))
    until(lambda: stage_of(3) == "diagnosing")
    triage("agent", 3, "pause")
    site.ask(open_issue(site, shelf, "running"))
    site.ask(open_issue(site, shelf, "waiting"))
    until(freezes_in_mid_work)


def dumps_of(home):
    """Return the SQL text of each database, DBOS's included, by file name."""
    if url := os.getenv("TRIAGE_DATABASE_URL"):
        command = [programs() / "pg_dump", "--inserts", "--no-owner", url]
        lines = subprocess.check_output(command, text=True).splitlines(keepends=True)
        # Those are for psql, or differ from one version of the server to the next.
        kept = (line for line in lines if not line.startswith(("\\", "SET ")))
        return {"postgresql.sql": "".join(kept)}
    dumps = {}
    for name in ("triage", "queues"):
        with closing(sqlite3.connect(home / f"{name}.db")) as connection:
            dumps[f"{name}.sql"] = "\n".join(connection.iterdump())
    return dumps


def digested_texts(notes, dumps):
    """Return the text behind each stored digest, each after those that it depends on."""
    kept, stored = [], "".join(dumps.values())
    for text in reversed(dict.fromkeys(notes.read_text().splitlines())):
        if digest_of(text) in stored:
            kept.append(text)
            stored += text
    return kept[::-1]


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_record(kind, request, github, project, home, tmp_path, monkeypatch):
    if kind == "postgresql":
        request.getfixturevalue("on_postgresql")
    (folder := tmp_path / "recording").mkdir()
    notes = tmp_path / "digests"
    command = [*TRIAGE[:-1], NOTING_DIGESTS.format(str(notes)) + TRIAGE[-1]]
    monkeypatch.setattr("tests.services.TRIAGE", command)
    commit_project(project, folder)
    with closing(Site(github, project, folder)) as site:
        site.configure(**SETTINGS)
        site.ask()
        served = ServeProcess(tmp_path / "serve.log")
        try:
            work_until_killed(site, folder, served)
        finally:
            served.kill()
        site.ask(open_issue(site, folder, "queued"))
        about = circumstances(site, home)
    about["shown"] = [triage_json("show", each["id"]) for each in triage_json("list")]
    dumps = dumps_of(home)
    about["digested"] = digested_texts(notes, dumps)
    for name, text in (dumps | {"about.json": json.dumps(about)}).items():
        (folder / name).write_text(text)
    with tarfile.open(Path(os.environ["OUTPUT"], f"{kind}.tar.xz"), "w:xz") as archive:
        archive.add(folder, ".")
        for name in ("clones", "evidence"):
            archive.add(home / name, f"home/{name}")
