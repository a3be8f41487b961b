"""Infer a job's machine from GitHub's record of it, and match that against an issue's platforms."""

import re
from collections.abc import Sequence

from triage.github.actions import WorkflowJob
from triage.ingest.logs.environment.job_names import family_of, parse_job_name
from triage.ingest.logs.model import Environment, System

_SYSTEM_WORDS: dict[str, System] = {
    "win": "windows",
    "windows": "windows",
    "mac": "macos",
    "macos": "macos",
    "linux": "linux",
    "ubuntu": "linux",
}
_GENERIC_LABELS = {"self-hosted", "linux", "windows", "macos", "x64", "arm", "arm64"}


def environment_of(job: WorkflowJob) -> Environment:
    """Return what a job's name and labels show of its machine."""
    named = parse_job_name(job.name)
    labels = [label for label in job.labels if label.lower() not in _GENERIC_LABELS]
    # The labels say where it ran; the name may only say what it was built for.
    families = [family for label in labels if (family := family_of(label))]
    by_label = next((family for family in families if family != "cpu"), next(iter(families), None))
    by_name_alone = named.runner is not None or named.family == "mps"
    return Environment(
        runner=named.runner or next(iter(labels), None),
        family=(named.family or by_label) if by_name_alone else (by_label or named.family),
        job_name=job.name,
        commit=job.commit,
        system=next((_SYSTEM_WORDS[word] for word in _words(job) if word in _SYSTEM_WORDS), None),
    )


def runs_on(job: WorkflowJob, platforms: Sequence[str]) -> bool:
    """Return whether a job ran on one of the platforms. An empty list means all of them."""
    machine = environment_of(job)
    traits = {machine.family, machine.system, *_words(job)}
    return not platforms or any(_SYSTEM_WORDS.get(name, name) in traits for name in platforms)


def _words(job: WorkflowJob) -> list[str]:
    return re.findall(r"[a-z]+", " ".join([*job.labels, job.name, job.workflow or ""]).lower())
