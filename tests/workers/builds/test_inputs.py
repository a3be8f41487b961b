import pytest

from triage.base.settings import RepositorySettings
from workers.builds.inputs import BuildInputs


@pytest.mark.parametrize(
    ("path", "is_input"),
    [
        *((path, True) for path in ("a/b.cpp", "ops.yaml", "setup.py", "a/CMakeLists.txt")),
        *((path, True) for path in ("third_party/fmt", "requirements-dev.txt", "test/cpp/a.cu")),
        *((path, False) for path in ("a/b.py", "bench/expected.csv", "test/expect/a.expect")),
        *((path, False) for path in ("test/dynamo_skips/A.test_b", "docs/Makefile")),
    ],
)
def test_default_inputs(path, is_input):
    assert (path in BuildInputs(RepositorySettings())) == is_input
