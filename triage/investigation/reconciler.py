"""Move an investigation on: read what is stored, take one step, and store what it found.

A step can be repeated at any point, since the answers of its experiments are stored as they come.
"""

from collections.abc import Callable

from triage.investigation.context import Context
from triage.investigation.dossier import Conclusion, Dossier
from triage.investigation.experimenting import find_cause, try_to_reproduce
from triage.investigation.groups import group_ids
from triage.investigation.locating import locate
from triage.investigation.repairing import prove_patch, write_patch
from triage.investigation.stages import Event, Outcome, Stage
from triage.jobs.spec import BudgetSpent
from triage.store.investigations import Step, record
from triage.store.reading import dossier_of
from triage.store.tables import InvestigationRow

_STEPS: dict[Stage, Callable[[Context, Dossier], Step]] = {
    Stage.LOCATING: locate,
    Stage.REPRODUCING: try_to_reproduce,
    Stage.DIAGNOSING: find_cause,
    Stage.REPAIRING: write_patch,
    Stage.PROVING: prove_patch,
}


def advance(context: Context) -> tuple[Step, Stage] | None:
    """The step taken and the stage that it led to, or None if there is nothing to do."""
    with context.database.begin() as session:
        row = session.get_one(InvestigationRow, context.id)
        if Stage(row.stage) not in _STEPS:
            return None
        dossier, group = dossier_of(session, row), group_ids(session, row)
    try:
        step = _STEPS[Stage(row.stage)](context, dossier)
    except BudgetSpent:
        step = _out_of_time(context, dossier, row.stage)
    with context.database.begin() as session:
        read, row = row, session.get_one(InvestigationRow, context.id)
        if (row.round, row.stage) != (read.round, read.stage):
            # Someone stopped it, or started it again, meanwhile.
            return None
        if group_ids(session, row) == group:
            if target := step.facts.get("target"):
                row.test = target.plain.target or row.test
            record(session, row, step)
            return step, Stage(row.stage)
    # Another test with the same cause was settled meanwhile, and one patch should serve both.
    return advance(context)


def _out_of_time(context: Context, dossier: Dossier, stage: str) -> Step:
    command = "verify" if dossier.request.submission else "rerun"
    again = f"The command /agent {command}" if dossier.request.seat else "The same command"
    reason = (
        f"The {context.workplace.limits.runner_minutes:g} minutes of runner time were spent while "
        f"{stage}. {again} goes on from the stored runs, with as much time again."
    )
    outcome: Outcome = (
        "diagnosed" if dossier.reproduction and dossier.reproduction.hit else "blocked"
    )
    conclusion = Conclusion("already-fixed" if dossier.fixed_since else outcome, reason, True, True)
    return Step(Event.CONCLUDED, reason, {"conclusion": conclusion})
