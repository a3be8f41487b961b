"""The record of whether a landed fix held. It is stored, as plain text."""

from collections.abc import Iterable

from triage.analysis.jobs.arms import Tally
from triage.base.text import count, short_name

SKIP = "The patch skips the test, so there is nothing to run."
NO_CONDITIONS = "No failing conditions are on record, so there is nothing to run."
OUT_OF_TIME = "The runner time ran out before the failing conditions had run on main."


def could_not_run(cause: str) -> str:
    return f"The failing conditions could not be run on main: {cause}."


def disabled_again(earlier: str | None) -> str:
    return "The test was disabled again." + (f" Before that: {earlier}" if earlier else "")


def record(main: str, tallies: Iterable[Tally]) -> str:
    return f"On main at {main[:10]}, {'; '.join(map(_counts, tallies))}."


def _counts(tally: Tally) -> str:
    others = {
        "failed as before": tally.failed,
        "failed in another way": tally.count("failed-otherwise"),
        "skipped it": tally.count("skipped"),
        "never reached it": tally.count("not-run"),
    }
    rest = ", ".join(f"{number} {what}" for what, number in others.items() if number)
    name, runs = short_name(tally.arm.conditions.target), count(len(tally.runs), "run")
    return f"{name} passed {tally.passed} of {runs} {tally.arm.label}" + f" ({rest})" * bool(rest)
