"""Which images may run here, and what interpreters they hold. A log names the image: trust none."""

import json
from contextlib import suppress
from dataclasses import replace
from threading import Event

from triage.analysis.jobs.images import LONGEST_NAME, is_allowed
from triage.analysis.jobs.spec import Interpreter
from triage.base.codec import digest, load
from triage.base.errors import InputError
from triage.base.settings import ContainerSettings
from workers.devices.lease import Grant
from workers.devices.visibility import judged, looking, view_in
from workers.isolation.containers.engines import Engine, launch_variables
from workers.isolation.mounts import SandboxPolicy
from workers.system.interpreters import BOOT, PROBE, SECONDS
from workers.system.programs import Reply, ask


def allowed(image: str, settings: ContainerSettings) -> bool:
    return is_allowed(image, settings.images)


def engine_for_image(image: str, settings: ContainerSettings, stop: Event | None = None) -> Engine:
    """`settings` must be this host's own, never a job's."""
    if not allowed(image, settings):
        raise InputError(
            f"the image {image[:LONGEST_NAME]!r} is not allowed on this host; "
            "if you trust it, add it to containers.images"
        )
    return Engine.fetch(image, settings, stop)


def describe_image(
    image: str, settings: ContainerSettings, stop: Event | None = None
) -> tuple[Interpreter, ...]:
    """Those of its interpreters that have pytest. The image is pulled if need be."""
    engine, complaint = engine_for_image(image, settings, stop), "containers.pythons is empty"
    found: dict[str, Interpreter] = {}
    for python in settings.pythons:
        reply = _probe(engine, [python, str(BOOT), "describe"], Grant("cpu", nodes=()))
        complaint = f"{python}: {reply.complaint}"
        with suppress(IndexError, KeyError, TypeError, ValueError):
            description = json.loads(reply.output.splitlines()[-1])
            if not description["has_pytest"]:
                complaint = f"{python} has no pytest"
                continue
            known = load(Interpreter, description)
            # So that no run or build from another image is taken for this one's.
            known = replace(known, packages=digest(image, known.packages))
            found.setdefault(digest(known.version, known.folders), known)
    if not found:
        raise InputError(
            f"{image} has no Python 3.9 or later with pytest ({complaint}); "
            "name its interpreter in containers.pythons"
        )
    return tuple(found.values())


def why_cards_unusable(engine: Engine, python: str, grant: Grant) -> str | None:
    """Why the image's own PyTorch cannot use these cards, if it cannot."""
    command = looking(python, grant.cards[0].device.family, grant.variables)
    cards = judged(grant.cards, view_in(_probe(engine, command, grant)), python)
    return next((card.obstacle for card in cards if card.obstacle), None)


def _probe(engine: Engine, command: list[str], grant: Grant) -> Reply:
    launch = engine.launch(command, SandboxPolicy((PROBE,)), grant)
    reply = ask(launch.line, SECONDS, launch_variables())
    if reply.status is None:
        launch.remove()
    return reply
