"""The answers to `rerun` and `bisect`."""

from collections.abc import Sequence
from dataclasses import dataclass

from triage.analysis.diagnosis.cause import Cause
from triage.analysis.gate.phrases import describe_outcome
from triage.analysis.jobs.arms import Tally
from triage.base.document import Block, Paragraph, code
from triage.base.text import count, short_name
from triage.reports import causes, tables
from triage.store.queries.investigations import Investigation

NO_RUNS = "The test has never run here, so there are no runs to repeat."
NO_CAUSE = "There is no reproduced failure to bisect. `/agent rerun` tries again."


@dataclass(frozen=True)
class RerunResult:
    """One test's new runs."""

    without: Tally
    patched: Tally | None = None

    @property
    def refutes(self) -> bool:
        """A machine on which the test breaks in some other way anyhow says nothing of the patch."""
        if self.patched is None:
            return False
        otherwise = [side.count("failed-otherwise") for side in (self.patched, self.without)]
        return bool(self.patched.failed or (otherwise[0] and not otherwise[1]))


def started_again(runner: str | None) -> str:
    text = "It ended before it had an answer, so the investigation starts again."
    return text + f" It goes to the runner most like CI's, which may not be {runner}." * bool(
        runner
    )


def refutation(rerun: RerunResult, runner: str | None) -> str:
    patched = rerun.patched
    assert patched is not None
    failed = patched.failed + patched.count("failed-otherwise")
    return (
        f"With the patch, {short_name(patched.arm.conditions.target)} failed {failed} of "
        f"{count(len(patched.runs), 'new run')}{f' on {runner}' if runner else ''}: "
        f"it {describe_outcome(patched.failure or patched.other)}."
    )


def outcome_of(reruns: Sequence[RerunResult]) -> str:
    """What the iteration stores as its verdict."""
    if any(each.refutes for each in reruns):
        return "refuted"
    patched = [each.patched for each in reruns if each.patched]
    if not patched:
        return "failed" if any(each.without.failed for each in reruns) else "inconclusive"
    always_passed = all(tally.passed == len(tally.runs) for tally in patched)
    return "held" if always_passed and all(e.without.failed for e in reruns) else "inconclusive"


def _verdict(reruns: Sequence[RerunResult], runner: str | None) -> Paragraph:
    if refuting := next((each for each in reruns if each.refutes), None):
        text = f"{refutation(refuting, runner)} It is no longer called a proved fix."
        return Paragraph(text, "The patch did not hold.")
    there = f" on {runner}" if runner else ""
    failed = sum(each.without.failed for each in reruns)
    runs = count(sum(len(each.without.runs) for each in reruns), "new run")
    patched = [each.patched for each in reruns if each.patched]
    if not patched:
        text = "" if failed else "That does not show that it is safe to enable."
        return Paragraph(text, f"It failed {failed} of {runs}{there}.")
    passed, made = sum(t.passed for t in patched), sum(len(t.runs) for t in patched)
    text = f"It passed {passed} of {made} with the patch, and failed {failed} of {runs} without."
    if outcome_of(reruns) == "held":
        return Paragraph(text, f"The patch held{there}.")
    return Paragraph(text, f"These runs{there} show nothing about the patch.")


def reran(
    reruns: Sequence[RerunResult],
    investigation: Investigation,
    runner: str | None,
    asked: int,
    made: int,
    *,
    diagnosing: bool,
) -> list[Block]:
    tallies = [tally for each in reruns for tally in (each.without, each.patched) if tally]
    grid = tables.record_grid(tallies, investigation.base, investigation.run_ids)
    note = "Each run was a new process."
    note += f" One command makes at most {made} a side (review.reruns)." * (asked > made)
    hurried = any(len(tally.runs) < made and (tally.passed or tally.failed) for tally in tallies)
    note += f" The runner time did not allow all {made} a side (limits.runner_minutes)." * hurried
    note += " That reproduces the failure, so the diagnosis starts." * diagnosing
    return [_verdict(reruns, runner), grid, Paragraph(note)]


def bisected(cause: Cause, investigation: Investigation, *, is_new: bool) -> list[Block]:
    fixed = investigation.facts.fixed_since
    if cause.culprit:
        lead = (
            f"It {'has passed since' if fixed else 'began to fail at'} {causes.commit_of(cause)}."
        )
        verdict = Paragraph("" if is_new else "That is from the bisection already made.", lead)
    elif cause.turn and cause.turn.gap == "never-differed" and cause.turn.oldest:
        text = f"It fails so at {code(cause.turn.oldest[:10])}, the first commit with the test."
        verdict = Paragraph(text, "No commit broke it.")
    else:
        gaps = (
            gap for gap in causes.open_questions(cause, fixed) if gap.startswith("Which commit")
        )
        again = " The same command goes on from there."
        hurried = bool(cause.turn and cause.turn.gap == "out-of-time" and not fixed)
        verdict = Paragraph(next(gaps, "") + again * hurried, "Still unknown.")
    if not (cause.turn and cause.turn.tallies):
        return [verdict]
    return [
        verdict,
        tables.record_grid(cause.turn.tallies, investigation.base, investigation.run_ids),
    ]
