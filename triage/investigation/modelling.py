"""Ask the configured model for a patch, within its limits, and store what that cost."""

from collections.abc import Iterable, Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from triage.case import Case
from triage.diagnosis.cause import Cause
from triage.git import GitError
from triage.investigation.context import Context
from triage.investigation.dossier import Attempt, Dossier
from triage.repair.model import Proposal, Refusal, Usage, propose
from triage.repair.reenabling import reenabled
from triage.reports.markdown import markdown
from triage.reports.report import report_of
from triage.store.columns import start_of_today
from triage.store.database import reading
from triage.store.reading import standing_of
from triage.store.tables import InvestigationRow, ModelUseRow


def _total(uses: Iterable[ModelUseRow]) -> Usage:
    each = (Usage(use.requests, use.input_tokens, use.output_tokens, use.cost) for use in uses)
    return sum(each, Usage())


def spent_today(session: Session) -> Usage:
    return _total(session.scalars(select(ModelUseRow).where(ModelUseRow.at >= start_of_today())))


def refusal_of(attempt: Attempt) -> Refusal:
    checks = attempt.judgement.checks if attempt.judgement else ()
    return Refusal(attempt.patch, tuple(f"{c.name}: {c.detail}" for c in checks if c.refuses))


def ask_model(
    context: Context,
    case: Case,
    cause: Cause,
    refusals: Sequence[Refusal],
    findings: Sequence[str] = (),
) -> Proposal:
    """One attempt, whose usage is stored."""
    with reading(context.database) as session:
        standing = standing_of(session, context.id)
        round_ = session.get_one(InvestigationRow, context.id).round
        today = spent_today(session)
    evidence, spent = markdown(report_of(standing, not findings)), _total(standing.model_uses)
    proposal = propose(case, cause, evidence, refusals, context.model, spent, today, findings)
    use = ModelUseRow(**vars(proposal.usage), model=proposal.model, stopped=proposal.stopped)
    use.investigation_id, use.round = context.id, round_
    with context.database.begin() as session:
        session.add(use)
    return proposal


def model_attempt(context: Context, dossier: Dossier) -> Attempt | str | None:
    """The model's next patch, or why there is none. None where no model is configured."""
    settings, case, cause = context.model, context.case(dossier), dossier.cause
    assert cause is not None
    if not settings.configured:
        return None
    if context.unsafe:
        return f"No model was asked, as its patch could not be run safely: {context.unsafe}"
    refusals = [refusal_of(attempt) for attempt in dossier.attempts]
    stopped = "the gate refused each"
    while True:
        with reading(context.database) as session:
            round_ = session.get_one(InvestigationRow, context.id).round
            own = select(ModelUseRow).filter_by(investigation_id=context.id, round=round_)
            asked = session.scalars(own.order_by(ModelUseRow.id)).all()
        if len(asked) >= settings.attempts:
            return (
                f"The model used all {len(asked)} of its attempts; {asked[-1].stopped or stopped}."
            )
        proposal = ask_model(context, case, cause, refusals)
        if proposal.patch:
            return _attempt(context, dossier, proposal.patch, proposal.model, proposal.note)
        if proposal.final:
            return f"The model gave no patch: {proposal.stopped}"


def _attempt(context: Context, dossier: Dossier, patch: str, model: str, note: str) -> Attempt:
    case = context.case(dossier)
    try:
        patched = case.drafts.patched(case.main, [patch])
    except GitError:
        files = "the source"
    else:
        patched = reenabled(case.drafts, patched, case.plain.lift, case.test)
        patch = case.drafts.diff(case.main, patched)
        files = ", ".join(f"`{file}`" for file in case.drafts.changed_files(case.main, patched))
    # The title and summary are claims, so they are ours, not the model's.
    title = f"Fix {case.test.rpartition('::')[2]}"
    return Attempt(patch, title, f"A model wrote this change to {files}.", model, note or None)
