"""A review's findings and iterations, for the status comment and for `triage show`."""

from collections.abc import Iterator, Sequence
from typing import Any

from triage.analysis.gate.phrases import clipped
from triage.base.document import Block, Folded, Grid, Paragraph, code, ticked
from triage.store.tables.iterations import FindingRow, IterationRow, last_round

MOST_SHOWN = 40


def excerpt(text: str) -> str:
    """Return the start of what someone wrote, without its blocks of code."""
    words, fence, rest = text.partition("```")
    language, _, text = rest.lstrip("`").partition("\n")
    if language.strip() != "suggestion" or words.strip():
        kind = "a suggested change" if language.strip() == "suggestion" else "code"
        return ticked(clipped(words, 100)) + f" ({kind})" * bool(fence)
    # Nothing else tells bare suggestions apart.
    first = text.partition("```")[0].strip().partition("\n")[0]
    return f"Suggests {code(clipped(first, 80))}" if first else "Suggests deleting lines"


def finding_label(finding: FindingRow) -> str:
    if finding.state == "open":
        return "Open" if finding.raised_in or finding.reason else "New"
    if finding.state == "declined":
        return "Declined"
    return "Answered" if finding.kind == "question" and not finding.resolved_by else "Resolved"


def _line(finding: FindingRow) -> Paragraph:
    text = f'{finding.author}: "{excerpt(finding.text).strip()}" {ticked(finding.reason or "")}'
    url = finding.proof_url or finding.url
    link = ("Commit" if finding.proof_url else "Comment", url) if url else None
    return Paragraph(text, f"{finding_label(finding)}.", link)


def _lines(findings: Sequence[FindingRow]) -> Iterator[Block]:
    yield from map(_line, findings[:MOST_SHOWN])
    if len(findings) > MOST_SHOWN:
        yield Paragraph(f"And {len(findings) - MOST_SHOWN} more, in {code('triage show --json')}.")


def finding_blocks(findings: list[FindingRow], iterations: list[IterationRow]) -> Iterator[Block]:
    """List the open findings, then those that the last round settled. Earlier ones are folded."""
    if not findings:
        return
    last = last_round(iterations)
    still_open = [finding for finding in findings if finding.state == "open"]
    settled = [finding for finding in findings if finding.state != "open"]
    addressed = sum(finding.state == "resolved" for finding in findings)
    yield Paragraph("", f"Findings: {addressed} of {len(findings)} addressed.")
    yield from _lines(still_open + [f for f in settled if (f.settled_in or 0) >= last])
    if earlier := [f for f in settled if (f.settled_in or 0) < last]:
        yield Folded("Settled before the last round", tuple(_lines(earlier)))


def _commits(iteration: IterationRow) -> str:
    commits = dict.fromkeys(filter(None, (iteration.commit_before, iteration.commit_after)))
    return " to ".join(code(commit[:10]) for commit in commits)


def iteration_blocks(iterations: list[IterationRow]) -> Iterator[Block]:
    """Show the iterations as a folded table."""
    rows = tuple(
        (
            str(each.number),
            each.actor,
            f"{each.kind} {excerpt(each.asked)}",
            _commits(each),
            str(each.runs or ""),
            each.verdict or ("" if each.finished_at else "under way"),
        )
        for each in iterations[-MOST_SHOWN:]
    )
    if rows:
        header = ("", "Who", "Asked", "Commit", "Runs", "Verdict")
        yield Folded("Review iterations", (Grid(header, rows),))


def iteration_json(iteration: IterationRow) -> dict[str, Any]:
    names = ("number", "actor", "kind", "asked", "commit_before", "commit_after", "runs")
    return {name: getattr(iteration, name) for name in (*names, "verdict", "reply")} | {
        "started_at": iteration.started_at.isoformat(),
        "finished_at": iteration.finished_at and iteration.finished_at.isoformat(),
    }


def finding_json(finding: FindingRow) -> dict[str, Any]:
    names = ("author", "kind", "text", "url", "state", "reason", "proof_url", "resolved_by")
    return {name: getattr(finding, name) for name in (*names, "raised_in", "settled_in")}
