"""Tables of run counts and of the gate's checks."""

from collections.abc import Iterable, Mapping
from itertools import groupby

from triage.analysis.diagnosis.split import HALF_LABEL
from triage.analysis.gate.checks import Check, Judgement
from triage.analysis.jobs.arms import Tally
from triage.base.document import Block, Bullets, Grid, code, ticked
from triage.reports.causes import rate_of
from triage.store.queries.investigations import Investigation

MOST_RANGES = 4
_RESULTS = {True: "passed", False: "REFUSED", None: "not checked"}


def run_numbers(keys: Iterable[str], run_ids: Mapping[str, int]) -> str:
    """Format the runs' ids as ranges, such as "3-7, 12"."""
    numbers = sorted({run_ids[key] for key in keys if key in run_ids})
    consecutive = groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    runs = ([number for _, number in group] for _, group in consecutive)
    ranges = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    return ", ".join(ranges[:MOST_RANGES]) + " and more" * (len(ranges) > MOST_RANGES)


def version_of(tally: Tally, main: str) -> str:
    """Name the code that a tally ran: main, patched, split or a commit."""
    conditions = tally.arm.conditions
    if tally.arm.label.endswith(HALF_LABEL):
        return "split"
    if any(conditions.patches):
        return "patched"
    return "main" if conditions.commit == main else code(conditions.commit[:10])


def failures_of(tally: Tally) -> str:
    """Count the failures, as in "3 of 20; 1 skipped"."""
    others = {
        "failed in another way": tally.count("failed-otherwise"),
        "skipped": tally.count("skipped"),
        "did not run": tally.count("not-run"),
    }
    notes = [f"{number} {what}" for what, number in others.items() if number]
    return "; ".join([f"{tally.failed} of {len(tally.runs)}", *notes])


def _failures_and_rate(tally: Tally) -> str:
    if not 0 < tally.failed < len(tally.runs):
        return failures_of(tally)
    return f"{failures_of(tally)}, a rate of {rate_of(tally)} at 95% confidence"


def result_grid(tallies: Iterable[Tally], main: str) -> Grid:
    """Build the report's main table, with a rate wherever the test failed only sometimes."""
    rows = [
        (
            version_of(tally, main),
            tally.arm.label.removeprefix("with the patch, "),
            _failures_and_rate(tally),
        )
        for tally in tallies
        if tally.runs
    ]
    return Grid(("Code", "Conditions", "Runs failed"), tuple(rows))


def record_grid(tallies: Iterable[Tally], investigation: Investigation, main: str = "") -> Grid:
    """Build a table with the numbers of the stored runs. `main` defaults to the patch's base."""
    rows = (
        (
            version_of(tally, main or investigation.base),
            tally.arm.label,
            failures_of(tally),
            str(sum(not run.forked for run in tally.runs)),
            run_numbers((run.key for run in tally.runs), investigation.run_ids) or "none",
        )
        for tally in tallies
    )
    header = ("Code", "Conditions", "Runs failed", "In a new process", "Stored runs")
    return Grid(header, tuple(dict.fromkeys(rows)))


def evidence_of(check: Check, run_ids: Mapping[str, int]) -> str:
    numbers = run_numbers(check.runs, run_ids)
    return ticked(check.detail) + (f" Runs {numbers}." if numbers else "")


def gate_blocks(judgement: Judgement, run_ids: Mapping[str, int]) -> tuple[Block, ...]:
    """Build the table of the gate's checks, followed by its remarks."""
    rows = []
    for check in judgement.checks:
        result = "REFUSED, not checked" if check.refuses and check.passed is None else None
        result = f"WAIVED by {check.waived_by}" if check.waived_by else result
        rows.append((check.name, result or _RESULTS[check.passed], evidence_of(check, run_ids)))
    grid = Grid(("Check", "Result", "Evidence"), tuple(rows))
    return (grid, Bullets(tuple(map(ticked, judgement.remarks)))) if judgement.remarks else (grid,)
