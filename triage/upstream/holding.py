"""Whether a fix that has landed holds: on the new main, and in the time after."""

from dataclasses import replace

from sqlalchemy.orm import Session

from triage.fleet.benches import JobFailed
from triage.investigation.context import Context
from triage.investigation.dossier import Dossier
from triage.investigation.groups import failing_here
from triage.investigation.stages import Stage
from triage.jobs.arms import Arm, Tally
from triage.jobs.spec import BudgetSpent
from triage.jobs.statistics import passes_needed
from triage.reports import holding
from triage.reports.machines import runs_moved, shows_nothing
from triage.service.work import Work
from triage.store.agenda import wake
from triage.store.columns import now
from triage.store.database import reading
from triage.store.investigations import lead_of
from triage.store.landings import LandingRow, last_landing
from triage.store.reading import Standing
from triage.store.threads import ThreadRow, nudge
from triage.upstream.scope import fixed_tests


def disabled_again(session: Session, number: int, url: str) -> None:
    """Mark the investigation's landed fix, if it has one, as not having held."""
    lead = lead_of(session, number)
    landing = last_landing(session, lead.id)
    if landing and landing.reverted_at is None and landing.disabled_by is None:
        earlier = landing.reason if landing.held is not None else None
        landing.held, landing.disabled_by = False, url
        landing.reason = holding.disabled_again(earlier)
        wake(session, lead.id)
        # It may have been reverted, and main is seldom looked at for that.
        if landing.thread_id:
            nudge(session, session.get_one(ThreadRow, landing.thread_id))


def hold(work: Work) -> None:
    """Run the failing conditions once more, on a main that has the fix."""
    database = work.service.database
    with reading(database) as session:
        landing = last_landing(session, work.id)
    if landing is None or landing.reason or landing.reverted_at or work.row().stage != Stage.LANDED:
        return
    work.check_active()
    held, reason = _measure(work, landing)
    with database.begin() as session:
        stored = session.get_one(LandingRow, landing.id)
        if stored.reason is None:
            stored.held, stored.reason = held, reason


def _measure(work: Work, landing: LandingRow) -> tuple[bool | None, str]:
    standing = work.standing()
    if landing.is_skip:
        return None, holding.SKIP
    # What landed may have lost its proof, or the draft may have moved on from it.
    meant = fixed_tests(standing) or [part.dossier for part in standing.parts]
    if not (tests := [dossier for dossier in meant if dossier.cause]):
        return None, holding.NO_CONDITIONS
    # The command line's own checkout, if that is where this began, lacks the new main.
    on_clone = replace(work)
    on_clone.source = work.service.clone(standing.dossier.request.repository or "")
    if landing.main is None:
        landing.main, landing.main_at = on_clone.source.main, now()
        with work.service.database.begin() as session:
            stored = session.get_one(LandingRow, landing.id)
            stored.main, stored.main_at = landing.main, landing.main_at
    context = on_clone.context(budget_since=landing.main_at)
    try:
        before = [failing_here(context, test) for test in tests]
        if context.moved and not all(tally.failed for tally in before):
            return None, shows_nothing(context.moved)
        pairs = zip(tests, before, strict=True)
        tallies = [_repeat(context, *pair, standing, landing.main) for pair in pairs]
    except BudgetSpent:
        return None, holding.OUT_OF_TIME
    except JobFailed as failure:
        return None, holding.could_not_run(str(failure))
    where = f" {runs_moved(context.moved)}" if context.moved else ""
    return verdict_on(tallies), holding.record(landing.main, tallies) + where


def verdict_on(tallies: list[Tally]) -> bool | None:
    """A test that was skipped, or never reached, shows nothing."""
    if any(tally.failed or tally.count("failed-otherwise") for tally in tallies):
        return False
    return all(tally.always_passed for tally in tallies) or None


def _repeat(
    context: Context, dossier: Dossier, failing: Tally, standing: Standing, main: str
) -> Tally:
    """As many fresh runs as the gate made, starting with the seeds and orders that failed."""
    proved = next((a for a in reversed(dossier.attempts) if a.accepted and not a.is_skip), None)
    case, fix = context.case(dossier), proved or standing.fix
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
