"""Check that a landed fix holds: on the new main, and when its test is disabled again."""

from dataclasses import replace

from sqlalchemy.orm import Session

from triage.analysis.facts.results import Facts
from triage.analysis.facts.stages import Stage
from triage.analysis.jobs.arms import Arm, Tally
from triage.analysis.jobs.spec import BudgetSpent
from triage.analysis.jobs.statistics import passes_needed
from triage.base.clock import now
from triage.base.text import count, short_name
from triage.investigation.context import StepContext
from triage.investigation.groups import measure_failure
from triage.reports.machines import runs_moved, shows_nothing
from triage.service.fleet.job_clients import JobFailed
from triage.service.fleet.routing import round_context
from triage.service.runtime.context import ReconcileContext
from triage.store.database import read_session
from triage.store.queries.coverage import fixed_tests
from triage.store.queries.investigations import Investigation
from triage.store.queries.transitions import lead_of
from triage.store.tables.agenda import wake
from triage.store.tables.landings import LandingRow, last_landing
from triage.store.tables.threads import ThreadRow, mark_thread_changed


def record_disabled_again(session: Session, number: int, url: str) -> None:
    """Mark the investigation's landed fix, if it has one, as not having held."""
    lead = lead_of(session, number)
    landing = last_landing(session, lead.id)
    if landing and landing.reverted_at is None and landing.disabled_by is None:
        earlier = landing.reason if landing.held is not None else None
        landing.held, landing.disabled_by = False, url
        landing.reason = "The test was disabled again."
        landing.reason += f" Before that: {earlier}" if earlier else ""
        wake(session, lead.id)
        # It may have been reverted, and main is only checked for that every few hours.
        if landing.thread_id:
            mark_thread_changed(session, session.get_one(ThreadRow, landing.thread_id))


def check_landed_fix(ctx: ReconcileContext) -> None:
    """Run the failing conditions once more, on a main that has the fix."""
    database = ctx.service.database
    with read_session(database) as session:
        landing = last_landing(session, ctx.id)
    if landing is None or landing.reason or landing.reverted_at or ctx.row().stage != Stage.LANDED:
        return
    ctx.check_active()
    held, reason = _measure(ctx, landing)
    with database.begin() as session:
        stored = session.get_one(LandingRow, landing.id)
        if stored.reason is None:
            stored.held, stored.reason = held, reason


def _measure(ctx: ReconcileContext, landing: LandingRow) -> tuple[bool | None, str]:
    """Return whether the fix held, or None if that was not shown, and the record in words."""
    investigation = ctx.investigation()
    if landing.is_skip:
        return None, "The patch skips the test, so there is nothing to run."
    # What landed may have lost its proof, or the draft may have moved on from it.
    meant = fixed_tests(investigation) or [part.facts for part in investigation.parts]
    if not (tests := [facts for facts in meant if facts.cause]):
        return None, "No failing conditions are on record, so there is nothing to run."
    # The command line's own checkout, if that is where this began, lacks the new main.
    on_clone = replace(ctx)
    on_clone.source = ctx.service.clone(investigation.facts.request.repository or "")
    if landing.main is None:
        landing.main, landing.main_at = on_clone.source.main, now()
        with ctx.service.database.begin() as session:
            stored = session.get_one(LandingRow, landing.id)
            stored.main, stored.main_at = landing.main, landing.main_at
    context = round_context(on_clone, budget_since=landing.main_at)
    try:
        before = [measure_failure(context, test) for test in tests]
        if context.moved and not all(tally.failed for tally in before):
            return None, shows_nothing(context.moved)
        pairs = zip(tests, before, strict=True)
        tallies = [_repeat(context, *pair, investigation, landing.main) for pair in pairs]
    except BudgetSpent:
        return None, "The runner time ran out before the failing conditions had run on main."
    except JobFailed as failure:
        return None, f"The failing conditions could not be run on main: {failure}."
    where = f" {runs_moved(context.moved)}" if context.moved else ""
    counts = "; ".join(map(_counts, tallies))
    return fix_held(tallies), f"On main at {landing.main[:10]}, {counts}.{where}"


def fix_held(tallies: list[Tally]) -> bool | None:
    """Whether the runs show that the fix held. None if a test was skipped or never reached."""
    if any(tally.failed or tally.count("failed-otherwise") for tally in tallies):
        return False
    return all(tally.always_passed for tally in tallies) or None


def _repeat(
    context: StepContext, facts: Facts, failing: Tally, investigation: Investigation, main: str
) -> Tally:
    """Make as many fresh runs as the gate did, starting with the seeds and orders that failed."""
    proved = next((a for a in reversed(facts.attempts) if a.accepted and not a.is_skip), None)
    case, fix = context.case(facts), proved or investigation.fix
    judgement = fix.judgement if fix and not fix.is_skip else None
    runs = max(len(judgement.after.runs) if judgement and judgement.after else 0, 1)
    # On another runner it may fail more rarely.
    if context.moved or judgement is None:
        runs = max(runs, passes_needed(failing.failed, len(failing.runs)) or 0)
    failed = [run.attempt for run in failing.runs if run.verdict == "failed"]
    attempts = list(dict.fromkeys([*failed, *range(runs)]))[:runs]
    arm = failing.arm.but(commit=main, patches=(), lift=(), fresh=True)
    label = f"after landing, {arm.label}"
    total = Tally(arm)
    for tally in case.compare(*(Arm(label, arm.attempt(n), vary=()) for n in attempts)):
        total = total.plus(tally)
    return total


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
