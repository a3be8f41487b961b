"""Counts of runs as tables, each row pointing at its stored runs."""

from collections.abc import Iterable, Mapping
from itertools import groupby

from triage.analysis.diagnosis.split import HALF_LABEL
from triage.analysis.gate.checks import Judgement
from triage.analysis.jobs.arms import Tally
from triage.base.document import Block, Bullets, Grid, code, ticked
from triage.reports.causes import rate_of

MOST_RANGES = 4
_RESULTS = {True: "passed", False: "REFUSED", None: "not checked"}


def run_numbers(keys: Iterable[str], run_ids: Mapping[str, int]) -> str:
    numbers = sorted({run_ids[key] for key in keys if key in run_ids})
    runs = (
        [n for _, n in group] for _, group in groupby(enumerate(numbers), lambda p: p[1] - p[0])
    )
    ranges = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    return ", ".join(ranges[:MOST_RANGES]) + ", ..." * (len(ranges) > MOST_RANGES)


def version_of(tally: Tally, main: str) -> str:
    conditions = tally.arm.conditions
    if tally.arm.label.endswith(HALF_LABEL):
        return "split"
    if any(conditions.patches):
        return "patched"
    return "main" if conditions.commit == main else code(conditions.commit[:10])


def failures_of(tally: Tally) -> str:
    others = {
        "failed in another way": tally.count("failed-otherwise"),
        "skipped": tally.count("skipped"),
        "did not run": tally.count("not-run"),
    }
    notes = [f"{number} {what}" for what, number in others.items() if number]
    return "; ".join([f"{tally.failed} of {len(tally.runs)}", *notes])


def _fresh(tally: Tally) -> str:
    return str(sum(not run.forked for run in tally.runs))


def result_grid(tallies: Iterable[Tally], main: str) -> Grid:
    rows = [
        (
            version_of(tally, main),
            tally.arm.label.removeprefix("with the patch, "),
            failures_of(tally),
            rate_of(tally) if tally.failed else "",
            _fresh(tally),
        )
        for tally in tallies
        if tally.runs
    ]
    return Grid(("Code", "Test run", "Failed", "Rate (95% interval)", "Fresh"), tuple(rows))


def record_grid(tallies: Iterable[Tally], main: str, run_ids: Mapping[str, int]) -> Grid:
    rows = (
        (
            version_of(tally, main),
            tally.arm.label,
            failures_of(tally),
            run_numbers((run.key for run in tally.runs), run_ids),
        )
        for tally in tallies
    )
    return Grid(("Code", "Test run", "Failed", "Stored runs"), tuple(dict.fromkeys(rows)))


def gate_blocks(judgement: Judgement, run_ids: Mapping[str, int]) -> tuple[Block, ...]:
    rows = []
    for check in judgement.checks:
        numbers = run_numbers(check.runs, run_ids)
        result = "REFUSED, not checked" if check.refuses and check.passed is None else None
        result = f"WAIVED by {check.waived_by}" if check.waived_by else result
        evidence = ticked(check.detail) + (f" Runs {numbers}." if numbers else "")
        rows.append((check.name, result or _RESULTS[check.passed], evidence))
    grid = Grid(("Check", "Result", "Evidence"), tuple(rows))
    return (grid, Bullets(tuple(map(ticked, judgement.remarks)))) if judgement.remarks else (grid,)
