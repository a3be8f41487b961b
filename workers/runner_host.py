"""A runner's hardware, and the local settings that jobs cannot override."""

import os
import platform
import sys
from dataclasses import dataclass, field, replace
from threading import Event

from triage.analysis.jobs.agent import RunAgent
from triage.analysis.jobs.health import DeviceHealth
from triage.analysis.jobs.machines import Machine, cards_for
from triage.analysis.jobs.spec import Interpreter, JobConfig, JobSpec
from triage.analysis.jobs.survey import SurveyResult
from triage.base.devices import Family
from triage.base.errors import InputError, TriageError
from triage.base.profile import Profile
from triage.base.settings import RESOURCE_LIMITS, Configuration
from workers.devices.host import HostDevices
from workers.isolation.containers.images import describe_image, engine_for_image, why_cards_unusable
from workers.system.interpreters import describe_interpreter


def _modification_times(interpreter: Interpreter) -> list[float]:
    """Return the times of an interpreter's folders, which change along with its packages."""
    return [os.path.getmtime(folder) for folder in filter(os.path.exists, interpreter.folders)]


@dataclass(frozen=True)
class RunnerHost:
    """The machine that a runner is on."""

    configuration: Configuration
    host: HostDevices
    machine: Machine
    # The service's own runner takes a job as it is: the command line may have chosen its Python.
    is_local: bool
    # The times of each interpreter's folders when its packages were last checked.
    _seen: dict[Interpreter, list[float]] = field(default_factory=dict, compare=False)
    # By an image's name and content.
    _images: dict[tuple[str, str], tuple[Interpreter, ...]] = field(
        default_factory=dict, compare=False
    )

    def __post_init__(self) -> None:
        for group in self.machine.interpreters.values():
            self._seen.update((each, _modification_times(each)) for each in group)

    @property
    def problems(self) -> list[str]:
        """The reasons why it offers less than its operator may expect."""
        found = [*self.host.problems, *self.host.mixed.values()]
        if self.configuration.containers.images and not self.machine.images:
            found.append("containers.images is set and no engine answers; install one, or start it")
        return found

    def cards(self) -> tuple[DeviceHealth, ...]:
        """Return the present health of the cards that it advertises."""
        health = self.host.health() if self.machine.devices else ()
        return tuple(card for card in health if card.device in self.machine.devices)

    def adapt_job(self, spec: JobSpec, stop: Event | None = None) -> JobSpec:
        """Return the job under this host's own settings, or raise InputError if it cannot run."""
        config = spec.workplace
        if spec.experiment != RunAgent.__name__:
            config = config if self.is_local else self._confined(config)
            self._check_matches_job(config, stop)
            return replace(spec, workplace=config)
        if not self.is_local:
            raise InputError("a coding agent runs only on the service's own machine")
        ours = Interpreter(sys.executable, platform.python_version(), "", (sys.prefix,))
        interpreters = config.interpreters or self.machine.interpreters.get("*") or (ours,)
        return replace(spec, workplace=replace(config, interpreters=interpreters))

    def _check_matches_job(self, config: JobConfig, stop: Event | None) -> None:
        """Refuse a job made for other cards or packages, which could prove a patch falsely."""
        cards = cards_for(self.machine.devices, config.family, config.device_count)
        if config.cards and cards != config.cards:
            raise InputError(
                "the machine's cards or their driver have changed; start another round"
            )
        if config.image and set(config.interpreters) - set(
            self._image_interpreters(config.image, stop)
        ):
            raise InputError(
                f"{config.image} has other packages here than the round began with; "
                "pull the same image on each runner, restart them, and start another round"
            )
        for known in () if config.image else config.interpreters:
            if self._seen.get(known) != (times := _modification_times(known)):
                if describe_interpreter(known.path, config.profile).packages != known.packages:
                    remedy = "restart the runner or the service, and ask again"
                    raise InputError(f"the packages of {known.path} have changed; {remedy}")
                self._seen[known] = times

    def _confined(self, config: JobConfig) -> JobConfig:
        """Replace the settings that only the runner's operator may decide."""
        own = self.configuration
        known = {each for group in self.machine.interpreters.values() for each in group}
        # An interpreter's folders become readable, so a job may not make one up.
        if not config.image and (strange := set(config.interpreters) - known):
            raise InputError(
                f"this runner does not offer the interpreter {strange.pop().path}; "
                "add it to its pythons"
            )
        inherited = Profile.extended_by(own.profile).host_variables
        cache = own.repository(None).build_cache_gib
        limits = own.limits.model_dump(include={"parallel_runs", *RESOURCE_LIMITS})
        return replace(
            config,
            limits=config.limits.model_copy(update=limits),
            repository=config.repository.model_copy(update={"build_cache_gib": cache}),
            sandbox=own.sandbox,
            profile=config.profile.model_copy(update={"host_variables": inherited}),
        )

    def _image_interpreters(self, image: str, stop: Event | None) -> tuple[Interpreter, ...]:
        containers = self.configuration.containers
        key = (image, engine_for_image(image, containers, stop).content())
        if key not in self._images:
            self._images[key] = describe_image(image, containers, stop)
        return self._images[key]

    def survey(
        self, image: str | None, stop: Event | None = None, family: Family | None = None
    ) -> SurveyResult:
        """Describe the machine, or an image with those interpreters that can use a `family`."""
        if image is None:
            return SurveyResult(self.machine)
        containers = self.configuration.containers
        try:
            self._images.clear()
            interpreters = self._image_interpreters(image, stop)
        except TriageError as error:
            return SurveyResult(problem=str(error))
        if cards_for(self.machine.devices, family, 1):
            # A test that finds no card may pass on the CPU, or not be listed at all.
            engine = engine_for_image(image, containers, stop)
            with self.host.lease(family, 1, stop) as lease:
                obstacles = {
                    each: why_cards_unusable(engine, each.path, lease.grant)
                    for each in interpreters
                }
                lease.check()
            if all(obstacles.values()):
                return SurveyResult(problem=obstacles[interpreters[0]])
            interpreters = tuple(each for each in interpreters if not obstacles[each])
        doubt = "only the runner's own launcher confines it" if containers.launcher else None
        inside = replace(self.machine, interpreters={"*": interpreters}, confined_to={})
        return SurveyResult(replace(inside, unsandboxed=doubt))
