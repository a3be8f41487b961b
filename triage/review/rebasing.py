"""`rebase`: the same change on main as it is now, proved again and merged into the branch."""

from dataclasses import replace
from functools import partial

from triage.drafts import ConflictError
from triage.investigation.dossier import Attempt
from triage.investigation.memory import refutation_of
from triage.reports import replies
from triage.reports.document import Block
from triage.review.judging import check_safe
from triage.review.revising import revise_once
from triage.review.turns import Refused, Turn
from triage.store.commands import CommandRow
from triage.store.reading import Standing


def rebase(turn: Turn, command: CommandRow) -> list[Block]:
    work = turn.work
    if (main := turn.noted("main")) is None:
        standing = work.standing()
        if standing.current is None:
            raise Refused(replies.NO_PATCH)
        source = work.service.source_for(work.request(), 0)
        main = source.main
        # A checkout may have been set back, and an older main is nothing to move to.
        if source.repository.git("merge-base", main, standing.base, allowed=(0, 1)).strip() == main:
            return replies.said(replies.on_base(standing.base), "Nothing to do.")
        with turn.storing() as (session, _):
            turn.note(session, "main", main)
    return revise_once(
        turn, f"Rebased onto {main[:10]}, and it passed the gate again.", partial(_on, turn, main)
    )


def _on(turn: Turn, main: str, standing: Standing) -> Attempt:
    drafts, current = turn.work.drafts, standing.current
    if current is None:
        raise Refused(replies.NO_PATCH)
    if refutation_of(turn.context(), current.patch):
        raise Refused(replies.STILL_REFUTED)
    if current.author != "recipe":
        check_safe(turn.context())
    # The merge needs the files that the patch was made from.
    drafts.at(standing.base)
    try:
        merged = drafts.merged(drafts.at(main), current.patch)
    except ConflictError as conflict:
        raise Refused(replies.conflicts(main, conflict.files)) from None
    others = tuple(part.id for part in standing.parts[1:])
    patch = drafts.diff(drafts.at(main), merged)
    return replace(current.unjudged(), patch=patch, base=main, shared_with=others)
