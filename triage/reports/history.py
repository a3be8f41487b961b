"""All that is stored of an investigation, for `triage show`."""

from collections.abc import Iterable

from triage.investigation.stages import Stage
from triage.reports.document import Block, Folded, Grid, Paragraph
from triage.reports.report import report_of
from triage.reports.reviews import review_of
from triage.reports.uncommitted import uncommitted_notice
from triage.store.reading import Standing
from triage.store.tables import RunRow


def stage_name(stage: str) -> str:
    """A patch that only passes the project's tests reaches the stage `proved` too."""
    return "patch ready" if stage == Stage.PROVED else stage


def full_report(standing: Standing) -> list[Block]:
    blocks = review_of(standing) if standing.dossier.request.submission else report_of(standing)
    blocks += uncommitted_notice(standing)
    moves = tuple(
        (f"{move.at:%Y-%m-%d %H:%M:%S}", stage_name(move.new_stage), move.reason[:200])
        for move in standing.transitions
    )
    blocks.append(Folded("History", (Grid(("When (UTC)", "Stage", "Reason"), moves),)))
    if standing.pull_request:
        blocks.append(Paragraph("Draft pull request:", link=("", standing.pull_request)))
    return blocks


def runs_grid(runs: Iterable[RunRow]) -> Grid:
    rows = (
        (
            str(run.id),
            run.trial["conditions"]["commit"][:10]
            + " patched" * ("patches" in run.trial["conditions"]),
            run.label,
            "fork" if run.trial.get("forked") else "fresh",
            run.verdict if run.target else "-",
            f"{run.seconds:.1f}",
        )
        for run in runs
    )
    return Grid(("Run", "Code", "What", "Process", "Result", "Seconds"), tuple(rows))
