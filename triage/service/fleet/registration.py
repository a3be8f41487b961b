"""Take runners' registrations. All that a runner says of itself is untrusted."""

import re

from triage.analysis.jobs.machines import LOCAL
from triage.analysis.jobs.protocol import Registration, RegistrationReply
from triage.base.errors import InputError
from triage.service.fleet.maintenance import heartbeat_seconds
from triage.service.runtime.state import Service
from triage.store.queries.fleet import forget_surveys
from triage.store.tables.dispatches import DispatchState, end_open_dispatches
from triage.store.tables.runners import RunnerRow, mark_away, store_runner


def check_runner_name(name: str) -> None:
    """Raise InputError unless a remote runner may have this name."""
    if name.lower() == LOCAL or not re.fullmatch(r"\w[\w.-]{0,99}", name, re.ASCII):
        raise InputError(
            f"{name[:100]!r} cannot be a runner's name; "
            f"use letters, digits, dots and hyphens, and not {LOCAL!r}"
        )


def register_runner(service: Service, registration: Registration) -> RegistrationReply:
    """Record that a runner is there, or is leaving. A restarted one loses the job that it had."""
    check_runner_name(name := registration.name)
    queue = registration.machine.queue
    with service.database.begin() as session:
        known = session.get(RunnerRow, name)
        if known and known.process != registration.process:
            if not registration.first:
                raise InputError(f"another runner has taken the name {name}; give each its own")
            reason = f"the runner {name} was started again"
            end_open_dispatches(session, DispatchState.LOST, reason, runner=name)
        if registration.first:
            forget_surveys(session, queue)
        if not registration.leaving:
            runner = store_runner(session, name, queue, registration.machine, registration.cards)
            runner.process = registration.process
        elif known:
            mark_away(known)
    return RegistrationReply(queue, heartbeat_seconds(service.configuration.fleet))
