"""Choose the runner for a round."""

from dataclasses import replace

from sqlalchemy import select

from triage.codec import load
from triage.fleet.machines import Machine, Placement
from triage.investigation.dossier import Request
from triage.service.core import Service, Waiting
from triage.store.database import reading
from triage.store.runners import RunnerRow, alive
from triage.store.tables import InvestigationRow


def placed(service: Service, row: InvestigationRow, request: Request) -> Request:
    """The request with a runner's interpreters and queue."""
    with reading(service.database) as session:
        runners = alive(session, service.configuration.fleet.silence_seconds)
    for runner in runners:
        machine = load(Machine, runner.machine)
        if interpreters := machine.interpreters_for(request.repository):
            placement = Placement(runner.queue)
            return replace(
                request, interpreters=interpreters, machine=machine.system, placement=placement
            )
    raise Waiting("a runner")


def why_unsafe(service: Service, placement: Placement) -> str | None:
    """Why a stranger's or a model's code may not run there, if it may not."""
    with reading(service.database) as session:
        runner = session.scalars(select(RunnerRow).filter_by(queue=placement.queue)).first()
    return load(Machine, runner.machine).unsandboxed if runner else "its runner is not known"
