import pytest

from triage.base.service_settings import ActionsSettings
from triage.service.fleet.actions.labels import allowed_label

SETTINGS = ActionsSettings(repository="acme/lab", labels=("linux.g5.*", " Linux.ROCm.gpu.2"))


@pytest.mark.parametrize(
    ("logged", "label"),
    [
        ("linux.g5.4xlarge.nvidia.gpu", "linux.g5.4xlarge.nvidia.gpu"),
        ("LINUX.rocm.gpu.2\r\n", "linux.rocm.gpu.2"),
        ("linux.rocm.gpu.24", None),
        ("lf.linux.g5.4xlarge", None),
        ("linux.g5.x, release-signer", None),
        ("linux.g5.${{ secrets.KEY }}", None),
        ("linux.g5.*", None),
        ("linux.g5." + "x" * 100, None),
        (None, None),
    ],
)
def test_only_a_plain_label_that_matches_a_pattern_is_allowed(logged, label):
    assert allowed_label(SETTINGS, logged) == label
    assert allowed_label(None, logged) is None
