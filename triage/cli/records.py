"""`triage list`, `show` and `output`: read back what is stored."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from triage.cli.options import AsJson

if TYPE_CHECKING:
    from sqlalchemy.orm import Session


@contextmanager
def stored() -> Iterator["Session"]:
    from triage.settings import Settings
    from triage.store.database import reading
    from triage.store.setup import open_database

    settings = Settings()
    with open_database(settings.home, settings.database_url) as database, reading(database) as read:
        yield read


def list_investigations(as_json: AsJson = False) -> None:
    """List the stored investigations."""
    from triage.cli.output import print_blocks, print_json
    from triage.reports.document import Grid, Paragraph, code
    from triage.reports.history import stage_name
    from triage.reports.results import listing_json
    from triage.store.reading import listed

    with stored() as session:
        entries = [listing_json(row) for row in listed(session)]
    if as_json:
        print_json(entries)
    elif entries:
        entries = [entry | {"stage": stage_name(entry["stage"])} for entry in entries]
        rows = tuple(tuple(str(value or "-") for value in entry.values()) for entry in entries)
        print_blocks([Grid(("Id", "Test", "Stage", "Outcome"), rows)])
    else:
        print_blocks([Paragraph(f"Nothing has been investigated yet. Try {code('triage demo')}.")])


def show(
    number: Annotated[int, typer.Argument(metavar="ID", help="As `triage list` gives it.")],
    runs: Annotated[bool, typer.Option("--runs", help="List its runs instead.")] = False,
    patch: Annotated[bool, typer.Option("--patch", help="Print only the proved patch.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show an investigation in full: its report, the gate's checks and its history."""
    from triage.cli.output import print_blocks, print_json
    from triage.errors import InputError
    from triage.reports import iterations as told
    from triage.reports import results
    from triage.reports.history import full_report, runs_grid
    from triage.store.iterations import findings_of, iterations_of
    from triage.store.reading import find, runs_of, standing_of

    with stored() as session:
        standing = standing_of(session, number)
        iterations, findings = (
            iterations_of(session, standing.id),
            findings_of(session, standing.id),
        )
        parts = standing.parts if runs else ()
        made = [run for part in parts for run in session.scalars(runs_of(find(session, part.id)))]
    if patch:
        if standing.fix is None:
            raise InputError(
                f"investigation {number} has no proved patch; see triage show {number}"
            )
        sys.stdout.buffer.write(standing.fix.patch.encode(errors="surrogateescape"))
    elif not as_json:
        review = [*told.finding_blocks(findings, iterations), *told.iteration_blocks(iterations)]
        print_blocks([runs_grid(made)] if runs else [*full_report(standing), *review])
    elif runs:
        print_json([results.run_json(run) for run in made])
    else:
        print_json(results.shown_json(standing, iterations, findings))


def output(
    run: Annotated[int, typer.Argument(help="As `triage show ID --runs` gives it.")],
) -> None:
    """Print what a stored run printed."""
    from triage.store.reading import output_of
    from triage.text import printable

    with stored() as session:
        print(printable(output_of(session, run)), end="")
