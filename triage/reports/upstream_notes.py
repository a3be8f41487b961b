"""What is said about an approval, a landing and CI: answers, and comments that need a person."""

from triage.base.document import Block, Listing, Paragraph, code, listed
from triage.reports.markdown import markdown
from triage.reports.upstream_text import approved_body, closing_lines
from triage.store.tables.landings import UNSOUND, ApprovalRow, CiJobRow, LandingRow

AGAIN = f"Read the status comment, then say {code('/agent lgtm')} again."
NO_DRAFT = "There is no open draft pull request with a proved patch."
NOT_PUBLISHING = f"Nothing is written to GitHub until the repository has {code('publish = true')}."
NO_UPSTREAM = "It is not on record which repository the source came from."
NO_WORDS = (
    "This project asks for a person's own words beside machine-written text. Say "
    f"{code('/agent lgtm YOUR WORDS')}; they will open the pull request's description."
)
TOO_MANY_WORDS = "Those words are too long for a pull request's description. Shorten them."
TEXT_CHANGED = f"The text for upstream changed, or was first shown, after you wrote this. {AGAIN}"
NOT_SHOWN = f"The status comment did not show the text for upstream when you wrote this. {AGAIN}"
_WAYS = {
    "merge-button": "by the merge button",
    "merge-bot": "by a merge bot",
    "sync": "by an internal sync",
    "reland": "again, by undoing its revert",
}
_EXCERPT_LINES, _EXCERPT_WIDTH = 60, 300


def not_in_review(stage: str) -> str:
    return f"Only a patch in review can be approved, and this one's stage is {code(stage)}."


def commit_changed(commit: str) -> str:
    return f"The draft moved to {code(commit[:10])} after you wrote this. {AGAIN}"


def not_proved(head: str) -> str:
    return (
        f"The draft's head, {code(head[:10])}, is not the commit that passed the gate. "
        "Approve it once the status comment shows that it has passed."
    )


def foreign_base(base: str, repository: str) -> str:
    return (
        f"The patch lies on {code(base[:10])}, which is not on the main branch of "
        f"{code(repository)}, so other commits would go with it. Say {code('/agent rebase')}."
    )


def closed_upstream(number: int) -> str:
    return f"Upstream's pull request {number} was closed. Reopen it first; no second one is opened."


def diverged(branch: str, tip: str) -> str:
    return (
        f"The upstream pull request has someone's commit {code(tip[:10])}, which the draft lacks "
        f"and this would drop. Merge {code(branch)} into the draft's branch, then approve that."
    )


def rejected(reason: str) -> str:
    return f"It could not be sent upstream: {reason}. Put that right, and approve it again."


def refusal(reason: str) -> str:
    return markdown([Paragraph(reason, "Not approved.")])


def approved(approval: ApprovalRow, url: str | None, *, text_is_set: bool) -> str:
    lead, link = f"Approved {code(approval.commit[:10])}.", ("Upstream pull request", url or "")
    if text_is_set:
        text = "It is upstream with the text shown. A later push voids this. Merging is up to you."
        return markdown([Paragraph(text, lead, link)])
    # In a comment these are defused, and a copy of them would close nothing.
    closing = closing_lines(approval)
    rest = approved_body(approval).replace(f"{closing}\n\n", "", 1 if closing else 0)
    if url is None:
        link = ("Open the pull request", approval.compare_url or "")
        text = "triage may not open a pull request upstream, but will follow one that you open."
        text += " Paste the text below at the top of its description."
    else:
        text = "The commit is upstream, but triage may not edit the description. Set it to the "
        text += "text below"
        text += f", and type {listed(map(code, closing.splitlines()))}." if closing else "."
    return markdown([Paragraph(text, lead, link), Listing(rest, "markdown")])


def cannot_retract(approval: ApprovalRow, url: str) -> str:
    text = (
        f"The approval of {code(approval.commit[:10])} is void, since {approval.voided_because}, "
        "but triage may not edit the upstream description. Please remove the approval from it."
    )
    text += " Do not merge it." * (approval.voided_because in UNSOUND)
    return markdown([Paragraph(text, link=("Upstream pull request", url))])


def label_wanted(labels: list[str]) -> str:
    return (
        f"Please add {listed(map(code, labels))} to the upstream pull request: that starts CI "
        "where the test failed, and triage may not set labels there."
    )


def new_failure(job: CiJobRow) -> str:
    """The text of a `fix`. With the margin, no line of the log reads as a command or a diff."""
    lines = (job.excerpt or "").splitlines()[:_EXCERPT_LINES]
    quoted = "\n".join(f"| {line[:_EXCERPT_WIDTH].replace('```', '` ` `')}" for line in lines)
    text = f"the new failure of CI's job {code(job.name[:200])} on {code(job.commit[:10])}."
    return "fix " + markdown([Paragraph(f"{text} {job.reason} Its log shows:"), Listing(quoted)])


def landing_blocks(landing: LandingRow) -> list[Block]:
    landed = f"as {code(landing.commit[:10])}, {_WAYS[landing.way]}."
    if landing.reverted_by:
        text = f"It had landed {landed} {code(landing.reverted_by[:10])} undid that."
        return [Paragraph(f"{text} Find out why before approving it again.", "Reverted.")]
    leads = {True: "It held.", False: "It did not hold.", None: "Not shown to hold."}
    link = ("The issue", landing.disabled_by) if landing.disabled_by else None
    reason = landing.reason or "The failing conditions have yet to run on the new main."
    return [Paragraph(landed, "Landed"), Paragraph(reason, leads[landing.held], link)]


def landing_news(landing: LandingRow, state: str) -> str:
    blocks = landing_blocks(landing)
    if state == "landed":
        text = "This draft has done its job. The status comment will say whether the fix holds."
        blocks = [blocks[0], Paragraph(text)]
    return markdown(reversed(blocks) if state == "not-held" else blocks)
