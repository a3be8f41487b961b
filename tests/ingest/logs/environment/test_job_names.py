"""Job names, runner labels and their device families."""

import pytest

from triage.ingest.logs.environment.job_names import JobName, family_of, parse_job_name


def test_a_full_name():
    name = (
        "nightly / linux-noble-rocm-py3.12 / test (slow, 2, 6, linux.rocm.gpu.gfx942.1, unstable)"
    )

    assert parse_job_name(name) == JobName(
        platform="linux-noble-rocm-py3.12",
        config="slow",
        shard=2,
        shards=6,
        runner="linux.rocm.gpu.gfx942.1",
        extras=("unstable",),
        family="rocm",
        job="test",
    )


@pytest.mark.parametrize(
    ("name", "family"),
    [
        ("linux-cuda13.0-py3.12 / test (nogpu_AVX512, 1, 1, linux.4xlarge)", "cpu"),
        ("linux-cuda13.0-py3.12 / test (default, 1, 1, linux.4xlarge)", "cpu"),
        ("inductor-test / test-osdc (inductor, 1, 2, mt-l-x86aavx2-11-41-a10g-4)", "cuda"),
        ("macos-py3-arm64-mps / test (default, 1, 1, macos-m2-15)", "mps"),
        ("linux-noble-xpu-n-py3.10 / test (default)", "xpu"),
        ("unit (3.12)", None),
    ],
)
def test_the_family_of_a_job(name, family):
    assert parse_job_name(name).family == family


@pytest.mark.parametrize(
    ("family", "labels"),
    [
        (
            "cuda",
            "lf.linux.g6.4xlarge.experimental.nvidia.gpu linux.aws.h100.8 linux.dgx.b200 g5.xlarge",
        ),
        ("rocm", "linux.rocm.gpu.2 linux.rocm.gpu.mi350.dpx.4"),
        ("xpu", "linux.idc.xpu-7 linux.client.xpu"),
        (
            "cpu",
            "linux.2xlarge linux.c7i.12xlarge lf-l-x86iavx512-8-64 ubuntu-24.04 macos-m1-stable",
        ),
        (None, "i-0a1b2c3d self-hosted linux.google.tpu.1 linux.4xlarge.gpu inductor-test"),
    ],
)
def test_the_family_of_a_label(family, labels):
    assert {label: family_of(label) for label in labels.split()} == dict.fromkeys(
        labels.split(), family
    )
