"""Put the service together, for `serve` and for the commands that act on its state."""

import fcntl
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from triage.cli.workshop import without_sandbox, workplace_for
from triage.errors import InputError
from triage.fleet.machines import LOCAL, Machine
from triage.investigation.hardware import this_machine
from triage.investigation.intake import source_of
from triage.service.core import Service
from triage.settings import Configuration, Settings
from triage.store.database import open_database
from triage.store.runners import announce
from workers.shift import Workbench


class AlreadyServing(InputError):
    """Another process is the service for this TRIAGE_HOME."""


def own_machine(configuration: Configuration) -> Machine:
    sections = {"*": configuration.repository(None)}
    for tracker in configuration.served:
        name, section = source_of(tracker, None, configuration)
        sections[(name or tracker).lower()] = section
    places = {
        name: workplace_for(configuration, section, None, None)
        for name, section in sections.items()
    }
    interpreters = {name: place.interpreters for name, place in places.items()}
    unsandboxed = (without_sandbox(places["*"]), configuration.sandbox.allow_unsandboxed)
    return Machine(this_machine(), interpreters, (), (), *unsandboxed)


@contextmanager
def _only_service_in(home: Path) -> Iterator[None]:
    with (home / "serve.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            remedy = "stop it, or set TRIAGE_HOME to another folder"
            raise AlreadyServing(f"triage is already serving {home}; {remedy}") from None
        yield


@contextmanager
def open_service(settings: Settings) -> Iterator[Service]:
    """The service's state, to read and to add to. Nothing is carried out."""
    configuration = settings.configuration()
    with open_database(settings.home, settings.database_url) as database:
        yield Service(settings, configuration, database)


@contextmanager
def hosting(service: Service) -> Iterator[None]:
    """Be the one process that carries out the service's work. Raises AlreadyServing."""
    with _only_service_in(service.settings.home):
        machine = own_machine(service.configuration)
        with service.database.begin() as session:
            announce(session, LOCAL, LOCAL, machine)
        yield


@contextmanager
def in_the_foreground(service: Service) -> Iterator[Service]:
    """For `settle`, which then runs local jobs in place. Raises AlreadyServing."""
    with hosting(service), closing(Workbench(service.settings.home)) as service.inline:
        yield service
