"""One step of an iteration: write a patch, put it through the gate, and push it if it passes."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from triage.analysis.facts.results import PatchAttempt
from triage.base.codec import dump, load
from triage.base.document import Block
from triage.investigation.pull_requests import draft_of
from triage.reports import replies
from triage.reports.replies import RevisionResult
from triage.service.review.drafts import publish_result
from triage.service.review.iterations import ActiveIteration, Refused
from triage.service.review.patch_gate import CUT_SHORT, judge_for_group, store_patch, why_cut_short
from triage.service.runtime.state import Waiting
from triage.store.database import read_session
from triage.store.queries.investigations import Investigation, load_investigation
from triage.store.tables.investigations import PatchRow

# Gives the new patch, or the current one where that already does it. May raise Refused.
Write = Callable[[Investigation], PatchAttempt]


@dataclass(frozen=True)
class _Step:
    # The stored patch, and the one that was current when it was written.
    patch_id: int | None = None
    revises: int | None = None
    result: RevisionResult | None = None


def _current_id(investigation: Investigation) -> int | None:
    return investigation.current.id if investigation.current else None


def revise(turn: ActiveIteration, key: str, write: Write) -> RevisionResult:
    """`key` names the step within the iteration. A finished step gives its result again."""
    step = load(_Step, turn.noted(key) or {})
    if step.result:
        return step.result
    turn.ctx.check_active()
    try:
        result = _revised(turn, key, step, write)
    except CUT_SHORT as error:
        result = RevisionResult(
            reason=why_cut_short(error), retry=isinstance(error, Refused) and error.retry
        )
    with turn.storing() as (session, _):
        turn.note(session, key, dump(replace(step, result=result)))
    return result


def _revised(turn: ActiveIteration, key: str, step: _Step, write: Write) -> RevisionResult:
    ctx, investigation = turn.ctx, turn.ctx.investigation()
    attempt = next((a for a in investigation.facts.attempts if a.id == step.patch_id), None)
    # A push, or a test that joins, moves the starting point.
    if attempt is None or _current_id(investigation) not in (step.revises, attempt.id):
        attempt = write(investigation)
        if attempt == investigation.fix:
            return replace(_published(turn, attempt), unchanged=True)
        with turn.storing() as (session, row):
            attempt = store_patch(session, row, replace(attempt, iteration=turn.number), turn.actor)
            step = _Step(attempt.id, _current_id(investigation))
            turn.note(session, key, dump(step))
    if attempt.judgement is None:
        attempt = attempt.judged(judge_for_group(turn.context(), investigation, attempt))
        with turn.storing() as (session, row):
            if _current_id(load_investigation(session, ctx.id)) != _current_id(investigation):
                raise Waiting(None, 0)
            turn.row(session).patch_id = store_patch(session, row, attempt, turn.actor).id
    assert attempt.judgement is not None
    if attempt.judgement.refusal:
        return RevisionResult(attempt.id, False, attempt.judgement.refusal)
    publish_result(ctx)
    if _current_id(ctx.investigation()) != attempt.id:
        raise Waiting(None, 0)
    return replace(_published(turn, attempt), revises=step.revises)


def _published(turn: ActiveIteration, attempt: PatchAttempt) -> RevisionResult:
    ctx = turn.ctx
    with read_session(ctx.service.database) as session:
        draft = draft_of(session, ctx.id, ctx.review_repo or "")
    if draft is None or draft.patch_id != attempt.id:
        return RevisionResult(attempt.id, True)
    url = f"{draft.url}/commits/{draft.commit}"
    return RevisionResult(attempt.id, True, commit=draft.commit, url=url)


def revise_once(turn: ActiveIteration, lead: str, write: Write) -> list[Block]:
    """For a command that makes one patch: its answer."""
    result = revise(turn, "command", write)
    with turn.storing() as (session, _):
        turn.row(session).verdict = replies.verdicts([result])
    if not result.accepted:
        raise Refused(replies.why_not(result))
    return replies.changed(lead, result, stored_attempt(turn, result.patch_id), turn.ctx.id)


def stored_attempt(turn: ActiveIteration, number: int | None) -> PatchAttempt | None:
    with read_session(turn.ctx.service.database) as session:
        return load(PatchAttempt, session.get_one(PatchRow, number).attempt) if number else None
