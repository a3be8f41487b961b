"""Before a result is presented, and whenever a new kind of runner joins: try other machines."""

from dataclasses import replace
from typing import NoReturn, get_args

from triage.diagnosis.contrast import seen_again
from triage.diagnosis.reproduction import Reproduction
from triage.fleet.benches import JobFailed
from triage.fleet.choosing import Need, Offer, Option, need_of, options, wastes_a_gpu
from triage.fleet.machines import LOCAL, Elsewhere, Seat, Visit, likeness_of
from triage.fleet.offers import offers_of, wait_for_one
from triage.fleet.routing import context_at, has_changed, start_round
from triage.fleet.seating import ASK_AGAIN_SECONDS, first_seat, seated
from triage.investigation.dossier import Dossier
from triage.investigation.experimenting import search_for_failure
from triage.investigation.stages import Stage
from triage.jobs.arms import Tally
from triage.jobs.spec import BudgetSpent
from triage.logs.model import Family
from triage.reports.document import plain
from triage.reports.machines import hardware_needed, seat_words
from triage.service.core import Waiting
from triage.service.requests import as_it_is_now
from triage.service.work import Work
from triage.store.columns import now
from triage.store.commands import unanswered
from triage.store.database import reading
from triage.store.investigations import store_fact
from triage.store.reading import dossier_of
from triage.store.tables import InvestigationRow
from triage.sweeps.new_runners import must_wait_for_room

# Enough for a failure that always occurs on one side to be more than luck.
FEWEST_RUNS = 10
_OUTCOMES = ("needs-hardware", "not-reproduced", "diagnosed")
_FAILS_OTHERWISE, _OUT_OF_TIME = "it fails there in another way", "the runner time was spent"
_STOPPED = "by then it had stopped failing on the first runner too"


def try_elsewhere(work: Work) -> None:
    while (row := work.row()).stage == Stage.FINISHED and row.outcome in _OUTCOMES:
        with reading(work.service.database) as session:
            dossier, commands = dossier_of(session, row), unanswered(session, row.id)
        # What the command line ran was never placed, and its user chose the machine.
        if row.purpose != "investigate" or dossier.request.seat is None:
            return
        # Under another set-up, a pass elsewhere would say nothing about the machine.
        if row.outcome == "diagnosed" and (not _is_unexplained(dossier) or has_changed(work)):
            return
        offers = offers_of(work.service, dossier.request.evidence.environment.runner)
        choices = _untried(dossier, offers)
        if choices and commands:
            work.look_again_in(30)
            return
        if choices:
            work.check_active()
            if must_wait_for_room(work):
                return
        seat = first_seat(work, dossier.request, choices)
        if seat is None:
            if choices and row.outcome != "diagnosed":
                work.look_again_in(ASK_AGAIN_SECONDS)
            if row.outcome != "diagnosed":
                lacking = hardware_needed(dossier) if row.outcome == "needs-hardware" else None
                wait_for_one(work.service, row.id, lacking and f"a runner with {lacking}", offers)
            return
        if row.outcome == "needs-hardware":
            _start_on(work, row, dossier, seat)
        else:
            _visit(work, row, dossier, seat)


def _is_unexplained(dossier: Dossier) -> bool:
    """Whether one try on another machine could tell something, and has yet to be made."""
    cause, tried = dossier.cause, dossier.elsewhere.visits
    return bool(cause and cause.kind == "unknown" and not cause.stopped) and not any(
        visit.label for visit in tried
    )


def _need_of(dossier: Dossier) -> Need:
    assert dossier.conclusion is not None
    need, family = need_of(dossier.request), dossier.request.placement.family
    if dossier.conclusion.outcome == "needs-hardware":
        # Listing the tests may have shown a family that the issue does not name.
        lacking = (dossier.conclusion.reason or "").split(" or ")
        families = tuple(family for family in get_args(Family) if family in lacking)
        return replace(need, families=families or need.families)
    if family in (None, "cpu"):
        return need
    return replace(need, families=need.families or (family,))


def _untried(dossier: Dossier, offers: list[Offer]) -> list[Option]:
    request, searched = dossier.request, dossier.cause is None
    assert request.seat is not None
    visits = [visit for visit in dossier.elsewhere.visits if searched or visit.label]
    visits.append(_searched(request.seat, request.main, dossier.reproduction))
    return [
        option
        for option in options(_need_of(dossier), (offer for offer in offers if not offer.away))
        if not wastes_a_gpu(option)
        if not any(_stands_for(visit, option, request.repository) for visit in visits)
    ]


def _stands_for(visit: Visit, option: Option, source: str | None) -> bool:
    """Where the test never ran, the packages may be why, so only that set-up has been tried."""
    seat, placement = visit.seat, option.placement
    if seat.kind != option.kind:
        return False
    if visit.runs or visit.problem in (_FAILS_OTHERWISE, _OUT_OF_TIME):
        return True
    if seat.placement.queue == placement.queue == LOCAL and placement.image is None:
        # Any other runner changes its queue along with its packages.
        return seat.interpreters == option.offer.machine.interpreters_for(source, placement.family)
    return seat.placement.queue == placement.queue


def _start_on(work: Work, row: InvestigationRow, dossier: Dossier, seat: Seat) -> NoReturn:
    request, own = dossier.request, dossier.request.seat
    assert own is not None
    # A search that has just found the failure is repeated on the same main.
    request = as_it_is_now(work) if row.outcome == "needs-hardware" else request
    left = _searched(own, dossier.request.main, dossier.reproduction)
    elsewhere = replace(dossier.elsewhere, visits=(*dossier.elsewhere.visits, left), stand_in=None)
    why = "a runner has the hardware: " if row.outcome == "needs-hardware" else "it failed "
    kept = Elsewhere() if has_changed(work) else elsewhere
    start_round(work, row, seated(request, seat), why, kept)
    raise Waiting(None, 0)


def _visit(work: Work, row: InvestigationRow, dossier: Dossier, seat: Seat) -> None:
    # Each visit has the runner time of a round.
    context = context_at(work, seat, row.updated_at, as_a_round=dossier.cause is None)
    main = dossier.request.main
    try:
        if dossier.cause:
            arm = dossier.cause.failing.arm
            runs = max(len(dossier.cause.failing.runs), FEWEST_RUNS)
            (tally,) = context.case(dossier).compare(arm.but(runs=runs))
            visit = _counted(seat, arm.conditions.commit, (tally,), arm.label)
            if not (tally.failed or _still_fails(work, row, dossier)):
                visit = Visit(seat, arm.conditions.commit, label=arm.label, problem=_STOPPED)
        elif (reproduction := search_for_failure(context, dossier)).hit:
            _start_on(work, row, dossier, seat)
        else:
            visit = _searched(seat, main, reproduction)
    except Waiting as waiting:
        raise Waiting(f"a try on {plain(seat_words(seat))}", waiting.seconds) from None
    except (JobFailed, BudgetSpent) as error:
        label = dossier.cause.failing.arm.label if dossier.cause else None
        visit = Visit(seat, main, label=label, problem=str(error) or _OUT_OF_TIME)
    elsewhere = replace(dossier.elsewhere, visits=(*dossier.elsewhere.visits, visit))
    with work.service.database.begin() as session:
        current = session.get_one(InvestigationRow, row.id)
        if current.round == row.round:
            store_fact(session, current, "elsewhere", elsewhere)
            current.updated_at = now()


def _still_fails(work: Work, row: InvestigationRow, dossier: Dossier) -> bool:
    """Whether it fails on the round's own runner after it has passed on another."""
    assert dossier.cause is not None
    case = context_at(work, None, row.updated_at).case(dossier)
    return bool(seen_again(case, dossier.cause.failing, "another runner").failed)


def _searched(seat: Seat, main: str, reproduction: Reproduction | None) -> Visit:
    return _counted(seat, main, reproduction.tallies, None) if reproduction else Visit(seat, main)


def _counted(seat: Seat, commit: str, tallies: tuple[Tally, ...], label: str | None) -> Visit:
    verdicts = list({run.key: run.verdict for tally in tallies for run in tally.runs}.values())
    failed, passed = verdicts.count("failed"), verdicts.count("passed")
    if failed or passed:
        problem = None
    elif "failed-otherwise" in verdicts:
        problem = _FAILS_OTHERWISE
    else:
        problem = "it is skipped there" if "skipped" in verdicts else "the test did not run there"
    passes = {likeness_of(t.arm): t.passed for t in sorted(tallies, key=lambda t: t.passed)}
    return Visit(seat, commit, failed, failed + passed, label, problem, passes)
