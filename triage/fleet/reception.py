"""Take a runner's greeting. All that it says of itself is untrusted."""

import re

from sqlalchemy import select

from triage.errors import InputError
from triage.fleet.machines import LOCAL
from triage.fleet.orders import Greeting, Welcome
from triage.fleet.seating import forget_surveys
from triage.fleet.upkeep import watch_seconds
from triage.service.core import Service
from triage.store.dispatches import DispatchRow, State, end
from triage.store.runners import RunnerRow, announce, mark_away


def check_name(name: str) -> None:
    if name.lower() == LOCAL or not re.fullmatch(r"\w[\w.-]{0,99}", name, re.ASCII):
        raise InputError(
            f"{name[:100]!r} cannot be a runner's name; "
            f"use letters, digits, dots and hyphens, and not {LOCAL!r}"
        )


def greet(service: Service, greeting: Greeting) -> Welcome:
    check_name(name := greeting.name)
    queue = greeting.machine.queue
    with service.database.begin() as session:
        known = session.get(RunnerRow, name)
        if known and known.process != greeting.process:
            if not greeting.first:
                raise InputError(f"another runner has taken the name {name}; give each its own")
            held = select(DispatchRow).filter_by(state=State.RUNNING, runner=name)
            for dispatch in session.scalars(held).all():
                end(session, dispatch, State.LOST, f"the runner {name} was started again")
        if greeting.first:
            forget_surveys(session, queue)
        if not greeting.leaving:
            runner = announce(session, name, queue, greeting.machine, greeting.cards)
            runner.process = greeting.process
        elif known:
            mark_away(known)
    return Welcome(queue, watch_seconds(service.configuration.fleet))
