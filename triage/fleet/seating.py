"""Turn a choice of runner into a seat, asking the runner first where it could not say."""

import uuid
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from sqlalchemy import delete
from sqlalchemy.orm import Session

from triage.codec import digest, dump, load
from triage.fleet.benches import JobFailed, bench_for
from triage.fleet.choosing import Offer, Option
from triage.fleet.machines import LOCAL, Machine, Seat, cards_for
from triage.investigation.dossier import Request
from triage.investigation.rounds import workplace_of
from triage.jobs.survey import Survey, Surveyed
from triage.store.columns import now
from triage.store.database import reading
from triage.store.marks import MarkRow, mark, set_mark

if TYPE_CHECKING:
    from triage.service.work import Work

SURVEY_MARK = "survey:"
# Runners that were asked and could not serve may answer otherwise tomorrow.
ASK_AGAIN_SECONDS = 3600


def first_seat(work: "Work", request: Request, choices: Iterable[Option]) -> Seat | None:
    """Raises Waiting while a runner is being asked."""
    return next(filter(None, (_seat(work, request, option) for option in choices)), None)


def seated(request: Request, seat: Seat) -> Request:
    here = {"interpreters": seat.interpreters, "machine": seat.system, "placement": seat.placement}
    return replace(request, **here, architecture=seat.architecture, seat=seat)  # type: ignore[arg-type]


def refreshed(request: Request, local: Machine | None) -> Request:
    """With the service's own processor, packages and cards as of now, if it is placed there.

    Any other runner changes its queue along with those.
    """
    placement, seat = request.placement, request.seat
    if local is None or placement.queue != LOCAL:
        return request
    offered = () if placement.image else local.interpreters.values()
    present = {each.path: each for group in offered for each in group}
    interpreters = tuple(
        new if (new := present.get(old.path, old)).packages != old.packages else old
        for old in request.interpreters
    )
    if seat is None:
        return replace(request, interpreters=interpreters, masks=local.masks)
    cards = cards_for(local.devices, placement.family, placement.device_count)
    if (cards, local.system) != (seat.cards, seat.system):
        kind = Option(Offer(LOCAL, LOCAL, local), placement).kind
        seat = replace(seat, kind=kind, system=local.system, cards=cards)
        seat = replace(seat, architecture=local.architecture)
    has_cards, relocated = bool(local.devices), bool(local.first_system)
    seat = replace(seat, interpreters=interpreters, has_cards=has_cards, relocated=relocated)
    return seated(request, seat)


def after(earlier: Machine | None, local: Machine) -> Machine:
    """The service's own machine, marked if its state has come from another."""
    first = (earlier.first_system or earlier.system) if earlier else None
    return replace(local, first_system=first if first != local.system else None)


def forget_surveys(session: Session, queue: str) -> None:
    """A runner may have been restarted to take up another image."""
    session.execute(delete(MarkRow).where(MarkRow.name.startswith(f"{SURVEY_MARK}{queue}:")))


def _seat(work: "Work", request: Request, option: Option) -> Seat | None:
    kind, advertised, problem = option.kind, option.offer.machine, None
    machine: Machine | None = advertised
    if option.placement.image:
        found = _surveyed(work, request, option)
        machine, problem = found.machine, found.problem
        if machine is None:
            option = replace(option, placement=replace(option.placement, image=None))
    if option.placement.image is None:
        machine = advertised if advertised.described else _surveyed(work, request, option).machine
    family, count = option.placement.family, option.placement.device_count
    interpreters = machine.interpreters_for(request.repository, family) if machine else ()
    if machine is None or not interpreters:
        return None
    cards = cards_for(machine.devices, family, count)
    if family != "cpu" and len(cards) < count:
        return None
    described = (machine.system, interpreters, cards, advertised.labels, machine.os)
    apart = (bool(machine.devices), bool(advertised.first_system))
    seat = Seat(option.placement, kind, *described, machine.unsafe, problem, *apart)
    return replace(seat, architecture=machine.architecture)


def _surveyed(work: "Work", request: Request, option: Option) -> Surveyed:
    service, placement, today = work.service, option.placement, now().date().isoformat()
    asked = digest(placement.image, placement.family, request.repository)
    name = f"{SURVEY_MARK}{placement.queue}:{asked}"
    with reading(service.database) as session:
        known = mark(session, name)
    if known.get("day") == today:
        return load(Surveyed, known["found"])
    # So that the stored answer to a survey that has been forgotten is not taken for this one's.
    with service.database.begin() as session:
        known = {"token": uuid.uuid4().hex} | mark(session, name)
        set_mark(session, name, known)
    row, place = work.row(), workplace_of(service.configuration, work.section, (), placement)
    row.setup = digest(name, known["token"])
    bench = bench_for(service, row, placement.queue, place, work.source, request.main, now(), True)
    try:
        found = bench.run(Survey(request.repository, today))
    except JobFailed as failure:
        found = Surveyed(problem=str(failure))
    with service.database.begin() as session:
        if mark(session, name).get("token") == known["token"]:
            set_mark(session, name, known | {"day": today, "found": dump(found)})
    return found
