"""The report on someone's patch."""

from triage.proof.checks import Check, Judgement
from triage.reports.document import Block, Paragraph, count, listed
from triage.reports.tables import gate_blocks
from triage.store.reading import Standing


def judgement_of(standing: Standing) -> Judgement:
    """The gate's answer, or a refusal where the work ended before it gave one."""
    dossier = standing.dossier
    if dossier.attempts and dossier.attempts[-1].judgement:
        return dossier.attempts[-1].judgement
    reason = dossier.conclusion.reason if dossier.conclusion else None
    return Judgement((Check("finished", None, reason or "The review has not ended.", True),))


def review_of(standing: Standing) -> list[Block]:
    return review_blocks(judgement_of(standing), standing)


def review_blocks(judgement: Judgement, standing: Standing) -> list[Block]:
    waived = [f"{c.name!r} by {c.waived_by}" for c in judgement.checks if c.waived_by]
    refusals = [repr(check.name) for check in judgement.checks if check.refuses]
    gaps = sum(check.passed is None for check in judgement.checks)
    if refusals:
        verdict = Paragraph(f"It did not pass {listed(refusals)}.", "Refused.")
    elif waived:
        verdict = Paragraph(f"Waived: {listed(waived)}.", "Accepted, on a waiver.")
    else:
        text = f"{count(gaps, 'check')} could not be made." if gaps else "It passed every check."
        verdict = Paragraph(text, "Accepted.")
    return [verdict, *gate_blocks(judgement, standing.run_ids)]
