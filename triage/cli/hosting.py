"""Put the service together, for `serve` and for the commands that act on its state."""

import fcntl
import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from triage.cli.workshop import own_masks, without_sandbox, workplace_for
from triage.errors import InputError
from triage.fleet.machines import LOCAL, Machine
from triage.fleet.routing import local_machine
from triage.fleet.seating import after, forget_surveys
from triage.fleet.upkeep import recall_local_tests
from triage.investigation.hardware import this_architecture, this_machine, this_system
from triage.investigation.intake import source_of
from triage.investigation.rounds import workplace_of
from triage.service.core import Service
from triage.settings import Configuration, Settings
from triage.store.runners import announce
from triage.store.service_lock import service_lock
from triage.store.setup import open_database
from workers.containers import engine
from workers.devices.host import Host
from workers.premises import Premises
from workers.shift import Workbench


class AlreadyServing(InputError):
    """Another process is the service for this TRIAGE_HOME, or for its database."""


def own_premises(configuration: Configuration, is_local: bool = True) -> Premises:
    sections = {"*": configuration.repository(None)}
    for tracker in configuration.served:
        name, section = source_of(tracker, None, configuration)
        sections[(name or tracker).lower()] = section
    plain = workplace_of(configuration, sections["*"], ())
    if is_local and not configuration.service.local_runner:
        # Its repositories' interpreters may exist only on the runners.
        sections = {}
    elif not is_local and len(sections) > 1 and not sections["*"].pythons:
        del sections["*"]
    interpreters = {
        name: workplace_for(configuration, section, None, None).interpreters
        for name, section in sections.items()
    }
    pythons = dict.fromkeys(each.path for group in interpreters.values() for each in group)
    host, containers = Host.detect(list(pythons), plain.profile), configuration.containers
    devices = tuple(device for device in host.devices if device.family not in host.mixed)
    offered = {device.family for device in devices}
    usable = {path: offered & {card.family for card in host.devices_for(path)} for path in pythons}
    machine = Machine(
        this_machine(),
        interpreters,
        devices,
        tuple(sorted(set(configuration.runner.labels))),
        without_sandbox(plain),
        configuration.sandbox.allow_unsandboxed,
        this_system(),
        containers.images if containers.images and engine(containers) else (),
        masks=own_masks() if is_local else (),
        confined_to={path: tuple(sorted(own)) for path, own in usable.items() if own != offered},
        architecture=this_architecture(),
    )
    return Premises(configuration, host, machine, is_local)


@contextmanager
def _only_service_in(home: Path) -> Iterator[None]:
    with (home / "serve.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            remedy = "stop it, or set TRIAGE_HOME to another folder"
            raise AlreadyServing(f"triage is already serving {home}; {remedy}") from None
        yield


def is_serving(home: Path) -> bool:
    if not (home / "serve.lock").exists():
        return False
    try:
        with _only_service_in(home):
            return False
    except AlreadyServing:
        return True


@contextmanager
def open_service(settings: Settings) -> Iterator[Service]:
    """The service's state, to read and to add to. Nothing is carried out."""
    configuration = settings.configuration()
    with open_database(settings.home, settings.database_url) as database:
        yield Service(settings, configuration, database)


@contextmanager
def hosting(service: Service) -> Iterator[Premises]:
    """Be the one process that carries out the service's work. Raises AlreadyServing."""
    with _only_service_in(service.settings.home), service_lock(service.database) as held:
        if not held:
            remedy = "stop it, or give TRIAGE_DATABASE_URL another"
            raise AlreadyServing(f"triage is already serving this database; {remedy}")
        premises = own_premises(service.configuration)
        for problem in premises.problems if service.configuration.service.local_runner else ():
            logging.getLogger(__name__).warning(problem)
        premises = replace(premises, machine=after(local_machine(service), premises.machine))
        cards = premises.cards()
        with service.database.begin() as session:
            forget_surveys(session, LOCAL)
            announce(session, LOCAL, LOCAL, premises.machine, cards)
            if not service.configuration.service.local_runner:
                recall_local_tests(session)
        yield premises


@contextmanager
def in_the_foreground(service: Service) -> Iterator[Service]:
    """For `settle`, which then runs local jobs in place. Raises AlreadyServing."""
    with (
        hosting(service) as premises,
        closing(Workbench(service.settings.home, premises)) as service.inline,
    ):
        yield service
