"""What a project asks of a pull request, and where a test must be seen to pass."""

from collections.abc import Iterable

from triage.analysis.facts.results import Request
from triage.base.devices import ACCELERATORS
from triage.base.service_settings import UpstreamSettings
from triage.github.actions import WorkflowJob
from triage.ingest.evidence.job_environment import environment_of, runs_on
from triage.ingest.logs.environment.job_names import parse_job_name

PYTORCH_LABELS = {
    **{name: device.ci_label for name, device in ACCELERATORS.items()},
    **{name: f"ciflow/{name}" for name in ("slow", "inductor")},
    **dict.fromkeys(("mac", "macos", "win", "windows"), "ciflow/trunk"),
}
# The platform of a test that is disabled on all of them.
ANY = "CI's machines"


def needs_own_words(repository: str | None, settings: UpstreamSettings) -> bool:
    return _is_pytorch(repository) if settings.own_words is None else settings.own_words


def platforms_of(request: Request) -> list[str]:
    """Those that the issue names, and the kind of GPU on which CI's failure was seen."""
    named = request.test.platforms if request.test else ()
    family = request.evidence.environment.family or (request.issue and request.issue.family)
    return list(dict.fromkeys([*named, *([family] if family and family != "cpu" else [])])) or [ANY]


def is_on(job: WorkflowJob, platform: str) -> bool:
    """A CUDA build is also tested on machines that have no GPU, so there the runner decides."""
    if parse_job_name(job.name).job == "build" or "lint" in job.name.lower():
        return False
    if platform in ACCELERATORS:
        return environment_of(job).family == platform
    return platform == ANY or runs_on(job, [platform])


def labels_for(platforms: Iterable[str], repository: str, settings: UpstreamSettings) -> list[str]:
    labels = settings.ci_labels
    if labels is None:
        # Elsewhere GitHub would create the label, and it would start nothing.
        labels = PYTORCH_LABELS if _is_pytorch(repository) else {}
    by_platform = {platform.lower(): label for platform, label in labels.items()}
    return sorted({label for platform in platforms if (label := by_platform.get(platform))})


def _is_pytorch(repository: str | None) -> bool:
    return (repository or "").lower().startswith("pytorch/")
