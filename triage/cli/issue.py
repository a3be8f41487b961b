"""`triage issue`: the tests that an issue disables, and the evidence that it holds."""

import json
from typing import Annotated

import typer

from triage.cli.options import TestName


def issue(
    reference: Annotated[
        str,
        typer.Argument(metavar="ISSUE", help="A URL, OWNER/REPO#N, a JSON or text file, or -."),
    ],
    test: TestName = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show the tests that an issue disables, and where upstream would misread it."""
    from triage.evidence.sightings import about_test
    from triage.issues.load import load_issues
    from triage.reports.issues import issue_json, issues_text
    from triage.settings import Settings

    issues = load_issues(reference, Settings())
    if test is not None:
        issues = [about_test(each, test) for each in issues]
    print(json.dumps(list(map(issue_json, issues)), indent=2) if as_json else issues_text(issues))
