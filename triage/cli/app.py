"""The `triage` command. Commands import what they need when they run, so that start-up is quick."""

import sys

import typer

from triage.cli.explain import explain
from triage.cli.issue import issue
from triage.errors import TriageError

INTERRUPTED = 130


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Get disabled CI tests running again.",
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(lambda: None)
    app.command()(issue)
    app.command()(explain)
    return app


def main() -> None:
    try:
        build_app()()
    except TriageError as error:
        print("triage:", " ".join(str(error).split()), file=sys.stderr)
        sys.exit(error.exit_status)
