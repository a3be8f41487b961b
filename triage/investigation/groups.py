"""Tests that share a polluter or a culprit become one investigation, with one patch for all."""

from dataclasses import replace

from sqlalchemy import select
from sqlalchemy.orm import Session

from triage.case import Case
from triage.diagnosis.cause import Cause
from triage.investigation.context import Context
from triage.investigation.dossier import Dossier
from triage.investigation.stages import Stage
from triage.jobs.arms import Arm, Tally
from triage.proof.checks import Check, Judgement, Submission
from triage.proof.gate import judge
from triage.proof.passing import FAILED_BEFORE
from triage.reports.machines import runs_moved, shows_nothing
from triage.store.investigations import members_of
from triage.store.landings import may_yet_land
from triage.store.reading import Standing, standing_of
from triage.store.tables import InvestigationRow

_SETTLED = (Stage.FINISHED, Stage.PROVED, Stage.IN_REVIEW)


def group_ids(session: Session, own: InvestigationRow) -> tuple[int, ...]:
    """The first settled investigation with this cause, source and set-up, and its members."""
    if own.cause_key is None or own.purpose != "investigate":
        return ()
    same = {name: getattr(own, name) for name in ("cause_key", "source", "purpose")}
    alike = select(InvestigationRow).filter_by(**same, joined_id=None)
    # What follows the hyphen only keeps the runs of --again apart.
    alike = alike.where(InvestigationRow.setup.startswith(own.setup.partition("-")[0]))
    settled = alike.where(InvestigationRow.stage.in_(_SETTLED)).order_by(InvestigationRow.id)
    # What lands would close the group's work without this test's part of the patch.
    leads = (row for row in session.scalars(settled).all() if not may_yet_land(session, row.id))
    lead = next(leads, None)
    return () if lead is None else (lead.id, *(row.id for row in members_of(session, lead)))


def group_for(context: Context) -> Standing | None:
    with context.database.begin() as session:
        ids = group_ids(session, session.get_one(InvestigationRow, context.id))
        return standing_of(session, ids[0]) if ids else None


def case_on(context: Context, dossier: Dossier, main: str) -> Case:
    case = context.case(dossier)
    return replace(case, plain=replace(case.plain, commit=main))


def _measured(case: Case, arm: Arm) -> Tally:
    forked, fresh = case.compare(arm, arm.but(runs=1, fresh=True))
    return forked.plus(fresh) if forked.failed else forked


def failing_here(context: Context, dossier: Dossier) -> Tally:
    """The runs under the failing conditions, as made where the context makes its own."""
    assert dossier.cause is not None
    failing = dossier.cause.failing
    return _measured(context.case(dossier), failing.arm) if context.moved else failing


def on_main(context: Context, dossier: Dossier, main: str) -> tuple[Case, Cause] | None:
    """A test's case and cause, measured again on another main or machine. None if it passes."""
    case, cause = case_on(context, dossier, main), dossier.cause
    assert cause is not None and dossier.target is not None
    stays = dossier.target.plain.commit == main or dossier.fixed_since
    if stays and not context.moved:
        return case, cause

    def moved(arm: Arm) -> Arm:
        return arm if stays else arm.but(commit=main)

    failing = _measured(case, moved(cause.failing.arm))
    if not failing.failed:
        return None
    return case, replace(
        cause,
        failing=failing,
        control=cause.control and case.compare(moved(cause.control.arm))[0],
        as_found=cause.as_found and moved(cause.as_found),
    )


def judged_on(
    context: Context, dossier: Dossier, main: str, submission: Submission, thorough: bool = False
) -> Judgement | None:
    """The gate's verdict for this test on any commit of main. None if it passes there as it is."""
    measured = on_main(context, dossier, main)
    if context.moved is None:
        return judge(*measured, submission, thorough=thorough) if measured else None
    if measured is None:
        return Judgement((Check(FAILED_BEFORE, None, shows_nothing(context.moved), True),))
    verdict = judge(*measured, submission, thorough=thorough)
    return replace(verdict, remarks=(runs_moved(context.moved), *verdict.remarks))


def fixes_too(other: Dossier, verdict: Judgement | None) -> Check:
    """A further test's verdict, as one check of the shared patch."""
    name = f"fixes {other.test_name}"
    if verdict is None:
        return Check(name, False, "It no longer fails on main.")
    before, after = verdict.before, verdict.after
    if not (verdict.accepted and before and after):
        unknown = all(check.passed is None for check in verdict.checks)
        return Check(
            name, None if unknown else False, verdict.refusal or "It was not run.", unknown
        )
    waived = any(check.waived_by for check in verdict.checks)
    detail = (
        f"It failed {before.failed} of {len(before.runs)} runs before and passed "
        f"{after.passed} of {len(after.runs)} after; the whole gate passed for it"
        f"{', with the same waiver' * waived}."
    )
    return Check(name, True, detail, runs=tuple(run.key for run in after.runs))
