"""One step of an iteration: write a patch, put it through the gate, and push it if it passes."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from triage.codec import dump, load
from triage.investigation.dossier import Attempt
from triage.investigation.publishing import draft_of
from triage.reports import replies
from triage.reports.document import Block
from triage.reports.replies import Revised
from triage.review.judging import CUT_SHORT, keep, verdict_on, why_cut_short
from triage.review.presenting import present
from triage.review.turns import Refused, Turn
from triage.service.core import Waiting
from triage.store.database import reading
from triage.store.reading import Standing, standing_of
from triage.store.tables import PatchRow

# Gives the new patch, or the current one where that already does it. May raise Refused.
Write = Callable[[Standing], Attempt]


@dataclass(frozen=True)
class _Step:
    # The stored patch, and the one that was current when it was written.
    patch_id: int | None = None
    revises: int | None = None
    result: Revised | None = None


def _current_id(standing: Standing) -> int | None:
    return standing.current.id if standing.current else None


def revise(turn: Turn, key: str, write: Write) -> Revised:
    """`key` names the step within the iteration. A finished step gives its result again."""
    step = load(_Step, turn.noted(key) or {})
    if step.result:
        return step.result
    turn.work.check_active()
    try:
        result = _revised(turn, key, step, write)
    except CUT_SHORT as error:
        result = Revised(
            reason=why_cut_short(error), retry=isinstance(error, Refused) and error.retry
        )
    with turn.storing() as (session, _):
        turn.note(session, key, dump(replace(step, result=result)))
    return result


def _revised(turn: Turn, key: str, step: _Step, write: Write) -> Revised:
    work, standing = turn.work, turn.work.standing()
    attempt = next((a for a in standing.dossier.attempts if a.id == step.patch_id), None)
    # A push, or a test that joins, moves the starting point.
    if attempt is None or _current_id(standing) not in (step.revises, attempt.id):
        attempt = write(standing)
        if attempt == standing.fix:
            return replace(_published(turn, attempt), unchanged=True)
        with turn.storing() as (session, row):
            attempt = keep(session, row, replace(attempt, iteration=turn.number), turn.actor)
            step = _Step(attempt.id, _current_id(standing))
            turn.note(session, key, dump(step))
    if attempt.judgement is None:
        attempt = attempt.judged(verdict_on(turn.context(), standing, attempt))
        with turn.storing() as (session, row):
            if _current_id(standing_of(session, work.id)) != _current_id(standing):
                raise Waiting(None, 0)
            turn.row(session).patch_id = keep(session, row, attempt, turn.actor).id
    assert attempt.judgement is not None
    if attempt.judgement.refusal:
        return Revised(attempt.id, False, attempt.judgement.refusal)
    present(work)
    if _current_id(work.standing()) != attempt.id:
        raise Waiting(None, 0)
    return replace(_published(turn, attempt), revises=step.revises)


def _published(turn: Turn, attempt: Attempt) -> Revised:
    work = turn.work
    with reading(work.service.database) as session:
        draft = draft_of(session, work.id, work.review_repo or "")
    if draft is None or draft.patch_id != attempt.id:
        return Revised(attempt.id, True)
    url = f"{draft.url}/commits/{draft.commit}"
    return Revised(attempt.id, True, commit=draft.commit, url=url)


def revise_once(turn: Turn, lead: str, write: Write) -> list[Block]:
    """For a command that makes one patch: its answer."""
    result = revise(turn, "command", write)
    with turn.storing() as (session, _):
        turn.row(session).verdict = replies.verdicts([result])
    if not result.accepted:
        raise Refused(replies.why_not(result))
    return replies.changed(lead, result, stored_attempt(turn, result.patch_id), turn.work.id)


def stored_attempt(turn: Turn, number: int | None) -> Attempt | None:
    with reading(turn.work.service.database) as session:
        return load(Attempt, session.get_one(PatchRow, number).attempt) if number else None
