"""A runner's own machine: what it advertises, and what no job may decide there."""

import os
import platform
import sys
from dataclasses import dataclass, field, replace
from threading import Event

from triage.errors import InputError, TriageError
from triage.fleet.machines import Machine, cards_for
from triage.jobs.agent import RunAgent
from triage.jobs.health import DeviceHealth
from triage.jobs.spec import Interpreter, JobSpec, Workplace
from triage.jobs.survey import Surveyed
from triage.profile import Profile
from triage.settings import Configuration
from workers.containers import describe_image
from workers.devices.host import Host
from workers.interpreters import describe


def _times_of(interpreter: Interpreter) -> list[float]:
    """Installing or removing a package changes one of these."""
    return [os.path.getmtime(folder) for folder in filter(os.path.exists, interpreter.folders)]


@dataclass(frozen=True)
class Premises:
    configuration: Configuration
    host: Host
    machine: Machine
    # The service's own runner takes a job as it is: the command line may have chosen its Python.
    is_local: bool
    # When each interpreter's folders had last been changed, as its packages were last seen to be.
    _seen: dict[Interpreter, list[float]] = field(default_factory=dict, compare=False)

    def __post_init__(self) -> None:
        for group in self.machine.interpreters.values():
            self._seen.update((each, _times_of(each)) for each in group)

    @property
    def problems(self) -> list[str]:
        """Why it offers less than its operator may expect."""
        found = list(self.host.problems)
        mixed = {card.family for card in self.host.devices if card not in self.machine.devices}
        found += (
            f"the {family} cards are of several models, so none is offered; start a runner for "
            "each model, with a mask as docs/hardware.md describes"
            for family in sorted(mixed)
        )
        if self.configuration.containers.images and not self.machine.images:
            found.append("containers.images is set and no engine answers; install one, or start it")
        return found

    def cards(self) -> tuple[DeviceHealth, ...]:
        """As of now, of the cards that it advertises."""
        health = self.host.health() if self.machine.devices else ()
        return tuple(card for card in health if card.device in self.machine.devices)

    def fitted(self, spec: JobSpec) -> JobSpec:
        place = spec.workplace
        if spec.experiment != RunAgent.__name__:
            place = place if self.is_local else self._confined(place)
            self._check_it_is_as_the_job_says(place)
            return replace(spec, workplace=place)
        if not self.is_local:
            raise InputError("a coding agent runs only on the service's own machine")
        ours = Interpreter(sys.executable, platform.python_version(), "", (sys.prefix,))
        interpreters = place.interpreters or self.machine.interpreters.get("*") or (ours,)
        return replace(spec, workplace=replace(place, interpreters=interpreters))

    def _check_it_is_as_the_job_says(self, place: Workplace) -> None:
        """A failure on one set-up and a pass on another would prove a patch falsely."""
        cards = cards_for(self.machine.devices, place.family, place.device_count)
        if place.cards and cards != place.cards:
            raise InputError(
                "the machine's cards or their driver have changed; start another round"
            )
        for known in () if place.image else place.interpreters:
            if self._seen.get(known) != (times := _times_of(known)):
                if describe(known.path, place.profile).packages != known.packages:
                    remedy = "restart the runner or the service, and ask again"
                    raise InputError(f"the packages of {known.path} have changed; {remedy}")
                self._seen[known] = times

    def _confined(self, place: Workplace) -> Workplace:
        own = self.configuration
        known = {each for group in self.machine.interpreters.values() for each in group}
        # An interpreter's folders become readable, so a job may not make one up.
        if not place.image and (strange := set(place.interpreters) - known):
            raise InputError(
                f"this runner does not offer the interpreter {strange.pop().path}; "
                "add it to its pythons"
            )
        inherited = Profile.extended_by(own.profile).host_variables
        cache = own.repository(None).build_cache_gib
        return replace(
            place,
            limits=place.limits.model_copy(update={"parallel_runs": own.limits.parallel_runs}),
            repository=place.repository.model_copy(update={"build_cache_gib": cache}),
            sandbox=own.sandbox,
            profile=place.profile.model_copy(update={"host_variables": inherited}),
        )

    def surveyed(self, image: str | None, stop: Event | None = None) -> Surveyed:
        if image is None:
            return Surveyed(self.machine)
        containers = self.configuration.containers
        try:
            interpreters = describe_image(image, containers, stop)
        except TriageError as error:
            return Surveyed(problem=str(error))
        doubt = "only the runner's own launcher confines it" if containers.launcher else None
        return Surveyed(replace(self.machine, interpreters={"*": interpreters}, unsandboxed=doubt))
