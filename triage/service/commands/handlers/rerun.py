"""`rerun` and `bisect`: more evidence, which may overturn what was claimed."""

from dataclasses import replace

from triage.analysis.causes.table import DETECTORS
from triage.analysis.diagnosis.history import with_history
from triage.analysis.facts.command_arguments import parse_rerun
from triage.analysis.facts.results import Facts
from triage.analysis.facts.stages import Stage
from triage.analysis.gate.before_after import run_keys
from triage.analysis.gate.checks import Check
from triage.analysis.jobs.arms import Arm
from triage.analysis.jobs.experiments import SearchResult
from triage.base.document import Block, Paragraph
from triage.base.errors import InputError
from triage.investigation.context import StepContext
from triage.investigation.groups import case_at, measure_failure
from triage.investigation.patch_history import HOLDS_ON_A_RERUN
from triage.investigation.steps.reproduce import reproduction_step
from triage.reports import replies, reruns
from triage.reports.machines import runs_moved, shows_nothing
from triage.reports.reruns import RerunResult
from triage.service.commands.handlers.verify import judge_again
from triage.service.fleet.routing import context_on_runner
from triage.service.review.iterations import ActiveIteration, Refused, commit_asked_about
from triage.service.review.patch_gate import require_sandbox, store_patch
from triage.service.runtime.requests import request_new_round
from triage.store.database import read_session
from triage.store.queries.investigations import Investigation
from triage.store.queries.transitions import StepResult, record_step, store_fact
from triage.store.tables.commands import CommandRow
from triage.store.tables.iterations import iterations_of

USUAL_RUNS = 10
# Equal conditions are never run twice, so each iteration counts its repeats and seeds from its own.
_STRIDE = 10_000
_SEEDS = 2**32 - _STRIDE
# Of a rerun's runner time. Its cost is judged by its cheapest run, so the rest is a margin.
_PLANNED = 0.75
_WENT_ALL_THE_WAY = "went all the way"


def _anew(arm: Arm, turn: ActiveIteration) -> Arm:
    offset, old = turn.id * _STRIDE, arm.conditions
    seeds = {
        name: (getattr(old, name) + offset) % _SEEDS
        for name in ("seed", "hash_seed")
        if name in arm.vary
    }
    conditions = replace(old, repeat=old.repeat + offset, **seeds)
    return Arm(arm.label, conditions, vary=arm.vary)


def _arm(facts: Facts, base: str) -> Arm:
    """The failing conditions, or else those most like CI's."""
    assert facts.reproduction is not None
    if facts.cause is None:
        return replace(facts.reproduction.on_main.tallies[0].arm, vary=("seed",))
    arm = facts.cause.failing.arm
    return arm if facts.fixed_since else arm.but(commit=base)


def rerun(turn: ActiveIteration, command: CommandRow) -> list[Block]:
    ctx, wish = turn.ctx, parse_rerun(command.text)
    investigation = ctx.investigation()
    ended = investigation.facts.conclusion
    lacks_runs = not all(part.facts.reproduction for part in investigation.parts)
    if investigation.stage == Stage.FINISHED and (lacks_runs or (ended and ended.retry)):
        reply = replies.said(reruns.started_again(wish.runner if wish else None))
        with turn.storing() as (session, row):
            request_new_round(session, row, "asked to run it again", turn.actor)
            turn.finish(session, reply)
        return reply
    if lacks_runs:
        raise Refused(reruns.NO_RUNS)
    about = commit_asked_about(turn, command)
    asked, runner = (wish and wish.times) or USUAL_RUNS, wish.runner if wish else None
    times = min(asked, ctx.section.review.reruns)
    try:
        context = context_on_runner(ctx, runner, turn.started_at) if runner else turn.context()
    except InputError as error:
        raise Refused(f"{error}.") from None
    made = [_rerun(turn, context, investigation, part.facts, times) for part in investigation.parts]
    step = None if runner else _first_failure(context, investigation, made[0])
    reply = reruns.reran(
        made, ctx.investigation(), runner, asked, times, diagnosing=step is not None
    )
    if context.moved and not runner:
        reply.append(Paragraph(runs_moved(context.moved)))
    reply += about
    with turn.storing() as (session, row):
        turn.row(session).verdict = reruns.outcome_of(made)
        fix, refuting = investigation.current, next((each for each in made if each.refutes), None)
        if fix and fix.judgement and refuting and refuting.patched:
            detail, runs = reruns.refutation(refuting, runner), run_keys(refuting.patched)
            checks = (Check(HOLDS_ON_A_RERUN, False, detail, True, runs),)
            # The other checks rest on passes that have turned out to be luck.
            judgement = replace(fix.judgement, checks=checks, remarks=(), after_as_found=None)
            judgement = replace(judgement, after=made[0].patched)
            refuted = replace(
                fix, id=None, judgement=judgement, stands=True, base=investigation.base
            )
            turn.row(session).patch_id = store_patch(session, row, refuted, turn.actor).id
        elif step:
            row.outcome = None
            record_step(session, row, step)
            ctx.recheck_in(0)
        turn.finish(session, reply)
    return reply


def _rerun(
    turn: ActiveIteration,
    context: StepContext,
    investigation: Investigation,
    facts: Facts,
    times: int,
) -> RerunResult:
    arm = _anew(_arm(facts, investigation.base), turn).but(runs=times, fresh=True)
    arms, current = [arm], investigation.current
    if current and not current.is_skip:
        if current.author != "recipe":
            require_sandbox(context)
        patched = {"commit": investigation.base, "patches": (current.patch,), "lift": ()}
        arms.append(arm.but(f"with the patch, {arm.label}", None, **patched))
    # Fewer runs that are counted say more than a job that is cut off.
    seconds = context.job_config.limits.runner_minutes * 60 * _PLANNED
    share = seconds / (len(arms) * len(investigation.parts))
    return RerunResult(*context.case(facts).compare(*(replace(a, seconds=share) for a in arms)))


def _first_failure(
    context: StepContext, investigation: Investigation, made: RerunResult
) -> StepResult | None:
    facts, known = investigation.facts, investigation.facts.reproduction
    if investigation.stage != Stage.FINISHED or facts.cause or not (known and made.without.failed):
        return None
    found = SearchResult((*known.on_main.tallies, made.without), made.without)
    step = reproduction_step(context, facts, replace(known, on_main=found))
    return replace(step, facts=step.facts | {"conclusion": None})


def _to_bisect_again(arm: Arm, turn: ActiveIteration) -> Arm:
    """New runs where the stored ones gave no answer, but the same where only the time ran out."""
    with read_session(turn.ctx.service.database) as session:
        earlier = iterations_of(session, turn.ctx.id)
    last = max((each.id for each in earlier if each.notes.get(_WENT_ALL_THE_WAY)), default=0)
    # The label makes it a job of its own, which the last one's answer cannot stand for.
    label = f"{arm.label}, in iteration {turn.number}"
    return arm.but(label, repeat=last * _STRIDE + _STRIDE // 2)


def bisect(turn: ActiveIteration, command: CommandRow) -> list[Block]:
    investigation = turn.ctx.investigation()
    facts, cause = investigation.facts, investigation.facts.cause
    if cause is None:
        raise Refused(reruns.NO_CAUSE)
    if turn.noted("kind") is None and not (cause.culprit or facts.fixed_since):
        context = turn.context()
        failing = measure_failure(context, facts)
        if context.moved and not failing.failed:
            raise Refused(shows_nothing(context.moved))
        failing = replace(failing, arm=_to_bisect_again(failing.arm, turn))
        case = case_at(context, facts, facts.request.main)
        found = with_history(case, replace(cause, failing=failing), DETECTORS)
        found = replace(found, failing=cause.failing)
        with turn.storing() as (session, row):
            store_fact(session, row, "cause", found)
            turn.note(session, "kind", cause.kind)
            if not (found.turn and found.turn.gap == "out-of-time"):
                turn.note(session, _WENT_ALL_THE_WAY, True)
        cause, investigation = found, turn.ctx.investigation()
    reply = reruns.bisected(cause, investigation, is_new=turn.noted("kind") is not None)
    # The gate asks more of a patch for a regression, so the proof may no longer stand.
    was = turn.noted("kind")
    changed = was is not None and (was != cause.kind or cause.suspects_product)
    return reply + judge_again(turn) if changed and investigation.current else reply
