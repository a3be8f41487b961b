"""The device, runner and Python version that a log shows."""

import pytest

from tests.ingest.logs.formats.test_ci_steps import FAILED, NVIDIA
from tests.ingest.logs.specimens import COMMIT, job, read, step

ROCM = """+ rocminfo
  Marketing Name:          AMD EPYC 9000 96-Core Processor
  Name:                    gfx942
  Marketing Name:          AMD Instinct MI300X
"""
XPU = "| 0   | Device Name: Intel(R) Arc(TM) B580 Graphics   |"
CUDA_BUILD = {"BUILD_ENVIRONMENT": "linux-jammy-cuda12.8-py3.10-gcc11"}
ONLY_CUDA = {"PYTORCH_TESTING_DEVICE_ONLY_FOR": "cuda"}


@pytest.mark.parametrize(
    ("runner", "banner", "variables", "expected"),
    [
        ("i-07", NVIDIA, {}, ("cuda", "NVIDIA L4", "570.1")),
        ("i-07", NVIDIA.replace("Driver", "KMD"), {}, ("cuda", "NVIDIA L4", "570.1")),
        ("i-07", ROCM, ONLY_CUDA, ("rocm", "AMD Instinct MI300X", None)),
        ("i-07", XPU, {}, ("xpu", "Intel(R) Arc(TM) B580 Graphics", None)),
        ("i-07", "", CUDA_BUILD, ("cuda", None, None)),
        ("i-07", "", ONLY_CUDA | {"BUILD_ENVIRONMENT": "linux-rocm-py3"}, ("rocm", None, None)),
        ("linux.4xlarge-i-07", "", CUDA_BUILD | ONLY_CUDA, ("cpu", None, None)),
        ("i-07", "", {}, (None, None, None)),
    ],
)
def test_the_device(tmp_path, runner, banner, variables, expected):
    log = job(step("probe", banner), step("pytest", FAILED, 1, **variables), runner=runner)
    environment = read(tmp_path, log).environment

    assert (environment.family, environment.device, environment.driver) == expected
    assert (environment.runner, environment.commit) == (runner, COMMIT)


def test_the_job_name_gives_the_runner_and_python(tmp_path):
    name = "Complete job name: linux-noble-xpu-py3.12 / test (default, 1, 4, linux.idc.xpu)\n"
    environment = read(tmp_path, job(name, runner="host-3")).environment

    assert (environment.runner, environment.family) == ("linux.idc.xpu", "xpu")
    assert (environment.python, environment.system) == ("3.12", "linux")
