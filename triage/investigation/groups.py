"""Tests that share a polluter or a culprit become one investigation, with one patch for all."""

from dataclasses import replace

from sqlalchemy import select

from triage.case import Case
from triage.diagnosis.cause import Cause
from triage.investigation.context import Context
from triage.investigation.dossier import Dossier
from triage.investigation.stages import Stage
from triage.jobs.arms import Arm
from triage.proof.checks import Check, Judgement, Submission
from triage.proof.gate import judge
from triage.store.reading import Standing, standing_of
from triage.store.tables import InvestigationRow

_SETTLED = (Stage.FINISHED, Stage.PROVED, Stage.IN_REVIEW)


def group_for(context: Context) -> Standing | None:
    """The earliest settled investigation with this one's cause, in the same source and set-up."""
    with context.database.begin() as session:
        own = session.get_one(InvestigationRow, context.id)
        if own.cause_key is None or own.purpose != "investigate":
            return None
        same = {name: getattr(own, name) for name in ("cause_key", "source", "purpose")}
        alike = select(InvestigationRow.id).filter_by(**same, joined_id=None)
        # What follows the hyphen only keeps the runs of --again apart.
        alike = alike.where(InvestigationRow.setup.startswith(own.setup.partition("-")[0]))
        settled = alike.where(InvestigationRow.stage.in_(_SETTLED)).order_by(InvestigationRow.id)
        lead = session.scalars(settled).first()
        return None if lead is None else standing_of(session, lead)


def case_on(context: Context, dossier: Dossier, main: str) -> Case:
    case = context.case(dossier)
    return replace(case, plain=replace(case.plain, commit=main))


def on_main(context: Context, dossier: Dossier, main: str) -> tuple[Case, Cause] | None:
    """A test's case and cause, measured again if main has moved. None if it passes now."""
    case, cause = context.case(dossier), dossier.cause
    assert cause is not None
    if case.plain.commit == main:
        return case, cause
    case = case_on(context, dossier, main)
    if dossier.fixed_since:
        return case, cause

    def moved(arm: Arm) -> Arm:
        return arm.but(commit=main)

    forked, fresh = case.compare(
        moved(cause.failing.arm), moved(cause.failing.arm).but(runs=1, fresh=True)
    )
    if not forked.failed:
        return None
    return case, replace(
        cause,
        failing=forked.plus(fresh),
        control=cause.control and case.compare(moved(cause.control.arm))[0],
        as_found=cause.as_found and moved(cause.as_found),
    )


def judged_on(
    context: Context, dossier: Dossier, main: str, submission: Submission, thorough: bool = False
) -> Judgement | None:
    """The gate's verdict for this test on any commit of main. None if it passes there as it is."""
    moved = on_main(context, dossier, main)
    return judge(*moved, submission, thorough=thorough) if moved else None


def fixes_too(other: Dossier, verdict: Judgement | None) -> Check:
    """A further test's verdict, as one check of the shared patch."""
    name = f"fixes {other.test_name}"
    if verdict is None:
        return Check(name, False, "It no longer fails on main.")
    before, after = verdict.before, verdict.after
    if not (verdict.accepted and before and after):
        return Check(name, False, verdict.refusal or "It was not run.")
    waived = any(check.waived_by for check in verdict.checks)
    detail = (
        f"It failed {before.failed} of {len(before.runs)} runs before and passed "
        f"{after.passed} of {len(after.runs)} after; the whole gate passed for it"
        f"{', with the same waiver' * waived}."
    )
    return Check(name, True, detail, runs=tuple(run.key for run in after.runs))
