"""The text of the upstream pull request. The same evidence always gives the same text."""

import re
from collections.abc import Iterable
from itertools import takewhile

from triage.base.document import Block, Folded, Paragraph, code, ticked
from triage.base.text import count
from triage.reports import tables
from triage.reports.markdown import markdown
from triage.reports.report import report_of
from triage.store.queries.coverage import coverage_of, is_skip
from triage.store.queries.investigations import Investigation
from triage.store.tables.landings import UNSOUND, ApprovalRow

# A comment must be able to show the text and the approver's words whole, in one listing.
MOST_CHARACTERS = 14_000
MOST_WORDS_CHARACTERS = 5_000


def offered_body(investigation: Investigation, *, labelled: bool) -> str:
    """Write the description, without the approver's words and the approval itself."""
    fixes, notes = _issues(investigation)
    # The folded parts hold costs and run numbers, which change and mean nothing upstream.
    blocks = report_of(investigation, with_patch=False)
    report: list[Block] = [block for block in blocks if not isinstance(block, Folded)]
    if judgement := investigation.fix and investigation.fix.judgement:
        report.append(Folded("The gate's checks", tables.gate_blocks(judgement, {})))
    origin = Paragraph("Written by triage, a program, from its records.")
    lines = [*fixes, "", "### Agent details", ""] if labelled else [*fixes, ""]
    margin = "> " if labelled else ""
    for block in (origin, *notes, *report):
        more = [f"{margin}{line}".rstrip() for line in markdown([block]).split("\n")]
        if len("\n".join([*lines, *more])) <= MOST_CHARACTERS:
            lines += more
    return "\n".join(lines[:-1]).strip()


def approved_body(approval: ApprovalRow) -> str:
    """Write the whole description: the approver's words, the approval and the offered text."""
    paragraphs = filter(str.strip, re.split(r"\n\s*\n", approval.words))
    words = markdown(Paragraph(ticked(text)) for text in paragraphs).strip()
    return "\n\n".join(filter(None, (words, claim(approval), approval.body)))


def closing_lines(approval: ApprovalRow) -> str:
    """Return the description's `Fixes` lines."""
    return "\n".join(takewhile(lambda line: line.startswith("Fixes "), approval.body.splitlines()))


def claim(approval: ApprovalRow) -> str:
    """Return the sentence that says who approved which commit."""
    text = f"{code(approval.approver)} approved commit {code(approval.commit[:10])} and this text."
    return markdown([Paragraph(text)]).strip()


def added_below(description: str, approvals: Iterable[ApprovalRow]) -> str:
    """Return what others wrote below our text, for the first approval whose text is there."""
    for approval in approvals:
        ours = approval.body.removeprefix(closing_lines(approval)).strip()
        if ours in description:
            below = description.partition(ours)[2]
            return _without(closing_lines(approval).splitlines(), below).rstrip()
    return ""


def retracted(description: str, approval: ApprovalRow) -> str:
    """Return a description without its approval. Only our own lines change."""
    text = (
        f"The approval of commit {code(approval.commit[:10])} is void: {approval.voided_because}."
    )
    if approval.voided_because not in UNSOUND:
        note = Paragraph(f"{text} This text describes that commit.", "Not approved.")
        return description.replace(claim(approval), markdown([note]).strip())
    text += " The text below was written before that was known."
    warning = markdown([Paragraph(text, "Not approved. Do not merge.")]).strip()
    # A merge must not close the issue, and so enable the test, on the strength of that proof.
    ours = (warning, claim(approval), *closing_lines(approval).splitlines())
    return f"{warning}\n\n{_without(ours, description)}"


def _without(lines: Iterable[str], text: str) -> str:
    for line in lines:
        text = re.sub(rf"(?m)^{re.escape(line)}$\n*", "", text)
    return text


def _issues(investigation: Investigation) -> tuple[list[str], list[Block]]:
    """Return the lines that close issues, and notes on why the others stay open."""
    home = (investigation.facts.request.repository or "").lower()
    fixes: list[str] = []
    notes: list[Block] = []
    for coverage in coverage_of(investigation):
        issue = coverage.issue
        where = "" if (issue.repository or "").lower() == home else issue.repository
        if not issue.tests:
            # A skip cited it. It names no test, and may be about much more than this one.
            continue
        if is_skip(investigation):
            why = "This skips the test and does not repair it"
        elif coverage.unproved:
            why = f"This patch is not proved for {count(coverage.unproved, 'other test')} there"
        else:
            # One keyword for each issue and exactly one space, or PyTorch's CI does not see it.
            fixes.append(f"Fixes {where}#{issue.number}")
            continue
        link = (f"Issue {issue.number}", issue.url) if issue.url else None
        notes.append(Paragraph(f"{why}.", f"Issue {issue.number} stays open.", link))
    return fixes, notes
