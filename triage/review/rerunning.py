"""`rerun` and `bisect`: more evidence, which may overturn what was claimed."""

from dataclasses import replace

from triage.conversation.parsing import parse_rerun
from triage.diagnosis.history import with_history
from triage.errors import InputError
from triage.fleet.routing import context_on
from triage.investigation.context import Context
from triage.investigation.dossier import Dossier
from triage.investigation.experimenting import reproduced
from triage.investigation.groups import case_on, failing_here
from triage.investigation.memory import HOLDS_ON_A_RERUN
from triage.investigation.stages import Stage
from triage.jobs.arms import Arm
from triage.jobs.experiments import Found
from triage.proof.checks import Check
from triage.proof.passing import keys_of
from triage.reports import replies, reruns
from triage.reports.document import Block, Paragraph
from triage.reports.machines import runs_moved, shows_nothing
from triage.reports.reruns import Rerun
from triage.review.judging import check_safe, keep
from triage.review.turns import Refused, Turn, commit_asked_about
from triage.review.verifying import judge_again
from triage.service.requests import ask_again
from triage.store.commands import CommandRow
from triage.store.database import reading
from triage.store.investigations import Step, record, store_fact
from triage.store.iterations import iterations_of
from triage.store.reading import Standing

USUAL_RUNS = 10
# Equal conditions are never run twice, so each iteration counts its repeats and seeds from its own.
_STRIDE = 10_000
_SEEDS = 2**32 - _STRIDE
# Of a rerun's runner time. Its cost is judged by its cheapest run, so the rest is a margin.
_PLANNED = 0.75
_WENT_ALL_THE_WAY = "went all the way"


def _anew(arm: Arm, turn: Turn) -> Arm:
    offset, old = turn.id * _STRIDE, arm.conditions
    seeds = {
        name: (getattr(old, name) + offset) % _SEEDS
        for name in ("seed", "hash_seed")
        if name in arm.vary
    }
    conditions = replace(old, repeat=old.repeat + offset, **seeds)
    return Arm(arm.label, conditions, vary=arm.vary)


def _arm(dossier: Dossier, base: str) -> Arm:
    """The failing conditions, or else those most like CI's."""
    assert dossier.reproduction is not None
    if dossier.cause is None:
        return replace(dossier.reproduction.on_main.tallies[0].arm, vary=("seed",))
    arm = dossier.cause.failing.arm
    return arm if dossier.fixed_since else arm.but(commit=base)


def rerun(turn: Turn, command: CommandRow) -> list[Block]:
    work, wish = turn.work, parse_rerun(command.text)
    standing = work.standing()
    ended = standing.dossier.conclusion
    lacks_runs = not all(part.dossier.reproduction for part in standing.parts)
    if standing.stage == Stage.FINISHED and (lacks_runs or (ended and ended.retry)):
        reply = replies.said(reruns.started_again(wish.runner if wish else None))
        with turn.storing() as (session, row):
            ask_again(session, row, "asked to run it again", turn.actor)
            turn.finish(session, reply)
        return reply
    if lacks_runs:
        raise Refused(reruns.NO_RUNS)
    about = commit_asked_about(turn, command)
    asked, runner = (wish and wish.times) or USUAL_RUNS, wish.runner if wish else None
    times = min(asked, work.section.review.reruns)
    try:
        context = context_on(work, runner, turn.started_at) if runner else turn.context()
    except InputError as error:
        raise Refused(f"{error}.") from None
    made = [_rerun(turn, context, standing, part.dossier, times) for part in standing.parts]
    step = None if runner else _first_failure(context, standing, made[0])
    reply = reruns.reran(made, work.standing(), runner, asked, times, diagnosing=step is not None)
    if context.moved and not runner:
        reply.append(Paragraph(runs_moved(context.moved)))
    reply += about
    with turn.storing() as (session, row):
        turn.row(session).verdict = reruns.outcome_of(made)
        fix, refuting = standing.current, next((each for each in made if each.refutes), None)
        if fix and fix.judgement and refuting and refuting.patched:
            detail, runs = reruns.refutation(refuting, runner), keys_of(refuting.patched)
            checks = (Check(HOLDS_ON_A_RERUN, False, detail, True, runs),)
            # The other checks rest on passes that have turned out to be luck.
            judgement = replace(fix.judgement, checks=checks, remarks=(), after_as_found=None)
            judgement = replace(judgement, after=made[0].patched)
            refuted = replace(fix, id=None, judgement=judgement, stands=True, base=standing.base)
            turn.row(session).patch_id = keep(session, row, refuted, turn.actor).id
        elif step:
            row.outcome = None
            record(session, row, step)
            work.look_again_in(0)
        turn.finish(session, reply)
    return reply


def _rerun(turn: Turn, context: Context, standing: Standing, dossier: Dossier, times: int) -> Rerun:
    arm = _anew(_arm(dossier, standing.base), turn).but(runs=times, fresh=True)
    arms, current = [arm], standing.current
    if current and not current.is_skip:
        if current.author != "recipe":
            check_safe(context)
        patched = {"commit": standing.base, "patches": (current.patch,), "lift": ()}
        arms.append(arm.but(f"with the patch, {arm.label}", None, **patched))
    # Fewer runs that are counted say more than a job that is cut off.
    seconds = context.workplace.limits.runner_minutes * 60 * _PLANNED
    share = seconds / (len(arms) * len(standing.parts))
    return Rerun(*context.case(dossier).compare(*(replace(a, seconds=share) for a in arms)))


def _first_failure(context: Context, standing: Standing, made: Rerun) -> Step | None:
    dossier, known = standing.dossier, standing.dossier.reproduction
    if standing.stage != Stage.FINISHED or dossier.cause or not (known and made.without.failed):
        return None
    found = Found((*known.on_main.tallies, made.without), made.without)
    step = reproduced(context, dossier, replace(known, on_main=found))
    return replace(step, facts=step.facts | {"conclusion": None})


def _to_bisect_again(arm: Arm, turn: Turn) -> Arm:
    """New runs where the stored ones gave no answer, but the same where only the time ran out."""
    with reading(turn.work.service.database) as session:
        earlier = iterations_of(session, turn.work.id)
    last = max((each.id for each in earlier if each.notes.get(_WENT_ALL_THE_WAY)), default=0)
    # The label makes it a job of its own, which the last one's answer cannot stand for.
    label = f"{arm.label}, in iteration {turn.number}"
    return arm.but(label, repeat=last * _STRIDE + _STRIDE // 2)


def bisect(turn: Turn, command: CommandRow) -> list[Block]:
    standing = turn.work.standing()
    dossier, cause = standing.dossier, standing.dossier.cause
    if cause is None:
        raise Refused(reruns.NO_CAUSE)
    if turn.noted("kind") is None and not (cause.culprit or dossier.fixed_since):
        context = turn.context()
        failing = failing_here(context, dossier)
        if context.moved and not failing.failed:
            raise Refused(shows_nothing(context.moved))
        failing = replace(failing, arm=_to_bisect_again(failing.arm, turn))
        case = case_on(context, dossier, dossier.request.main)
        found = replace(with_history(case, replace(cause, failing=failing)), failing=cause.failing)
        with turn.storing() as (session, row):
            store_fact(session, row, "cause", found)
            turn.note(session, "kind", cause.kind)
            if not (found.turn and found.turn.gap == "out-of-time"):
                turn.note(session, _WENT_ALL_THE_WAY, True)
        cause, standing = found, turn.work.standing()
    reply = reruns.bisected(cause, standing, is_new=turn.noted("kind") is not None)
    # The gate asks more of a patch for a regression, so the proof may no longer stand.
    was = turn.noted("kind")
    changed = was is not None and (was != cause.kind or cause.suspects_product)
    return reply + judge_again(turn) if changed and standing.current else reply
