"""`/agent rerun`: run the test again, without and with the patch. That may refute the patch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from triage.analysis.facts.command_arguments import RerunArguments, parse_rerun
from triage.analysis.facts.results import Facts, PatchAttempt
from triage.analysis.facts.stages import Stage
from triage.analysis.gate.before_after import run_keys
from triage.analysis.gate.checks import Check
from triage.analysis.gate.phrases import describe_outcome
from triage.analysis.jobs.arms import Arm, Tally
from triage.analysis.jobs.experiments import SearchResult
from triage.analysis.jobs.spec import BudgetSpent
from triage.base.document import Block, Paragraph
from triage.base.errors import InputError
from triage.base.text import count, short_name
from triage.investigation.context import StepContext
from triage.investigation.patch_history import HOLDS_ON_A_RERUN
from triage.investigation.steps.reproduce import reproduction_step
from triage.reports.machines import runs_moved
from triage.reports.replies import sentence
from triage.reports.tables import record_grid
from triage.service.fleet.routing import context_on_runner
from triage.service.review.iterations import (
    REPEAT_STRIDE,
    ActiveIteration,
    Refused,
    commit_asked_about,
)
from triage.service.review.patch_gate import require_sandbox, store_patch, why_cut_short
from triage.service.runtime.requests import request_new_round
from triage.store.queries.investigations import Investigation
from triage.store.queries.transitions import StepResult, record_step
from triage.store.tables.commands import CommandRow

USUAL_RUNS = 10
_SEEDS = 2**32 - REPEAT_STRIDE
# The share of the runner time that is planned for. The estimate rests on the cheapest run.
_PLANNED = 0.75


@dataclass(frozen=True)
class RerunResult:
    """One test's new runs."""

    without: Tally
    patched: Tally | None = None

    @property
    def refutes(self) -> bool:
        """Whether the patch failed. Another error that also occurs without it does not count."""
        if self.patched is None:
            return False
        otherwise = [side.count("failed-otherwise") for side in (self.patched, self.without)]
        return bool(self.patched.failed or (otherwise[0] and not otherwise[1]))


def run(iteration: ActiveIteration, command: CommandRow) -> list[Block]:
    asked = parse_rerun(command.text) or RerunArguments()
    investigation = iteration.ctx.investigation()
    ended = investigation.facts.conclusion
    lacks_runs = not all(part.facts.reproduction for part in investigation.parts)
    if investigation.stage == Stage.FINISHED and (lacks_runs or (ended and ended.retry)):
        return _start_again(iteration, asked.runner)
    if lacks_runs:
        raise Refused("The test has never run here, so there are no runs to repeat.")
    try:
        return _run_again(iteration, investigation, asked, commit_asked_about(iteration, command))
    except BudgetSpent as error:
        raise Refused(why_cut_short(error, "Its runs were not counted; ask for fewer.")) from None


def _start_again(iteration: ActiveIteration, runner: str | None) -> list[Block]:
    text = "It ended before it had an answer, so the investigation starts again."
    if runner:
        text += f" It goes to the runner most like CI's, which may not be {runner}."
    with iteration.transaction() as (session, row):
        request_new_round(session, row, "asked to run it again", iteration.actor)
        iteration.finish(session, reply := sentence(text))
    return reply


def _run_again(
    iteration: ActiveIteration,
    investigation: Investigation,
    asked: RerunArguments,
    about_commit: list[Block],
) -> list[Block]:
    ctx, runner, wanted = iteration.ctx, asked.runner, asked.times or USUAL_RUNS
    times = min(wanted, ctx.section.review.reruns)
    since = iteration.started_at
    try:
        context = context_on_runner(ctx, runner, since) if runner else iteration.context()
    except InputError as error:
        raise Refused(f"{error}.") from None
    made = []
    for facts in (part.facts for part in investigation.parts):
        arm = _arm(iteration, facts, investigation.base, times)
        made.append(_compare(context, investigation, facts, arm))
    step = None if runner else _first_failure(context, investigation, made[0])
    reply = [_headline(made, runner), *_details(made, ctx.investigation(), wanted, times, step)]
    if context.moved and not runner:
        reply.append(Paragraph(runs_moved(context.moved)))
    reply += about_commit
    with iteration.transaction() as (session, row):
        stored = iteration.row(session)
        stored.verdict = _verdict(made)
        if refuted := _refuted_patch(investigation, made, runner):
            stored.patch_id = store_patch(session, row, refuted, iteration.actor).id
        elif step:
            row.outcome = None
            record_step(session, row, step)
            ctx.recheck_in(0)
        iteration.finish(session, reply)
    return reply


def _arm(iteration: ActiveIteration, facts: Facts, base: str, times: int) -> Arm:
    """Return the failing conditions, or else those most like CI's, with new repeats and seeds."""
    assert facts.reproduction is not None
    if facts.cause is None:
        arm = replace(facts.reproduction.on_main.tallies[0].arm, vary=("seed",))
    else:
        arm = facts.cause.failing.arm
        arm = arm if facts.fixed_since else arm.but(commit=base)
    offset, old = iteration.id * REPEAT_STRIDE, arm.conditions
    varied = (name for name in ("seed", "hash_seed") if name in arm.vary)
    seeds = {name: (getattr(old, name) + offset) % _SEEDS for name in varied}
    conditions = replace(old, repeat=old.repeat + offset, **seeds)
    return Arm(arm.label, conditions, vary=arm.vary).but(runs=times, fresh=True)


def _compare(
    context: StepContext, investigation: Investigation, facts: Facts, arm: Arm
) -> RerunResult:
    """Run one test without the patch and, unless that is only a skip, with it."""
    arms, current = [arm], investigation.current
    if current and not current.is_skip:
        require_sandbox(context, current)
        patched = {"commit": investigation.base, "patches": (current.patch,), "lift": ()}
        arms.append(arm.but(f"with the patch, {arm.label}", None, **patched))
    # Fewer runs that are counted say more than a job that is cut off.
    seconds = context.job_config.limits.runner_minutes * 60 * _PLANNED
    share = seconds / (len(arms) * len(investigation.parts))
    return RerunResult(*context.case(facts).compare(*(replace(a, seconds=share) for a in arms)))


def _first_failure(
    context: StepContext, investigation: Investigation, made: RerunResult
) -> StepResult | None:
    """Return the step that starts the diagnosis, if these runs are the first to fail."""
    facts, known = investigation.facts, investigation.facts.reproduction
    if investigation.stage != Stage.FINISHED or facts.cause or not (known and made.without.failed):
        return None
    found = SearchResult((*known.on_main.tallies, made.without), made.without)
    step = reproduction_step(context, facts, replace(known, on_main=found))
    return replace(step, facts=step.facts | {"conclusion": None})


def _refuted_patch(
    investigation: Investigation, made: Sequence[RerunResult], runner: str | None
) -> PatchAttempt | None:
    """Return the current patch with its proof withdrawn, if a test failed with it."""
    fix, refuting = investigation.current, next((each for each in made if each.refutes), None)
    if not (fix and fix.judgement and refuting and refuting.patched):
        return None
    detail, runs = _refutation(refuting, runner), run_keys(refuting.patched)
    checks = (Check(HOLDS_ON_A_RERUN, False, detail, True, runs),)
    # The other checks rest on passes that have turned out to be chance.
    judgement = replace(fix.judgement, checks=checks, remarks=(), after_as_found=None)
    judgement = replace(judgement, after=made[0].patched)
    return replace(fix, id=None, judgement=judgement, stands=True, base=investigation.base)


def _verdict(reruns: Sequence[RerunResult]) -> str:
    if any(each.refutes for each in reruns):
        return "refuted"
    patched = [each.patched for each in reruns if each.patched]
    if not patched:
        return "failed" if any(each.without.failed for each in reruns) else "inconclusive"
    always_passed = all(tally.passed == len(tally.runs) for tally in patched)
    return "held" if always_passed and all(e.without.failed for e in reruns) else "inconclusive"


def _refutation(rerun: RerunResult, runner: str | None) -> str:
    patched = rerun.patched
    assert patched is not None
    failed = patched.failed + patched.count("failed-otherwise")
    return (
        f"With the patch, {short_name(patched.arm.conditions.target)} failed {failed} of "
        f"{count(len(patched.runs), 'new run')}{f' on {runner}' if runner else ''}: "
        f"it {describe_outcome(patched.failure or patched.other)}."
    )


def _headline(reruns: Sequence[RerunResult], runner: str | None) -> Paragraph:
    if refuting := next((each for each in reruns if each.refutes), None):
        text = f"{_refutation(refuting, runner)} It is no longer called a proved fix."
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
    if _verdict(reruns) == "held":
        return Paragraph(text, f"The patch held{there}.")
    return Paragraph(text, f"These runs{there} show nothing about the patch.")


def _details(
    reruns: Sequence[RerunResult],
    investigation: Investigation,
    wanted: int,
    made: int,
    diagnosis: StepResult | None,
) -> list[Block]:
    tallies = [tally for each in reruns for tally in (each.without, each.patched) if tally]
    note = "Each run was a new process."
    note += f" One command makes at most {made} a side (review.reruns)." * (wanted > made)
    cut_off = any(len(tally.runs) < made and (tally.passed or tally.failed) for tally in tallies)
    note += f" The runner time did not allow all {made} a side (limits.runner_minutes)." * cut_off
    note += " That reproduces the failure, so the diagnosis starts." * bool(diagnosis)
    return [record_grid(tallies, investigation), Paragraph(note)]
