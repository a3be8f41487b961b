"""Verdicts for a patch that is not a proved fix: waived, skipping or unproved."""

from collections.abc import Iterator
from itertools import groupby

from triage.analysis.facts.results import PatchAttempt
from triage.base.document import Paragraph, code, listed, ticked
from triage.reports.patch_review import why_unfinished


def waivers_of(attempt: PatchAttempt) -> Iterator[Paragraph]:
    """Name each waived check, who waived it and why."""
    for (actor, command, reason), waivers in groupby(
        attempt.waivers, lambda waiver: (waiver.actor, waiver.command, waiver.reason)
    ):
        checks = listed(repr(waiver.check) for waiver in waivers)
        said = f" Their reason: {reason}" if reason else ""
        yield Paragraph(f"{checks}, with {code(f'/agent {command}')}.{said}", f"Waived by {actor}:")


def skipped(attempt: PatchAttempt, names: str) -> Iterator[Paragraph]:
    yield Paragraph(ticked(attempt.summary), f"Not a fix: this only skips {names}.")
    yield from waivers_of(attempt)


def unproved(attempt: PatchAttempt, names: str) -> Iterator[Paragraph]:
    subject = "The patch"
    if attempt.pushed:
        subject = f"Commit {code(attempt.pushed[:10])}, by {attempt.author},"
    refusal = attempt.judgement and attempt.judgement.refusal
    text = f"did not pass the check {ticked(refusal)}" if refusal else "has yet to pass the gate."
    if why := why_unfinished(attempt):
        text = f"could not be put through the gate. {ticked(why)}"
    yield Paragraph(f"{subject} {text}", f"No proved fix for {names}.")
