"""`triage explain`: the failures in a CI log."""

import json
from pathlib import Path
from typing import Annotated

import typer


def explain(
    log: Annotated[
        str, typer.Argument(help="A log or JUnit XML (plain, gzip, zip), or a job URL.")
    ],
    test: Annotated[str | None, typer.Option(metavar="NAME", help="Only this test.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show each failure in a CI log, with its source line."""
    from triage.logs.reader import read_log
    from triage.reports.failures import Explained, explanation_json, explanation_text

    report = read_log(Path(log))
    failures = report.failures_of(test) if test else report.failures
    entries = [Explained(failure, None, f"{log}:{failure.log_line}") for failure in failures]
    if as_json:
        print(json.dumps(explanation_json(report.environment, entries, report.left_out), indent=2))
    else:
        print(explanation_text(report.environment, entries, report.left_out, test))
