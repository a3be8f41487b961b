"""`rebase`: the same change on main as it is now, proved again and merged into the branch."""

from dataclasses import replace
from functools import partial

from triage.analysis.facts.results import PatchAttempt
from triage.base.document import Block
from triage.base.scratch_repository import ConflictError
from triage.investigation.patch_history import refutation_of
from triage.reports import replies
from triage.service.review.iterations import ActiveIteration, Refused
from triage.service.review.patch_gate import require_sandbox
from triage.service.review.revisions import revise_once
from triage.store.queries.investigations import Investigation
from triage.store.tables.commands import CommandRow


def rebase(turn: ActiveIteration, command: CommandRow) -> list[Block]:
    ctx = turn.ctx
    if (main := turn.noted("main")) is None:
        investigation = ctx.investigation()
        if investigation.current is None:
            raise Refused(replies.NO_PATCH)
        source = ctx.service.source_for(ctx.request(), 0)
        main = source.main
        # A checkout may have been set back, and an older main is nothing to move to.
        if (
            source.repository.git("merge-base", main, investigation.base, allowed=(0, 1)).strip()
            == main
        ):
            return replies.said(replies.on_base(investigation.base), "Nothing to do.")
        with turn.storing() as (session, _):
            turn.note(session, "main", main)
    return revise_once(
        turn, f"Rebased onto {main[:10]}, and it passed the gate again.", partial(_on, turn, main)
    )


def _on(turn: ActiveIteration, main: str, investigation: Investigation) -> PatchAttempt:
    scratch, current = turn.ctx.scratch, investigation.current
    if current is None:
        raise Refused(replies.NO_PATCH)
    if refutation_of(turn.context(), current.patch):
        raise Refused(replies.STILL_REFUTED)
    if current.author != "recipe":
        require_sandbox(turn.context())
    # The merge needs the files that the patch was made from.
    scratch.at(investigation.base)
    try:
        merged = scratch.merged(scratch.at(main), current.patch)
    except ConflictError as conflict:
        raise Refused(replies.conflicts(main, conflict.files)) from None
    others = tuple(part.id for part in investigation.parts[1:])
    patch = scratch.diff(scratch.at(main), merged)
    return replace(current.unjudged(), patch=patch, base=main, shared_with=others)
