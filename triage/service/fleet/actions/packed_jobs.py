"""Pack a job for the workflow: in an input, or in a git blob that the input names."""

import base64
import json
import lzma
from collections.abc import Collection
from dataclasses import dataclass, replace

from pydantic import ValidationError

from triage.analysis.jobs.protocol import JobPayload
from triage.base.codec import dump, load
from triage.base.errors import InputError
from triage.github.client import GitHub
from triage.github.errors import UnavailableError
from triage.github.workflows import MOST_INPUT_CHARACTERS, get_blob, put_blob

# The rest is for the other inputs.
MOST_JOB_CHARACTERS = MOST_INPUT_CHARACTERS - 1000
_BLOB = "blob:"


@dataclass(frozen=True)
class PackedJob:
    """A job as the workflow receives it."""

    orders: JobPayload
    # It may hold a stranger's patch. A label's machines need not all be like the one surveyed.
    needs_sandbox: bool = False


class JobTooLarge(InputError):
    """There is no way to get this job to the workflow."""


def workflow_input(
    github: GitHub, repository: str, job: PackedJob, own_trials: Collection[str]
) -> str:
    """Return the workflow's `job` input. `own_trials` are the keys of the job's earlier trials."""
    packed = _compress(job)
    if len(text := base64.b64encode(packed).decode()) <= MOST_JOB_CHARACTERS:
        return text
    try:
        return _BLOB + put_blob(github, repository, packed)
    except UnavailableError as error:
        refusal = error.reason
    # Other jobs' trials can be run again. Its own must stay, or its answer could contradict them.
    spec = job.orders.spec
    spec = replace(spec, done=tuple(trial for trial in spec.done if trial.key in own_trials))
    packed = _compress(replace(job, orders=replace(job.orders, spec=spec)))
    if len(text := base64.b64encode(packed).decode()) <= MOST_JOB_CHARACTERS:
        return text
    raise JobTooLarge(
        f"the job is too large for a workflow's inputs, and cannot be stored in {repository}: "
        f"{refusal}; give triage the permission Contents: write there"
    )


def _compress(job: PackedJob) -> bytes:
    # Trials repeat their patches and test orders from further back than zlib remembers.
    return lzma.compress(json.dumps(dump(job)).encode(), preset=3)


def unpack_job(text: str, github: GitHub, repository: str) -> PackedJob:
    """Return the job in a workflow's input, fetching its blob if it names one."""
    text = text.strip()
    blob = get_blob(github, repository, text[len(_BLOB) :]) if text.startswith(_BLOB) else None
    try:
        plain = json.loads(lzma.decompress(blob or base64.b64decode(text)))
        return load(PackedJob, plain)
    except ValidationError:
        remedy = "install the service's version of triage in the workflow"
        raise InputError(f"this triage does not understand the job; {remedy}") from None
    except (ValueError, lzma.LZMAError):
        raise InputError("TRIAGE_JOB is not a job; only the service starts this workflow") from None
