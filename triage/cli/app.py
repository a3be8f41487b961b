"""The `triage` command. Commands import what they need when they run, so that start-up is quick."""

import os
import signal
import sys
from typing import NoReturn

import typer

from triage.cli.demo import demo
from triage.cli.explain import QuickCommand, explain
from triage.cli.investigate import investigate
from triage.cli.issue import issue
from triage.cli.records import list_investigations, output, show
from triage.cli.verify import verify
from triage.errors import InputError, TriageError

INTERRUPTED = 130


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Get disabled CI tests running again.",
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.command(cls=QuickCommand)(explain)
    for command in (investigate, verify, issue):
        app.command()(command)
    app.command("list")(list_investigations)
    for reader in (show, output, demo):
        app.command()(reader)
    return app


def _stop(message: str, status: int) -> NoReturn:
    print("triage:", " ".join(message.split()), file=sys.stderr)
    sys.exit(status)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        status = build_app()(sys.argv[1:] or ["--help"], "triage", standalone_mode=False)
    except TriageError as error:
        _stop(str(error), error.exit_status)
    except typer.TyperException as error:
        _stop(f"{error.format_message()} See triage --help.", InputError.exit_status)
    except BrokenPipeError:
        # Or Python would complain again as it flushes on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(0)
    except OSError as error:
        _stop(f"{error}; check the path, its permissions and the disk", InputError.exit_status)
    if status == INTERRUPTED:
        _stop("interrupted; finished runs are stored, and the same command resumes", INTERRUPTED)
    sys.exit(status)
