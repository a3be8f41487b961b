"""Take a runner's greeting. All that it says of itself is untrusted."""

import re

from sqlalchemy import select

from triage.analysis.jobs.machines import LOCAL
from triage.analysis.jobs.protocol import Registration, RegistrationReply
from triage.base.errors import InputError
from triage.service.fleet.assignments import forget_surveys
from triage.service.fleet.maintenance import watch_seconds
from triage.service.runtime.state import Service
from triage.store.tables.dispatches import DispatchRow, DispatchState, end_dispatch
from triage.store.tables.runners import RunnerRow, mark_away, store_runner


def check_name(name: str) -> None:
    if name.lower() == LOCAL or not re.fullmatch(r"\w[\w.-]{0,99}", name, re.ASCII):
        raise InputError(
            f"{name[:100]!r} cannot be a runner's name; "
            f"use letters, digits, dots and hyphens, and not {LOCAL!r}"
        )


def greet(service: Service, greeting: Registration) -> RegistrationReply:
    check_name(name := greeting.name)
    queue = greeting.machine.queue
    with service.database.begin() as session:
        known = session.get(RunnerRow, name)
        if known and known.process != greeting.process:
            if not greeting.first:
                raise InputError(f"another runner has taken the name {name}; give each its own")
            held = select(DispatchRow).filter_by(state=DispatchState.RUNNING, runner=name)
            for dispatch in session.scalars(held).all():
                end_dispatch(
                    session, dispatch, DispatchState.LOST, f"the runner {name} was started again"
                )
        if greeting.first:
            forget_surveys(session, queue)
        if not greeting.leaving:
            runner = store_runner(session, name, queue, greeting.machine, greeting.cards)
            runner.process = greeting.process
        elif known:
            mark_away(known)
    return RegistrationReply(queue, watch_seconds(service.configuration.fleet))
