"""CI's variables, devices and time limit are carried over to our runs."""

from dataclasses import replace

import pytest

from triage.analysis.facts.hardware import families_needed, missing_ci_platform
from triage.analysis.facts.results import Request
from triage.analysis.jobs.spec import Interpreter
from triage.base.profile import Profile
from triage.base.settings import ProfileSettings
from triage.ingest.evidence.model import Evidence
from triage.ingest.issues.model import DisabledTest
from triage.ingest.logs.model import Environment, Failure
from triage.investigation.ci_setup import ci_conditions

PYTHONS = (Interpreter("/a", "3.11.7"), Interpreter("/b", "3.12.1"))


def request(name="test_x", platforms=(), **environment):
    asked = Request("main", PYTHONS, "here", test=DisabledTest(name, platforms=platforms))
    return replace(asked, evidence=Evidence(environment=Environment(**environment)))


def test_cis_variables_are_mapped_or_left_out(project):
    project.commit({"test_a.py": ""})
    variables = {
        "TEST_CONFIG": "slow",
        "DATA": "/ci/work/data",
        "NEIGHBOUR": "/ci/workspace2",
        "TRITON_CACHE_DIR": "/var/cache/triton",
        "CUDA_HOME": "/usr/local/cuda",
        "LD_PRELOAD": "evil.so",
        "EXPECTTEST_ACCEPT": "0",
        "HF_TOKEN": "x",
        "OURS": "1",
        "PYTHONHASHSEED": "5",
        "PYTHONPATH": "/ci/work/lib:/opt/other:../outside",
    }
    asked = request(variables=variables, workspace="/ci/work", python="3.12.9")
    profile = Profile.extended_by(ProfileSettings(withheld_variables=("OURS",)))
    conditions = ci_conditions(asked, project.snapshot(), profile, "test_a.py")
    assert conditions.variables == {
        "TEST_CONFIG": "slow",
        "DATA": "{{checkout}}/data",
        "TRITON_CACHE_DIR": "{{tmp}}/triton",
    }
    assert (conditions.python, conditions.hash_seed) == ("/b", 5)
    assert conditions.import_paths == ("lib", "")


@pytest.mark.parametrize(
    ("asked", "families"),
    [
        (request(platforms=("linux",), family="xpu"), ("xpu",)),
        (request(platforms=("rocm",)), ("rocm",)),
        (request(platforms=("linux", "rocm")), ()),
        (request("test_x_cuda_float32"), ("cuda", "rocm")),
        (request("test_x_cuda_float32", family="rocm"), ("rocm",)),
        (request("test_x_cpu", family="cuda"), ()),
    ],
)
def test_the_device_that_a_failure_needs(asked, families):
    assert families_needed(asked) == families


@pytest.mark.parametrize(
    ("asked", "missing"),
    [
        (request(platforms=("win",)), "windows"),
        (request(platforms=("win", "dynamo")), None),
        (request("test_x_cpu", family="cuda"), "cuda"),
        (request(platforms=("linux", "xpu")), "xpu"),
        (request(family="cpu"), None),
    ],
)
def test_a_pass_here_proves_nothing_about_another_machine(asked, missing):
    assert missing_ci_platform(asked, set()) == missing


@pytest.mark.parametrize(
    ("message", "seconds"),
    [("Timeout >5.0s", 25), ("Timeout (>5.0s) from", 25), ("Timeout (0:01:00)!", 135), ("?", None)],
)
def test_a_hang_is_given_a_little_more_than_cis_limit(project, message, seconds):
    project.commit({"test_a.py": ""})
    asked = replace(request(), evidence=Evidence(Failure("test_x", "timeout", message=message)))
    profile = Profile.extended_by(ProfileSettings())
    assert ci_conditions(asked, project.snapshot(), profile, "test_a.py").seconds == seconds
