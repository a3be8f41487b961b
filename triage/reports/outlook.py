"""The top of an investigation's page: the report's verdict, and the next step at this stage."""

from collections.abc import Iterator

from triage.investigation.stages import IN_A_ROUND, Event, Stage
from triage.reports.document import Block, Paragraph, code, listed, ticked
from triage.reports.machines import machine_finding
from triage.reports.report import cause_found
from triage.reports.review_status import way_forward
from triage.reports.upstream_notes import label_wanted, landing_blocks
from triage.reports.verdicts import verdict_of
from triage.reports.verifications import verdict_for
from triage.store.errands import Errand
from triage.store.landings import LandingRow
from triage.store.reading import Standing

NEXT_STEP = "Next step."
_DOING = {
    Stage.QUEUED: "the queue. The issue and its evidence are read next",
    Stage.LOCATING: "finding the test on main",
    Stage.REPRODUCING: "running the test to bring its failure back",
    Stage.DIAGNOSING: "narrowing down the cause: the test has failed here",
    Stage.REPAIRING: "looking for a patch",
    Stage.PROVING: "putting a patch through the gate",
}


def verdict(standing: Standing, landing: LandingRow | None) -> list[Block]:
    found, landed = _finding(standing), landing_blocks(landing) if landing else []
    # What happened on main outranks the proof.
    undone = landing and (landing.held is False or landing.reverted_at)
    return [*reversed(landed), *found] if undone else [*found, *landed]


def _finding(standing: Standing) -> list[Paragraph]:
    dossier = standing.dossier
    if dossier.request.submission and standing.stage not in _DOING:
        return [verdict_for(standing)]
    found = list(_state(standing))
    if standing.outcome:
        found += (block for block in verdict_of(standing) if block.lead != NEXT_STEP)
    return [*found, *filter(None, [machine_finding(dossier)]), *cause_found(dossier)]


def _state(standing: Standing) -> Iterator[Paragraph]:
    if doing := _DOING.get(standing.stage):
        lead = "The verdict below is the last round's." if standing.outcome else "No verdict yet."
        yield Paragraph(f"The work has come as far as {doing}.", lead)
    elif standing.stage == Stage.STOPPED:
        stop = [move for move in standing.transitions if move.event == Event.STOPPED][-1]
        yield Paragraph(f"Reason: {stop.reason}", f"Stopped by {stop.actor}.")


def next_step(
    standing: Standing,
    landing: LandingRow | None,
    errand: Errand | None,
    *,
    paused: bool,
    served: bool,
) -> Paragraph | None:
    """`served` says that the service has it on its agenda."""
    stage = standing.stage
    if stage == Stage.STOPPED:
        return Paragraph("None. Resume it to start again.")
    if paused:
        return Paragraph("It is paused: nothing runs, and nothing is pushed. Resume it to go on.")
    if stage in IN_A_ROUND:
        by_hand = "If no process is working on it, the command that began it goes on from here."
        return Paragraph("None for you yet: the service is on it." if served else by_hand)
    if standing.dossier.request.submission:
        return None
    if stage != Stage.LANDED and not standing.fix:
        steps = (block.text for block in verdict_of(standing) if block.lead == NEXT_STEP)
        return Paragraph(next(steps, None) or ticked(way_forward(standing)))
    if errand and stage != Stage.LANDED:
        return _upstream(errand)
    if landing and landing.reverted_at:
        text = "Find out why it was reverted. Then revise it, approve it again or stop."
        return Paragraph(text, "", ("Open the draft", standing.pull_request or ""))
    if landing and landing.held is False:
        return Paragraph("Resume it to investigate again on today's main, or stop it.")
    return _for_a_patch(standing)


def _upstream(errand: Errand) -> Paragraph:
    if errand.kind == "open":
        text = "It is approved, but triage may not open it upstream. Its answer has the text."
        return Paragraph(text, "", ("Open the pull request", errand.url))
    jobs = listed([*map(code, errand.names[:3]), *["more"] * bool(errand.names[3:])])
    text = {
        "failure": f"Upstream's CI has a new failure, in {jobs}. Revise the patch, or stop.",
        "workflow": "A workflow on the upstream pull request waits for a maintainer's approval.",
        "label": label_wanted(list(errand.names)),
    }[errand.kind]
    return Paragraph(text, "", ("Upstream pull request", errand.url))


def _for_a_patch(standing: Standing) -> Paragraph:
    if standing.stage in (Stage.PROVED, Stage.FINISHED):
        apply = code(f"triage show {standing.id} --patch | git apply")
        return Paragraph(f"Read the patch and its checks. To take it: {apply}.")
    if standing.stage == Stage.IN_REVIEW:
        text = "Review the patch, then approve it or say what to change."
        return Paragraph(text, "", ("Open the draft", standing.pull_request or ""))
    if standing.stage == Stage.UPSTREAM:
        return Paragraph("It is approved, and waits for the project's own review and merge.")
    return Paragraph("The patch has landed. If its test is disabled again, the work starts anew.")
