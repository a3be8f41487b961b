"""Put a round on the runner most like CI's machine, and give each phase a bench there."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING

from sqlalchemy import select

from triage.codec import load
from triage.errors import InputError
from triage.fleet.actions.labels import offer_labels
from triage.fleet.benches import bench_for
from triage.fleet.choosing import Need, Option, lesser_needs, need_of, options
from triage.fleet.machines import LOCAL, Elsewhere, Machine, Placement, Seat
from triage.fleet.offers import is_gone, offers_of, wait_for_one
from triage.fleet.seating import first_seat, seated
from triage.fleet.visiting import VisitingBench
from triage.investigation.context import Context
from triage.investigation.dossier import Request
from triage.investigation.rounds import begin_round, setup_of, workplace_of
from triage.investigation.stages import WORKING
from triage.jobs.spec import Bench
from triage.reports.document import plain
from triage.reports.machines import runner_wanted, seat_words
from triage.service.core import Service, Waiting
from triage.store.agenda import wake
from triage.store.database import reading
from triage.store.dispatches import withdraw
from triage.store.investigations import WAITING, store_fact
from triage.store.runners import RunnerRow, all_runners, want_nothing
from triage.store.tables import FactRow, InvestigationRow

if TYPE_CHECKING:
    from triage.service.work import Work


def placed(work: "Work", as_it_is_now: Callable[["Work"], Request]) -> Request:
    """The request, on the best runner. It is read afresh only once there is a runner for it."""
    offers, source = offers_of(work.service), work.request().repository
    actions = work.service.configuration.actions
    if actions or any(offer.machine.serves(source) for offer in offers):
        request = as_it_is_now(work)
        if actions:
            offer_labels(work.service, request.evidence.environment.runner)
            offers = offers_of(work.service)
        choices = (
            each for need in lesser_needs(need_of(request)) for each in options(need, offers)
        )
        if seat := first_seat(work, request, choices):
            return seated(request, seat)
        # Each one was asked and could not serve, which may have changed by tomorrow.
        work.look_again_in(3600)
    what = runner_wanted(None, 1, source)
    wait_for_one(work.service, work.id, what, offers)
    raise Waiting(what)


def start_round(
    work: "Work",
    read: InvestigationRow,
    request: Request,
    why: str = "",
    elsewhere: Elsewhere | None = None,
) -> None:
    """On the request's seat, unless the investigation has moved since it was `read`."""
    assert request.seat is not None
    configuration, reason = work.service.configuration, f"{why}on {plain(seat_words(request.seat))}"
    place = workplace_of(configuration, work.section, request.interpreters, request.placement)
    with work.service.database.begin() as session:
        row = session.get_one(InvestigationRow, work.id)
        if (row.round, row.stage) != (read.round, read.stage):
            raise Waiting(None, 0)
        withdraw(session, row.id, "another round has begun")
        want_nothing(session, row.id)
        begin_round(session, row, request, place, configuration.model, reason, "triage")
        if elsewhere:
            store_fact(session, row, "elsewhere", elsewhere)
        group = select(InvestigationRow.id).filter_by(source=row.source, inputs=WAITING)
        for member in session.scalars(group).all() if row.round > 1 else ():
            wake(session, member)


def own_context(work: "Work", budget_since: datetime | None) -> Context:
    """On the round's runner, or on one that takes its place."""
    row, request = work.row(), work.request()
    with reading(work.service.database) as session:
        runners, fact = all_runners(session), session.get(FactRow, (row.id, row.round, "elsewhere"))
    elsewhere = load(Elsewhere, fact.value if fact else {})
    seat, configuration = elsewhere.stand_in, work.service.configuration
    if is_gone(runners, seat.placement if seat else request.placement, configuration):
        seat = _successor(work, row, request, elsewhere) or seat
    return context_at(work, seat, budget_since)


def _like_the_round(request: Request) -> Need:
    family, count = request.placement.family, request.placement.device_count
    families = (family,) if family and family != "cpu" else ()
    return replace(need_of(request), families=families, hinted=None, count=count, systems=())


def _successor(
    work: "Work", row: InvestigationRow, request: Request, elsewhere: Elsewhere
) -> Seat | None:
    seat = first_seat(work, request, options(_like_the_round(request), offers_of(work.service)))
    if seat and row.stage in WORKING:
        # A diagnosis sets runs against each other, so they must all come from one machine.
        why = "its runners are gone, so it starts again "
        start_round(work, row, seated(request, seat), why, replace(elsewhere, stand_in=None))
        raise Waiting(None, 0)
    if seat:
        with work.service.database.begin() as session:
            store_fact(session, row, "elsewhere", replace(elsewhere, stand_in=seat))
    return seat


def context_on(work: "Work", runner_name: str, budget_since: datetime | None = None) -> Context:
    """On the runner with that name, label or queue, or on one that is identical to it.

    Raises InputError if there is none that can run the test. Conditions go on naming the round's
    own interpreter, and the runs are stored apart from the round's own.
    """
    request, offers, name = work.request(), offers_of(work.service), runner_name.strip().lower()
    named = [o for o in offers if name in map(str.lower, (o.name, o.queue, *o.machine.labels))]
    if not named:
        known = ", ".join(offer.name for offer in offers[:10]) or "none"
        raise InputError(f"no runner is called {runner_name[:100]!r}; the runners are: {known}")
    if any(offer.queue == request.placement.queue for offer in named):
        return own_context(work, budget_since)
    need = _like_the_round(request)
    # Whoever names a machine means its cards, of whatever family.
    theirs = tuple(dict.fromkeys(card.family for o in named for card in o.machine.devices))
    choices: list[Option] = options(replace(need, families=theirs), named) if theirs else []
    if seat := first_seat(work, request, choices + options(need, named)):
        return context_at(work, seat, budget_since)
    wanted = runner_wanted(request.placement.family, need.count, request.repository)
    raise InputError(f"{runner_name[:100]} cannot run this test; name {wanted}")


def context_at(
    work: "Work", seat: Seat | None, budget_since: datetime | None, as_a_round: bool = False
) -> Context:
    """On `seat`, or else the round's own. With `as_a_round`, a round there can reuse the runs."""
    service, row, request = work.service, work.row(), work.request()
    there = seated(request, seat) if seat else request
    place = workplace_of(service.configuration, work.section, there.interpreters, there.placement)
    if seat:
        row.setup = setup_of(there, place)
    queue, main = there.placement.queue, request.main
    bench: Bench = bench_for(
        service, row, queue, place, work.source, main, budget_since, bool(seat)
    )
    if seat:
        mark = "" if as_a_round else row.setup
        bench = VisitingBench(bench, request.interpreters, seat.interpreters, mark)
        place = replace(place, interpreters=request.interpreters)
    model, unsafe = service.configuration.model, _why_unsafe(service, there)
    return Context(work.id, service.database, place, work.drafts, bench, model, unsafe)


def _why_unsafe(service: Service, request: Request) -> str | None:
    seat, placement = request.seat, request.placement
    on_the_host = seat is None or placement == Placement(LOCAL, placement.family)
    if seat and not on_the_host and (seat.unsafe or not service.configuration.model.command):
        return seat.unsafe
    # A coding agent runs here, wherever the tests do.
    with reading(service.database) as session:
        local = session.get(RunnerRow, LOCAL)
    return load(Machine, local.machine).unsafe if local else "its runner is not known"
