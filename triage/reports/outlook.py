"""The top of an investigation's page: the report's verdict, and the next step at this stage."""

from collections.abc import Iterator

from triage.investigation.stages import WORKING, Event, Stage
from triage.reports.document import Paragraph, code, short_name, ticked
from triage.reports.machines import machine_finding
from triage.reports.report import cause_found
from triage.reports.review_status import way_forward
from triage.reports.reviews import review_of
from triage.reports.verdicts import verdict_of
from triage.store.reading import Standing

NEXT_STEP = "Next step."
_DOING = {
    Stage.QUEUED: "is queued. Its evidence has not been read yet",
    Stage.LOCATING: "is being looked up on main",
    Stage.REPRODUCING: "is being run, to bring its failure back",
    Stage.DIAGNOSING: "has failed here, and the cause is being narrowed down",
    Stage.REPAIRING: "has been diagnosed as far as the runs allow, and a patch is being sought",
    Stage.PROVING: "has a patch, which the gate is now testing",
}


def verdict(standing: Standing) -> list[Paragraph]:
    dossier = standing.dossier
    if dossier.request.submission and standing.stage not in _DOING:
        return [block for block in review_of(standing)[:1] if isinstance(block, Paragraph)]
    found = list(_state(standing))
    if standing.outcome:
        found += (block for block in verdict_of(standing) if block.lead != NEXT_STEP)
    return [*found, *filter(None, [machine_finding(dossier)]), *cause_found(dossier)]


def _state(standing: Standing) -> Iterator[Paragraph]:
    if doing := _DOING.get(standing.stage):
        name = code(short_name(standing.dossier.test_name or "The patch"))
        lead = "The verdict below is the last round's." if standing.outcome else "No verdict yet."
        yield Paragraph(f"{name} {doing}.", lead)
    elif standing.stage == Stage.STOPPED:
        stop = [move for move in standing.transitions if move.event == Event.STOPPED][-1]
        yield Paragraph(f"Reason: {stop.reason}", f"Stopped by {stop.actor}.")


def next_step(standing: Standing, *, paused: bool, served: bool) -> Paragraph | None:
    """`served` says that the service has it on its agenda."""
    stage = standing.stage
    if paused:
        return Paragraph("It is paused: nothing runs, and nothing is pushed. Resume it to go on.")
    if stage == Stage.STOPPED:
        return Paragraph("None. Resume it to start again.")
    if stage in (Stage.QUEUED, *WORKING):
        by_hand = "If no process is working on it, the command that began it goes on from here."
        return Paragraph("None for you yet: the service is on it." if served else by_hand)
    if standing.dossier.request.submission:
        return None
    if stage != Stage.LANDED and not standing.fix:
        steps = (block.text for block in verdict_of(standing) if block.lead == NEXT_STEP)
        return Paragraph(next(steps, None) or ticked(way_forward(standing)))
    return _for_a_patch(standing)


def _for_a_patch(standing: Standing) -> Paragraph:
    if standing.stage in (Stage.PROVED, Stage.FINISHED):
        apply = code(f"triage show {standing.id} --patch | git apply")
        return Paragraph(f"Read the patch and its checks. To take it: {apply}.")
    if standing.stage == Stage.IN_REVIEW:
        text = "Review the patch, then approve it or say what to change."
        return Paragraph(text, "", ("Open the draft", standing.pull_request or ""))
    if standing.stage == Stage.UPSTREAM:
        return Paragraph("It is approved, and waits for the project's own review and merge.")
    return Paragraph("The patch has landed. Whether it has held is under CI and landing.")
