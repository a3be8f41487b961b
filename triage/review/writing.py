"""From a request to a revised patch: exactly as given, or by the configured model."""

import re
from dataclasses import dataclass, replace

from triage.git import GitError, Snapshot
from triage.investigation.dossier import Attempt
from triage.investigation.groups import case_on
from triage.investigation.modelling import ask_model, refusal_of
from triage.investigation.publishing import draft_of
from triage.repair.reenabling import reenabled
from triage.reports import replies
from triage.review.edits import (
    Anchor,
    DoesNotFit,
    diffs_in,
    suggestions_in,
    with_diff,
    with_suggestion,
)
from triage.review.judging import check_safe
from triage.review.rewording import revision
from triage.review.showing import holds_rows
from triage.review.turns import Refused, Turn
from triage.store.database import reading
from triage.store.reading import Standing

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
class Ask:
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


def _revisable(standing: Standing) -> Attempt | None:
    """A fix takes the place of a skip, and does not build on it."""
    current = standing.current
    return None if current is None or current.is_skip else current


def _attempt(turn: Turn, standing: Standing, edited: Snapshot, author: str) -> Attempt:
    drafts = turn.work.drafts
    for target in filter(None, (part.dossier.target for part in standing.parts)):
        edited = reenabled(drafts, edited, target.plain.lift, target.plain.target)
    patch = drafts.diff(drafts.at(standing.base), edited)
    if standing.fix and standing.fix.patch == patch:
        return standing.fix
    return revision(drafts, standing, patch, author, standing.base)


def exactly(turn: Turn, ask: Ask, standing: Standing) -> Attempt:
    check_safe(turn.context())
    drafts, current = turn.work.drafts, _revisable(standing)
    main = drafts.at(standing.base)
    branch = drafts.patched(main, [current.patch] if current else [])
    try:
        if not (suggestions := suggestions_in(ask.text)):
            edited = _with_diffs(turn, ask, standing, main, branch)
        elif ask.anchor is None:
            raise Refused(replies.SUGGESTION_ADRIFT)
        elif len(suggestions) > 1:
            raise Refused(replies.SEVERAL_SUGGESTIONS)
        else:
            path, head = ask.anchor.path, _commit_of(turn, current)
            text = with_suggestion(branch.read(path), ask.anchor, suggestions[0], head)
            edited = drafts.with_files(branch, {path: text})
    except DoesNotFit as error:
        raise Refused(str(error)) from None
    return _attempt(turn, standing, edited, ask.author)


def _commit_of(turn: Turn, attempt: Attempt | None) -> str | None:
    with reading(turn.work.service.database) as session:
        draft = draft_of(session, turn.work.id, turn.work.review_repo or "")
    return draft.commit if draft and attempt and draft.patch_id == attempt.id else None


def _with_diffs(
    turn: Turn, ask: Ask, standing: Standing, main: Snapshot, branch: Snapshot
) -> Snapshot:
    """On the branch, or else on main, as a patch that takes the place of ours."""
    drafts, dossier = turn.work.drafts, standing.dossier
    sites = dossier.sighting.expected.sites if dossier.sighting else ()
    tests = (dossier.test_name or "", *(dossier.cause.polluters if dossier.cause else ()))
    likely = [*drafts.changed_files(main, branch), *(test.partition("::")[0] for test in tests)]
    likely += [site.file for site in sites] + list(re.findall(r"[\w./-]+\.\w+", ask.text))
    likely = [ask.anchor.path] if ask.anchor else [file for file in likely if file in branch.paths]

    def applied(snapshot: Snapshot) -> Snapshot:
        for diff in diffs_in(ask.text):
            snapshot = with_diff(drafts, snapshot, diff, likely)
        return snapshot

    try:
        return applied(branch)
    except DoesNotFit as error:
        try:
            alone = applied(main)
        except DoesNotFit:
            raise error from None
        # In place of a branch that holds it, it would only undo the rest.
        if ask.is_finding and holds_rows(drafts.diff(main, branch), drafts.diff(main, alone)):
            try:
                drafts.patched(branch, [drafts.diff(alone, main)])
            except GitError:
                raise error from None
            return branch
        return alone


def by_model(turn: Turn, ask: Ask, refused: list[Attempt], standing: Standing) -> Attempt:
    context, dossier, current = turn.context(), standing.dossier, _revisable(standing)
    assert dossier.cause is not None
    if not context.model.configured:
        raise Refused(replies.NO_MODEL_FOR_CI if ask.from_ci else replies.NO_MODEL)
    check_safe(context)
    case, request = case_on(context, dossier, standing.base), ask.text
    if ask.anchor:
        request = "\n".join(
            [f"On these lines of {ask.anchor.path}:", *ask.anchor.lines, "", request]
        )
    findings = [_REVISE + current.patch, request] if current else [request]
    proposal = ask_model(context, case, dossier.cause, list(map(refusal_of, refused)), findings)
    if proposal.patch is None:
        raise Refused(replies.no_patch(proposal.stopped or ""), retry=not proposal.final)
    try:
        edited = case.drafts.patched(case.main, [proposal.patch])
    except GitError as error:
        raise Refused(replies.no_patch(str(error)), retry=True) from None
    attempt = _attempt(turn, standing, edited, proposal.model)
    if attempt == standing.fix:
        raise Refused(replies.no_patch("it changed nothing"))
    return replace(attempt, note=proposal.note or None)


def change_between(turn: Turn, before: Attempt | None, after: Attempt) -> str:
    drafts = turn.work.drafts
    main = drafts.at(after.base or turn.work.standing().base)
    old, new = (drafts.patched(main, [each.patch] if each else []) for each in (before, after))
    return drafts.diff(old, new)
