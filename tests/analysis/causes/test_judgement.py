"""Right fixes through the whole gate, and refusals that only a maintainer can lift."""

import re

import pytest

from tests.analysis.gate.gates import by_name, cause_of, change_of, judged
from triage.analysis.causes.judgement import OF_INTENT, judge
from triage.analysis.facts.command_arguments import accepted_patch
from triage.analysis.gate.checks import Submission, Waiver, fingerprint

FILE, TEST = "test_it.py", "test_it.py::test_it"


def waived(case, cause, edit, judged_edit=None):
    patch, named = (change_of(case, each).patch for each in (edit, judged_edit or edit))
    waivers = tuple(Waiver(check, "ann", "accept", "", fingerprint(named)) for check in OF_INTENT)
    return judge(case, cause, Submission(patch, waivers=waivers), thorough=False)


@pytest.fixture
def failing(project, case_for):
    test = "import lib\n\ndef test_it():\n    assert lib.one() == 1\n    assert lib.one() > 5\n"
    project.commit({"lib.py": "def one():\n    return 1\n", FILE: test})
    case = case_for(TEST)
    return case, cause_of(case, "unknown")


DROPPED = (FILE, "    assert lib.one() > 5\n", "")


def test_a_refusal_for_intent_names_the_command_for_that_patch_alone(failing):
    case, cause = failing
    refusal = judged(case, cause, DROPPED, thorough=False).refusal
    assert "A maintainer has to judge" in refusal
    name, _ = accepted_patch(re.search("`/agent accept (.*?)`", refusal)[1])
    assert fingerprint(change_of(case, DROPPED).patch).startswith(name)

    swallowed = (FILE, "    assert lib.one() > 5\n", "    return\n    assert lib.one() > 5\n")
    assert "maintainer" not in judged(case, cause, swallowed, thorough=False).refusal
    assert not waived(case, cause, (FILE, "> 5", "> 5 or 1"), judged_edit=DROPPED).accepted


@pytest.mark.thorough
def test_a_waiver_covers_intent_and_nothing_else(failing):
    judgement = waived(*failing, DROPPED)
    assert judgement.accepted, judgement.refusal
    assert {"weakens nothing", "really ran"} <= {c.name for c in judgement.checks if c.waived_by}
    still_fails = by_name(waived(*failing, (FILE, "    assert lib.one() == 1\n", "")))
    assert still_fails["passes after"].refuses


@pytest.mark.thorough
def test_a_test_may_pin_the_time_zone_that_it_assumes(project, case_for):
    lib = "import time\n\ndef hour(at):\n    return time.localtime(at).tm_hour\n"
    test = "import time\n\nimport lib\n\ndef test_it():\n    assert lib.hour(7200) == 2\n"
    project.commit({"lib.py": lib, FILE: test})
    case = case_for(TEST, variables={"TZ": "EAST-9"})
    cause = cause_of(case, "environment", {}, {"variables": {"TZ": "UTC"}}, variables=("TZ",))
    pin = "it(monkeypatch):\n    monkeypatch.setenv('TZ', 'UTC')\n    time.tzset()\n"
    assert judged(case, cause, (FILE, "it():\n", pin), thorough=False).refusal is None


@pytest.mark.thorough
def test_a_test_that_ran_out_of_memory_may_use_less(project, case_for):
    lib = "def filled(size):\n    return bytearray(size).replace(b'\\0', b'x')\n"
    test = "import lib\n\ndef test_it():\n    assert set(lib.filled(2**60)) == {120}\n"
    project.commit({"lib.py": lib, FILE: test})
    case = case_for(TEST)
    cause = cause_of(case, "resource")
    assert judged(case, cause, (FILE, "2**60", "2**10"), thorough=False).refusal is None


@pytest.mark.thorough
def test_a_test_may_use_the_device_that_it_is_run_for(project, case_for):
    lib = """
        def ones(size, device):
            if device != "cpu":
                raise RuntimeError("no such device")
            return [1] * size
    """
    test = """
        import pytest

        import lib

        @pytest.fixture(params=["cpu"])
        def device(request):
            return request.param

        def test_it(device):
            assert sum(lib.ones(3, device="cuda")) == 3
    """
    project.commit({"lib.py": lib, FILE: test})
    case = case_for(f"{TEST}[cpu]")
    cause = cause_of(case, "unknown")
    assert judged(case, cause, (FILE, '"cuda"', "device"), thorough=False).refusal is None


@pytest.mark.thorough
def test_a_baseline_may_be_reset_with_its_relative_margin(project, case_for):
    test = "import lib\n\ndef test_it():\n    assert abs(lib.cost() - 1000) <= 1000 * 0.02\n"
    good = project.commit({"lib.py": "def cost():\n    return 1000\n", FILE: test})
    project.commit(edits=[("lib.py", "1000", "1040")])
    reset = (FILE, "1000) <= 1000", "1040) <= 1040")
    case = case_for(TEST)
    cause = cause_of(case, "outdated-expectation", good=good)
    assert judged(case, cause, reset, thorough=False).refusal is None
    assert judged(case_for(""), None, reset, thorough=False).refusal is None


def test_a_time_zone_that_the_product_reads_is_left_to_a_maintainer(project, case_for):
    lib = "import os\n\ndef is_utc():\n    return os.environ['TZ'] == 'UTC'\n"
    project.commit({"lib.py": lib, FILE: "import lib\n\ndef test_it():\n    assert lib.is_utc()\n"})
    case = case_for(TEST, variables={"TZ": "EAST-9"})
    cause = cause_of(case, "environment", variables=("TZ",))
    pin = (FILE, "it():\n", "it(monkeypatch):\n    monkeypatch.setenv('TZ', 'UTC')\n")
    assert judged(case, cause, pin, thorough=False).needs_a_maintainer
