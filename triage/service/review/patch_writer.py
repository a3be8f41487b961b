"""From a request to a revised patch: exactly as given, or by the configured model."""

import re
from dataclasses import dataclass, replace

from triage.analysis.facts.results import PatchAttempt
from triage.analysis.repair.skip_removal import without_skips
from triage.base.git import GitError, Snapshot
from triage.investigation.groups import case_at
from triage.investigation.model_patches import ask_model, refused_patch
from triage.investigation.pull_requests import draft_of
from triage.reports import replies
from triage.service.review.diff_evidence import contains_change
from triage.service.review.iterations import ActiveIteration, Refused
from triage.service.review.patch_gate import require_sandbox
from triage.service.review.rewording import revision
from triage.service.review.suggestions import (
    Anchor,
    DoesNotApply,
    diffs_in,
    suggestions_in,
    with_diff,
    with_suggestion,
)
from triage.store.database import read_session
from triage.store.queries.investigations import Investigation

_FINDINGS = re.compile(
    r"(?:(?:please|address|apply|fix|all|of|the|my|open|these|those|this|that|it|them|above|inline"
    r"|both|and|review(?:er)?s?|findings?|comments?|suggestions?|feedback|requests?|nits?)\b\W*)*",
    re.IGNORECASE,
)
_REVISE = (
    "The sources shown are main's. The patch below is under review: give all of it again, as "
    "changes to main, revised only as the next request asks.\n\n"
)


@dataclass(frozen=True)
class ChangeRequest:
    text: str
    author: str
    anchor: Anchor | None = None
    # Then the text is a log, and nothing in it is anybody's patch.
    from_ci: bool = False
    # It was not given with the command, so the branch may have taken it in since.
    is_finding: bool = False

    @property
    def is_exact(self) -> bool:
        return bool(suggestions_in(self.text) or diffs_in(self.text)) and not self.from_ci


def points_at_findings(text: str) -> bool:
    """Such as "the open findings", or nothing at all."""
    return _FINDINGS.fullmatch(text.strip()) is not None


def _revisable(investigation: Investigation) -> PatchAttempt | None:
    """A fix takes the place of a skip, and does not build on it."""
    current = investigation.current
    return None if current is None or current.is_skip else current


def _attempt(
    turn: ActiveIteration, investigation: Investigation, edited: Snapshot, author: str
) -> PatchAttempt:
    scratch = turn.ctx.scratch
    for target in filter(None, (part.facts.target for part in investigation.parts)):
        edited = without_skips(scratch, edited, target.plain.lift, target.plain.target)
    patch = scratch.diff(scratch.at(investigation.base), edited)
    if investigation.fix and investigation.fix.patch == patch:
        return investigation.fix
    return revision(scratch, investigation, patch, author, investigation.base)


def apply_given_change(
    turn: ActiveIteration, ask: ChangeRequest, investigation: Investigation
) -> PatchAttempt:
    require_sandbox(turn.context())
    scratch, current = turn.ctx.scratch, _revisable(investigation)
    main = scratch.at(investigation.base)
    branch = scratch.patched(main, [current.patch] if current else [])
    try:
        if not (suggestions := suggestions_in(ask.text)):
            edited = _with_diffs(turn, ask, investigation, main, branch)
        elif ask.anchor is None:
            raise Refused(replies.SUGGESTION_ADRIFT)
        elif len(suggestions) > 1:
            raise Refused(replies.SEVERAL_SUGGESTIONS)
        else:
            path, head = ask.anchor.path, _commit_of(turn, current)
            text = with_suggestion(branch.read(path), ask.anchor, suggestions[0], head)
            edited = scratch.with_files(branch, {path: text})
    except DoesNotApply as error:
        raise Refused(str(error)) from None
    return _attempt(turn, investigation, edited, ask.author)


def _commit_of(turn: ActiveIteration, attempt: PatchAttempt | None) -> str | None:
    with read_session(turn.ctx.service.database) as session:
        draft = draft_of(session, turn.ctx.id, turn.ctx.review_repo or "")
    return draft.commit if draft and attempt and draft.patch_id == attempt.id else None


def _with_diffs(
    turn: ActiveIteration,
    ask: ChangeRequest,
    investigation: Investigation,
    main: Snapshot,
    branch: Snapshot,
) -> Snapshot:
    """On the branch, or else on main, as a patch that takes the place of ours."""
    scratch, facts = turn.ctx.scratch, investigation.facts
    sites = facts.sighting.expected.sites if facts.sighting else ()
    tests = (facts.test_name or "", *(facts.cause.polluters if facts.cause else ()))
    likely = [*scratch.changed_files(main, branch), *(test.partition("::")[0] for test in tests)]
    likely += [site.file for site in sites] + list(re.findall(r"[\w./-]+\.\w+", ask.text))
    likely = [ask.anchor.path] if ask.anchor else [file for file in likely if file in branch.paths]

    def applied(snapshot: Snapshot) -> Snapshot:
        for diff in diffs_in(ask.text):
            snapshot = with_diff(scratch, snapshot, diff, likely)
        return snapshot

    try:
        return applied(branch)
    except DoesNotApply as error:
        try:
            alone = applied(main)
        except DoesNotApply:
            raise error from None
        # In place of a branch that holds it, it would only undo the rest.
        if ask.is_finding and contains_change(
            scratch.diff(main, branch), scratch.diff(main, alone)
        ):
            try:
                scratch.patched(branch, [scratch.diff(alone, main)])
            except GitError:
                raise error from None
            return branch
        return alone


def write_by_model(
    turn: ActiveIteration,
    ask: ChangeRequest,
    refused: list[PatchAttempt],
    investigation: Investigation,
) -> PatchAttempt:
    context, facts, current = turn.context(), investigation.facts, _revisable(investigation)
    assert facts.cause is not None
    if not context.model.configured:
        raise Refused(replies.NO_MODEL_FOR_CI if ask.from_ci else replies.NO_MODEL)
    require_sandbox(context)
    case, request = case_at(context, facts, investigation.base), ask.text
    if ask.anchor:
        request = "\n".join(
            [f"On these lines of {ask.anchor.path}:", *ask.anchor.lines, "", request]
        )
    findings = [_REVISE + current.patch, request] if current else [request]
    proposal = ask_model(context, case, facts.cause, list(map(refused_patch, refused)), findings)
    if proposal.patch is None:
        raise Refused(replies.no_patch(proposal.stopped or ""), retry=not proposal.final)
    try:
        edited = case.scratch.patched(case.main, [proposal.patch])
    except GitError as error:
        raise Refused(replies.no_patch(str(error)), retry=True) from None
    attempt = _attempt(turn, investigation, edited, proposal.model)
    if attempt == investigation.fix:
        raise Refused(replies.no_patch("it changed nothing"))
    return replace(attempt, note=proposal.note or None)


def change_between(turn: ActiveIteration, before: PatchAttempt | None, after: PatchAttempt) -> str:
    scratch = turn.ctx.scratch
    main = scratch.at(after.base or turn.ctx.investigation().base)
    old, new = (scratch.patched(main, [each.patch] if each else []) for each in (before, after))
    return scratch.diff(old, new)
