"""Work out from CI's log how many cards a test needs."""

import re
from collections.abc import Mapping

from triage.ingest.logs.environment.job_names import family_of, parse_job_name

_DISTRIBUTED = re.compile(r"distributed|multi_?gpu|(?<![a-z])(?:nccl|rccl|xccl|c10d|fsdp)(?![a-z])")
# PyTorch's harness starts four ranks at most unless a test asks for more, and skips below two.
_FEWEST, _MOST = 2, 4
_COUNT_IN_LABEL = re.compile(r"(?:\.|-[a-z]+\d+[a-z]?-)([1-8])$")
# PyTorch's labels of these forms end in a count where the machine has several cards.
_ONE_CARD = re.compile(
    r"(?:\bl-\w+-\d+-\d+-|\blinux\.(?:aws|dgx)\.)[a-z]+\d+[a-z]?$|\blinux\.4xlarge\.nvidia\.gpu$"
)
_AWS_SIZE = re.compile(r"\.(g4dn|g[56]e?)\.(\d*xlarge|metal)\b")
_AWS_SIZES_WITH_SEVERAL = ("12xlarge", "24xlarge", "48xlarge", "metal")


def required_device_count(
    test_file: str | None,
    job_name: str | None,
    runner_label: str | None,
    variables: Mapping[str, str],
) -> int:
    """Return one, or for a distributed test as many cards as CI gave it."""
    job = parse_job_name(job_name or "")
    names = (test_file, job.config, variables.get("TEST_CONFIG"))
    if not any(_DISTRIBUTED.search(name.lower()) for name in names if name):
        return 1
    had = _cards_of((runner_label or job.runner or "").strip().lower())
    if re.fullmatch(r"[1-8]", ranks := variables.get("WORLD_SIZE", "").strip()):
        return min(int(ranks), had or _MOST)
    return min(had or _FEWEST, _MOST)


def _cards_of(label: str) -> int | None:
    """Return how many cards the machines with a runner label have, if the label tells."""
    if family_of(label) == "cpu" or _ONE_CARD.search(label):
        return 1
    if size := _AWS_SIZE.search(label):
        return _MOST if size[2] in _AWS_SIZES_WITH_SEVERAL else 1
    count = _COUNT_IN_LABEL.search(label)
    return int(count[1]) if count else None
