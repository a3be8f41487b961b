import pytest

from triage.ingest.issues.model import DisabledTest
from triage.ingest.source.names import awaits_device, device_in_name, matching_ids, other_device

COLLECTED = [
    "t.py::TestTop::test_a",
    "t.py::TestTop::test_a_more",
    "t.py::TestTopCPU::test_a",
    "t.py::TestTopCPU::test_b_cpu_float32",
    "t.py::TestTopCPU::test_b_cpu_int8_bfloat16",
    "t.py::TestTopCPU::test_b_fast_cpu_float32",
    "t.py::TestTopCPU::test_c_cpu",
    "t.py::TestTop::test_d_cpu_eager",
    "t.py::test_e[a::b]",
    "t.py::test_e[2]",
]


@pytest.mark.parametrize(
    ("name", "suite", "indexes"),
    [
        ("test_a", "TestTop", [0]),
        ("test_b_cpu", "TestTopCPU", [3, 4]),
        ("test_b", "TestTop", [3, 4]),
        ("test_c", "TestTop", [6]),
        ("test_a*", "TestTop", [0, 1, 2]),
        ("test_e", "t", [8, 9]),
        ("test_e[a::b]", None, [8]),
        ("test_a", "TestBottom", []),
        ("test_d", "TestTop", []),
        ("test_e", "other_file", []),
    ],
)
def test_a_name_stands_for(name, suite, indexes):
    assert matching_ids(DisabledTest(name, suite), COLLECTED) == [COLLECTED[i] for i in indexes]


def test_the_issues_file_decides_between_namesakes():
    collected = ["a.py::T::test_a", "b.py::T::test_a"]
    assert matching_ids(DisabledTest("test_a", "T", "b.py"), collected) == collected[1:]
    assert matching_ids(DisabledTest("test_a", "T", "moved.py"), collected) == collected


@pytest.mark.parametrize(
    ("name", "suite", "family"),
    [
        ("test_a_cuda_float8_e4m3fn", "TestTop", "cuda"),
        ("test_a_xpu", "GPUTests", "xpu"),
        ("test_a", "TestTopMPS", "mps"),
        ("test_a[2-cuda:0]", None, "cuda"),
        ("test_copy_to_cuda_cpu", "TestTopCPU", None),
        ("test_cuda_is_optional", "TestTop", None),
        ("test_works_without_cuda", "TestTop", None),
    ],
)
def test_the_device_in_a_name(name, suite, family):
    assert device_in_name(DisabledTest(name, suite)) == family


def test_a_missing_device_is_not_a_missing_test():
    assert other_device(DisabledTest("test_c_xpu", "TestTopXPU"), COLLECTED) == "xpu"
    assert other_device(DisabledTest("test_d_cuda_eager", "TestTop"), COLLECTED) == "cuda"
    assert other_device(DisabledTest("test_z", "TestTop"), COLLECTED) is None
    assert other_device(DisabledTest("test_a_cuda", "T"), ["t.py::T::test_a_cuda"]) is None


@pytest.mark.parametrize(
    ("test", "collected", "source", "awaits"),
    [
        ("TopCUDA::test_a_cuda_int8", ["TopCPU::test_a_cpu_int8"], "", True),
        ("TopCUDA::test_a_cuda", [], "def test_a(", True),
        ("TopCUDA::test_a_cuda", ["TopCPU::test_a_cpu", "Plain::test_b_cuda"], "", True),
        ("TopCUDA::test_a_cuda", ["TopCPU::test_a_cpu", "MyCUDA::test_b"], "class MyCUDA(", True),
        ("TopCUDA::test_a_cuda", ["TopCPU::test_a_cpu", "TopCUDA::test_b_cuda"], "", False),
        ("TopCUDA::test_a_cuda", ["TopCPU::test_a_cpu", "LowCUDA::test_b_cuda"], "", False),
        ("TopCUDA::test_a_cuda", ["TopCPU::test_b_cpu"], "def test_b(", False),
        ("GPUTests::test_a_cuda", ["CpuTests::test_a_cpu"], "def test_a(", True),
        ("T::test_a_cuda_x", ["T::test_a_cpu_x", "T::test_to_cuda"], "def test_to_cuda(", True),
        ("T::test_a_cuda_x", ["T::test_a_cpu_x", "T::test_b_cuda_x"], "", False),
        ("T::test_a[cuda]", ["T::test_a[cpu]"], "def test_a(", True),
        ("T::test_a", ["U::test_b"], "class T: def test_a(", True),
        ("T::test_a", ["T::test_b", "U::test_a"], "class T: def test_a(", False),
    ],
)
def test_a_test_that_only_a_card_would_bring_forth(test, collected, source, awaits):
    suite, name = test.split("::")
    ids = [f"t.py::{each}" for each in collected]
    assert awaits_device(DisabledTest(name, suite), ids, source) is awaits
