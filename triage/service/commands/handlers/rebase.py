"""`/agent rebase`: move the patch onto today's main, and put it through the gate again."""

from dataclasses import replace
from functools import partial

from triage.analysis.facts.results import PatchAttempt
from triage.base.document import Block, listed
from triage.base.scratch_repository import ConflictError
from triage.investigation.patch_history import refutation_of
from triage.reports import replies
from triage.reports.replies import sentence
from triage.service.review.iterations import ActiveIteration, Refused
from triage.service.review.patch_gate import other_members, require_sandbox
from triage.service.review.revisions import revise_once
from triage.store.queries.investigations import Investigation
from triage.store.tables.commands import CommandRow


def run(iteration: ActiveIteration, command: CommandRow) -> list[Block]:
    ctx = iteration.ctx
    if (main := iteration.noted("main")) is None:
        investigation = ctx.investigation()
        if investigation.current is None:
            raise Refused(replies.NO_PATCH)
        source = ctx.service.source_for(ctx.request(), 0)
        main = source.main
        # A checkout may have been set back, and an older main is nothing to move to.
        base = investigation.base
        if source.repository.git("merge-base", main, base, allowed=(0, 1)).strip() == main:
            return sentence(f"The patch is on main as it is now, `{base[:10]}`.", "Nothing to do.")
        with iteration.transaction() as (session, _):
            iteration.note(session, "main", main)
    lead = f"Rebased onto {main[:10]}, and it passed the gate again."
    return revise_once(iteration, lead, partial(_rebased, iteration, main))


def _rebased(iteration: ActiveIteration, main: str, investigation: Investigation) -> PatchAttempt:
    scratch, current = iteration.ctx.scratch, investigation.current
    if current is None:
        raise Refused(replies.NO_PATCH)
    if refutation_of(iteration.context(), current.patch):
        raise Refused(
            "A rerun failed with this patch, and moving it mends nothing. Revise it first."
        )
    require_sandbox(iteration.context(), current)
    # The merge needs the files that the patch was made from.
    scratch.at(investigation.base)
    try:
        merged = scratch.merged(scratch.at(main), current.patch)
    except ConflictError as conflict:
        where = f" in {listed(f'`{file}`' for file in conflict.files)}" if conflict.files else ""
        raise Refused(
            f"The patch conflicts with main at `{main[:10]}`{where}. Merge main into the branch "
            "and push; your push then goes through the gate."
        ) from None
    others = other_members(investigation)
    patch = scratch.diff(scratch.at(main), merged)
    return replace(current.unjudged(), patch=patch, base=main, shared_with=others)
