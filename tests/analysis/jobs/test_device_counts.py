import pytest

from triage.analysis.jobs.device_counts import required_device_count

C10D, OPS = "test/distributed/test_c10d_nccl.py", "test/test_ops.py"
JOB = "linux-jammy-cuda12.8-py3.10 / test ({}, 1, 3, lf.linux.g4dn.12xlarge.nvidia.gpu)"


@pytest.mark.parametrize(
    ("file", "job", "label", "variables", "count"),
    [
        (OPS, JOB.format("default"), None, {}, 1),
        ("test/test_distributions.py", None, "linux.rocm.gpu.4", {"WORLD_SIZE": "4"}, 1),
        (None, None, None, {}, 1),
        (C10D, None, None, {}, 2),
        ("test/test_cuda_multigpu.py", None, "linux.idc.xpu", {}, 2),
        (None, JOB.format("distributed"), None, {}, 4),
        (OPS, None, "linux.rocm.gpu.gfx942.4", {"TEST_CONFIG": "distributed"}, 4),
        (C10D, None, "linux.rocm.gpu.2", {}, 2),
        (C10D, None, "linux.aws.h100.8", {}, 4),
        (C10D, None, "mt-l-x86aavx2-45-167-a10g-4", {}, 4),
        (C10D, None, "mt-l-x86aavx2-11-41-l4", {}, 1),
        (C10D, None, "lf-l-x86aavx2-11-41-a10g", {"WORLD_SIZE": "2"}, 1),
        (C10D, None, "l-x86iamx-22-225-h100", {}, 1),
        (C10D, None, "linux.aws.h100", {}, 1),
        (C10D, None, "lf.linux.aws.a100", {}, 1),
        (C10D, None, "linux.dgx.b200", {}, 1),
        (C10D, None, "linux.4xlarge.nvidia.gpu", {}, 1),
        (C10D, None, "linux.8xlarge.nvidia.gpu", {}, 2),
        (C10D, None, "our-h100", {}, 2),
        (C10D, None, "linux.g5.4xlarge.nvidia.gpu", {}, 1),
        (C10D, None, "linux.2xlarge", {"WORLD_SIZE": "3"}, 1),
        (C10D, None, "linux.dgx.b200.8", {"WORLD_SIZE": "8"}, 8),
        (C10D, None, "linux.rocm.gpu.4", {"WORLD_SIZE": "99999"}, 4),
    ],
)
def test_a_distributed_test_gets_what_ci_gave_it(file, job, label, variables, count):
    assert required_device_count(file, job, label, variables) == count
