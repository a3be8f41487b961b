"""The answers to review commands. Plain sentences here hold their code in backticks."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from triage.analysis.facts.results import Facts, PatchAttempt
from triage.base.document import Block, Listing, Paragraph, code, listed, ticked
from triage.base.text import short_name
from triage.reports.iterations import excerpt
from triage.reports.patch_review import why_unfinished
from triage.reports.waivers import waivers_of

NOT_REPRODUCED = (
    "The failure has not been reproduced, so no patch can be shown to fix it. "
    "`/agent rerun` tries again."
)
NOTHING_TO_FIX = (
    "There is no open request. Say what to change after `/agent fix`, or give a diff or a "
    "suggestion block."
)
NO_MODEL = (
    "No model is configured, so words alone cannot change the patch. A suggestion block, a diff "
    "after `/agent fix`, or your own push would work."
)
NO_MODEL_FOR_CI = "No model is configured, so a person has to look at this failure."
SKIP_STAYS = "A maintainer asked for this skip, so only a person changes it."
SEVERAL_SUGGESTIONS = "It holds several suggestions for the same lines; give the one to apply."
STILL_REFUTED = "A rerun failed with this patch, and moving it mends nothing. Revise it first."
NO_PATCH = "There is no patch. `/agent fix` takes one."
SUGGESTION_ADRIFT = "A suggestion block works only in an inline comment, on lines of the branch."
FIX_REPLACED = "A patch that is not a proved fix has taken the place of the earlier one."
UNDONE = "A later change altered those lines, so the diff no longer shows it."
NOT_OURS = "This is someone else's patch, so only `/agent verify` works on it."
NO_REFRESH = (
    "No expected value was found that, once refreshed, makes the test pass steadily. "
    "Give the change as a diff after `/agent fix`."
)
NO_DRIVER = "CI's log names none"
NO_PLATFORM = (
    "Neither CI's log nor the issue says on which machines it fails, and a skip on all of them "
    "is what the issue does already."
)
JUDGE_AGAIN = "`/agent verify` puts it through the gate, going on from any stored runs."
PUSH_OVERTAKEN: list[Block] = [Paragraph("The patch changed again before the gate had judged it.")]


def said(text: str, lead: str = "") -> list[Block]:
    return [Paragraph(ticked(text), lead)]


def not_done(reason: str) -> list[Block]:
    return said(reason, "Not done.")


def too_late(stage: str) -> str:
    return f"The investigation is {stage}, so there is nothing to review."


def out_of_time(kind: str) -> str:
    onward = {
        "push": "",
        "rerun": " Its runs were not counted; ask for fewer.",
    }.get(kind, " The same command goes on from the stored runs.")
    return f"Its runner time (`limits.runner_minutes`) was spent.{onward}"


def job_failed(why: str) -> str:
    return f"The runs could not be made: {why}. Ask again when the cause is gone."


def kept_failing(why: str) -> str:
    return (
        f"It met the same error each time: {why}. A patch that passed the gate is stored, and is "
        "pushed when that error is gone."
    )


def unsafe(why: str) -> str:
    return f"A patch from a person or a model runs only in the sandbox: {why.rstrip('.')}."


def no_recipe(refusal: str | None) -> str:
    why = f"The gate refused the change to the test: {refusal}" if refusal else "No recipe fits."
    return f"{why} Give the change as a diff after `/agent fix`."


def passes_on(commit: str) -> str:
    return f"The test does not fail on main at `{commit[:10]}`, so it may be fixed there."


def about_commit(commit: str) -> str:
    return f"This is about commit `{commit[:10]}`."


def draft_differs(name: str, upstream: str, draft: str) -> str:
    return (
        f"This pull request is at `{upstream[:10]}`, but `/agent {name}` works on the draft, which "
        f"is at `{draft[:10]}`. Give it there, or once both have the same commit."
    )


def no_patch(why: str) -> str:
    return f"The model gave no patch: {why}."


def resolved_by(person: str) -> str:
    return f"{person} resolved the thread; that is their word, not a check of ours."


def revised(files: Sequence[str], author: str) -> str:
    return (
        f"It changes {listed(f'`{file}`' for file in files) or 'nothing'}, as revised by {author}."
    )


def extended(summary: str, author: str) -> str:
    note = f"With additions by {author}."
    return summary if note in summary else f"{summary} {note}"


def on_base(commit: str) -> str:
    return f"The patch is on main as it is now, `{commit[:10]}`."


def conflicts(commit: str, files: Sequence[str]) -> str:
    where = f" in {listed(f'`{file}`' for file in files)}" if files else ""
    return (
        f"The patch conflicts with main at `{commit[:10]}`{where}. Merge main into the branch "
        "and push; your push then goes through the gate."
    )


def skips(test: str, places: Sequence[str], facts: Facts, any_driver: str | None) -> str:
    """`any_driver` says why the skip does not ask for CI's driver."""
    evidence, where = facts.request.evidence, ", ".join(places)
    source = "as CI's log shows" if evidence.failure else "as the issue says"
    text = f"Skips `{short_name(test)}` only {where}, where it fails {source}."
    return text + f" It skips with any driver, since {any_driver}." * bool(any_driver)


def driver_unseen(driver: str) -> str:
    return f"PyTorch does not report the version that CI's log gives, {driver}"


def driver_ruled_out(ours: str, theirs: str) -> str:
    return f"it also failed here with {ours}, and CI has {theirs}"


def cannot_skip(why: str) -> str:
    return f"The skip could not be written: {why}."


@dataclass(frozen=True)
class RevisionResult:
    """What came of one try at a patch. It is stored as JSON."""

    patch_id: int | None = None
    # None if there was no patch to judge.
    accepted: bool | None = None
    # The check that refused it, or why there was none.
    reason: str | None = None
    # The commit that holds it, if it was pushed.
    commit: str | None = None
    url: str | None = None
    # The patch whose place it took.
    revises: int | None = None
    # The current patch did it already.
    unchanged: bool = False
    retry: bool = False


@dataclass(frozen=True)
class Handled:
    """What came of one request."""

    author: str
    text: str
    result: RevisionResult
    # The diff shows that it was done.
    shown: bool
    # It came with its own patch.
    exact: bool
    from_ci: bool

    @property
    def state(self) -> str:
        return "resolved" if self.shown else "declined" if self.result.accepted is False else "open"


def _where(result: RevisionResult) -> str:
    return f"`{result.commit[:10]}`" if result.commit else "the stored patch"


def _refused(refusal: str | None, what: str = "it") -> str:
    check, _, detail = (refusal or "").partition(": ")
    return f'The gate refused {what} at the check "{check}". {detail}'


def fate(handled: Handled) -> str:
    result = handled.result
    if result.accepted is None:
        return result.reason or ""
    if not result.accepted:
        return _refused(result.reason, "it" if handled.exact else "the model's patch for it")
    if result.unchanged:
        return f"It is in {_where(result)} already."
    if handled.shown:
        what = "The given change is" if handled.exact else "Done"
        return f"{what} in {_where(result)}, which passed the gate."
    judge = "CI on that commit has to show" if handled.from_ci else "the diff alone does not show"
    return (
        f"A model revised the patch for it in {_where(result)}, which passed the gate; "
        f"but {judge} that this does what was asked."
    )


def verdicts(results: Sequence[RevisionResult]) -> str:
    names = {True: "accepted", False: "refused", None: "no patch"}
    counts = Counter("unchanged" if r.unchanged else names[r.accepted] for r in results)
    if len(results) == 1:
        return next(iter(counts))
    return ", ".join(f"{number} {name}" for name, number in counts.items())


def _unpublished(results: Sequence[RevisionResult], number: int) -> list[Block]:
    if any(r.accepted and not r.unchanged and not r.commit for r in results):
        return said(f"Nothing was pushed. `triage show {number} --patch` prints the patch.")
    return []


def fixed(handled: Sequence[Handled], number: int) -> list[Block]:
    done, results = sum(each.shown for each in handled), [each.result for each in handled]
    unsure = sum(bool(each.result.accepted) and not each.shown for each in handled)
    text = f"{unsure} more had a revision, for you to check." if unsure else ""
    if not any(result.accepted and not result.unchanged for result in results):
        text = "The patch is as it was."
    blocks: list[Block] = [Paragraph(text, f"{done} of {len(handled)} addressed.")]
    for each in handled:
        lead = {"resolved": "Addressed.", "declined": "Declined.", "open": "Open."}[each.state]
        link = ("Commit", each.result.url) if each.result.url else None
        line = f'{each.author}: "{excerpt(each.text).strip()}" {ticked(fate(each))}'
        blocks.append(Paragraph(line, lead, link))
    return blocks + _unpublished(results, number)


def why_not(result: RevisionResult) -> str:
    refusal = f"{_refused(result.reason)} The patch is as it was."
    return refusal if result.accepted is False else result.reason or ""


def changed(
    lead: str, result: RevisionResult, attempt: PatchAttempt | None, number: int
) -> list[Block]:
    """The answer to `accept`, `skip` or `rebase`."""
    assert attempt is not None
    lead = "Nothing to do." if result.unchanged else lead
    link = ("Commit", result.url) if result.url else None
    text = ticked(f"{attempt.summary} That is in {_where(result)}.")
    blocks: list[Block] = [Paragraph(text, lead, link), *waivers_of(attempt)]
    blocks += [Listing(attempt.patch, "diff")] if attempt.waivers else []
    return blocks + _unpublished([result], number)


def push_judged(attempt: PatchAttempt) -> list[Block]:
    commit = code((attempt.pushed or "")[:10])
    if attempt.judgement is None or attempt.judgement.refusal is None:
        return [Paragraph("It passed the gate.", f"{commit} is the patch now.")]
    lead = f"{commit}, by {attempt.author}, has no proof."
    if why := why_unfinished(attempt):
        return [*said(f"The gate could not judge it. {why}", lead), *said(JUDGE_AGAIN)]
    return [
        *said(_refused(attempt.judgement.refusal), lead),
        *said("It stays on the branch. Push a correction, or give one with `/agent fix`."),
    ]
