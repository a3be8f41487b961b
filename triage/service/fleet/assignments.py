"""Assign a runner. If its hardware or interpreters are unknown, run a Survey job first."""

import uuid
from collections.abc import Iterable
from dataclasses import replace

from triage.analysis.facts.results import Request
from triage.analysis.jobs.machines import LOCAL, Assignment, Machine, cards_for
from triage.analysis.jobs.survey import Survey, SurveyResult
from triage.base.clock import now
from triage.base.codec import digest, dump, load
from triage.investigation.rounds import job_config_for
from triage.service.fleet.job_clients import JobFailed, job_client_for
from triage.service.fleet.matching import Offer, RunnerChoice
from triage.service.runtime.context import ReconcileContext
from triage.store.database import read_session
from triage.store.queries.fleet import SURVEY_MARK
from triage.store.tables.marks import get_mark, set_mark

# Runners that were asked and could not serve may answer otherwise tomorrow.
SURVEY_RETRY_SECONDS = 3600


def first_assignment(
    ctx: ReconcileContext, request: Request, choices: Iterable[RunnerChoice]
) -> Assignment | None:
    """Assign the first choice that can run the test. Raises Waiting while one is surveyed."""
    return next(filter(None, (_assignment(ctx, request, choice) for choice in choices)), None)


def with_assignment(request: Request, assigned: Assignment) -> Request:
    """Return the request, moved to the assigned machine and its interpreters."""
    here = {
        "interpreters": assigned.interpreters,
        "machine": assigned.system,
        "placement": assigned.placement,
    }
    return replace(request, **here, architecture=assigned.architecture, seat=assigned)  # type: ignore[arg-type]


def with_local_changes(request: Request, local: Machine | None) -> Request:
    """Update a request on the local runner with its present processor, packages and cards.

    Any other runner changes its queue along with those.
    """
    placement, assigned = request.placement, request.seat
    if local is None or placement.queue != LOCAL:
        return request
    offered = () if placement.image else local.interpreters.values()
    present = {each.path: each for group in offered for each in group}
    interpreters = tuple(
        new if (new := present.get(old.path, old)).packages != old.packages else old
        for old in request.interpreters
    )
    if assigned is None:
        return replace(request, interpreters=interpreters, masks=local.masks)
    cards = cards_for(local.devices, placement.family, placement.device_count)
    if (cards, local.system) != (assigned.cards, assigned.system):
        kind = RunnerChoice(Offer(LOCAL, LOCAL, local), placement).kind
        assigned = replace(assigned, kind=kind, system=local.system, cards=cards)
        assigned = replace(assigned, architecture=local.architecture)
    has_cards, relocated = bool(local.devices), bool(local.first_system)
    assigned = replace(
        assigned, interpreters=interpreters, has_cards=has_cards, relocated=relocated
    )
    return with_assignment(request, assigned)


def mark_if_relocated(earlier: Machine | None, local: Machine) -> Machine:
    """Return the service's own machine, marked if its state has come from another."""
    first = (earlier.first_system or earlier.system) if earlier else None
    return replace(local, first_system=first if first != local.system else None)


def _assignment(ctx: ReconcileContext, request: Request, choice: RunnerChoice) -> Assignment | None:
    kind, advertised, problem = choice.kind, choice.offer.machine, None
    machine: Machine | None = advertised
    if choice.placement.image:
        found = _survey(ctx, request, choice)
        machine, problem = found.machine, found.problem
        if machine is None:
            choice = replace(choice, placement=replace(choice.placement, image=None))
    if choice.placement.image is None:
        machine = advertised if advertised.described else _survey(ctx, request, choice).machine
    family, count = choice.placement.family, choice.placement.device_count
    interpreters = machine.interpreters_for(request.repository, family) if machine else ()
    if machine is None or not interpreters:
        return None
    cards = cards_for(machine.devices, family, count)
    if family != "cpu" and len(cards) < count:
        return None
    described = (machine.system, interpreters, cards, advertised.labels, machine.os)
    apart = (bool(machine.devices), bool(advertised.first_system))
    assigned = Assignment(choice.placement, kind, *described, machine.unsafe, problem, *apart)
    return replace(assigned, architecture=machine.architecture)


def _survey(ctx: ReconcileContext, request: Request, choice: RunnerChoice) -> SurveyResult:
    """Return what a runner or its image holds, asking at most once a day."""
    service, placement, today = ctx.service, choice.placement, now().date().isoformat()
    asked = digest(placement.image, placement.family, request.repository)
    name = f"{SURVEY_MARK}{placement.queue}:{asked}"
    with read_session(service.database) as session:
        known = get_mark(session, name)
    if known.get("day") == today:
        return load(SurveyResult, known["found"])
    # So that the stored answer to a survey that has been forgotten is not taken for this one's.
    with service.database.begin() as session:
        known = {"token": uuid.uuid4().hex} | get_mark(session, name)
        set_mark(session, name, known)
    row, config = ctx.row(), job_config_for(service.configuration, ctx.section, (), placement)
    row.setup = digest(name, known["token"])
    job_client = job_client_for(
        service, row, placement.queue, config, ctx.source, request.main, now(), True
    )
    try:
        found = job_client.run(Survey(request.repository, today))
    except JobFailed as failure:
        found = SurveyResult(problem=str(failure))
    with service.database.begin() as session:
        if get_mark(session, name).get("token") == known["token"]:
            set_mark(session, name, known | {"day": today, "found": dump(found)})
    return found
