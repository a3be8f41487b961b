"""The report on someone's patch."""

from triage.investigation.dossier import Attempt
from triage.proof.checks import Check, Judgement
from triage.reports.document import Block, Paragraph, listed
from triage.reports.tables import gate_blocks
from triage.store.reading import Standing
from triage.text import count

_FINISHED = "finished"
ONLY_TESTS = (
    "Its change to the product passes the project's tests, and may be wrong on other inputs."
)


def unfinished(why: str) -> Judgement:
    """In place of the gate's answer, where its work was cut short."""
    return Judgement((Check(_FINISHED, None, why, True),))


def why_unfinished(attempt: Attempt) -> str | None:
    checks = attempt.judgement.checks if attempt.judgement else ()
    return next((check.detail for check in checks if check.name == _FINISHED), None)


def judgement_of(standing: Standing) -> Judgement:
    """The gate's answer, or a refusal where the work ended before it gave one."""
    dossier = standing.dossier
    if dossier.attempts and dossier.attempts[-1].judgement:
        return dossier.attempts[-1].judgement
    reason = dossier.conclusion.reason if dossier.conclusion else None
    return unfinished(reason or "The review has not ended.")


def review_of(standing: Standing) -> list[Block]:
    return review_blocks(judgement_of(standing), standing)


def review_blocks(judgement: Judgement, standing: Standing) -> list[Block]:
    return [verdict_in(judgement), *gate_blocks(judgement, standing.run_ids)]


def verdict_in(judgement: Judgement) -> Paragraph:
    waived = [f"{c.name!r} by {c.waived_by}" for c in judgement.checks if c.waived_by]
    refusals = [repr(check.name) for check in judgement.checks if check.refuses]
    gaps = sum(check.passed is None for check in judgement.checks)
    if refusals:
        return Paragraph(f"It did not pass {listed(refusals)}.", "Refused.")
    caveat = f" {ONLY_TESTS}" * judgement.only_passes_tests
    if waived:
        return Paragraph(f"Waived: {listed(waived)}.{caveat}", "Accepted, on a waiver.")
    text = f"{count(gaps, 'check')} could not be made." if gaps else "It passed every check."
    return Paragraph(text + caveat, "Accepted.")
