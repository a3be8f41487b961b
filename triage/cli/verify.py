"""`triage verify`: put anyone's patch through the gate."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from triage.base.errors import InputError
from triage.cli.options import Again, AsJson, Logs, Pythons, Repo, SourceRepo, TestName

REFUSED = 1


def verify(
    patch: Annotated[str, typer.Argument(help="A diff file, or a pull request's URL.")],
    issue: Annotated[
        str | None,
        typer.Option(metavar="ISSUE", help="The issue, or the node id of the test, that it fixes."),
    ] = None,
    repo: Repo = None,
    logs: Logs = None,
    pythons: Pythons = None,
    test: TestName = None,
    source_repo: SourceRepo = None,
    again: Again = False,
    as_json: AsJson = False,
) -> None:
    """Judge a patch: does it fix the failure without hiding it? Exits 1 if it is refused."""
    from triage.base.settings import Settings
    from triage.cli.foreground import ForegroundSetup, local_job_config, why_unsandboxed
    from triage.cli.output import print_reviews
    from triage.cli.progress import show_progress
    from triage.github.pull_diffs import fetch_pull_request, is_pull_request_url
    from triage.investigation import intake
    from triage.store.queries.investigations import load_investigation

    if issue is None and (logs or test):
        raise InputError(
            "--log and --test say how a test failed; give its issue or its node id with --issue"
        )
    settings = Settings()
    configuration = settings.configuration()
    with show_progress() as progress:
        read = intake.read_issue(issue, settings, test) if issue else None
        pull = fetch_pull_request(patch, settings) if is_pull_request_url(patch) else None
        owner = (read and read.repository) or (pull and pull.repository) or None
        name, section = intake.source_of(owner, source_repo, configuration)
        job_config = local_job_config(configuration, section, pythons, repo)
        if exposed := why_unsandboxed(job_config):
            if pull and not job_config.sandbox.allow_unsandboxed:
                remedy = "or set allow_unsandboxed = true under [sandbox]"
                raise InputError(f"a pull request runs only in the sandbox: {exposed}, {remedy}")
            progress.say(f"Warning: the patch runs without a sandbox, as {exposed}")
        source = intake.open_source(repo or (None if name else Path()), name, settings)
        setup = ForegroundSetup(settings, source, job_config, progress)
        submission = intake.submission_of(pull or Path(patch), source)
        requests = [setup.request()]
        if read and issue:
            tests, online = intake.chosen_tests(read, test), intake.is_remote(issue)
            requests = [setup.request_for(read, each, logs or (), online) for each in tests]
            if test and requests[0].evidence.failure is None:
                intake.check_test_is_known(source, tests[0])
        with setup.driver() as driver:
            numbers = driver.drive([replace(r, submission=submission) for r in requests], again)
            with driver.database.begin() as session:
                investigations = [load_investigation(session, number) for number in numbers]
    if not print_reviews(investigations, as_json):
        raise typer.Exit(REFUSED)
