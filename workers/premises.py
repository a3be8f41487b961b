"""A runner's own machine: what it advertises, and what no job may decide there."""

import platform
import sys
from dataclasses import dataclass, replace

from triage.errors import InputError, TriageError
from triage.fleet.machines import Machine
from triage.jobs.agent import RunAgent
from triage.jobs.health import DeviceHealth
from triage.jobs.spec import Interpreter, JobSpec, Workplace
from triage.jobs.survey import Surveyed
from triage.profile import Profile
from triage.settings import Configuration
from workers.containers import describe_image
from workers.devices.host import Host


@dataclass(frozen=True)
class Premises:
    configuration: Configuration
    host: Host
    machine: Machine
    # The service's own runner takes a job as it is: the command line may have chosen its Python.
    is_local: bool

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
            return spec if self.is_local else replace(spec, workplace=self._confined(place))
        if not self.is_local:
            raise InputError("a coding agent runs only on the service's own machine")
        ours = Interpreter(sys.executable, platform.python_version(), "", (sys.prefix,))
        interpreters = place.interpreters or self.machine.interpreters.get("*") or (ours,)
        return replace(spec, workplace=replace(place, interpreters=interpreters))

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

    def surveyed(self, image: str | None) -> Surveyed:
        if image is None:
            return Surveyed(self.machine)
        containers = self.configuration.containers
        try:
            interpreters = describe_image(image, containers)
        except TriageError as error:
            return Surveyed(problem=str(error))
        doubt = "only the runner's own launcher confines it" if containers.launcher else None
        return Surveyed(replace(self.machine, interpreters={"*": interpreters}, unsandboxed=doubt))
