"""`/agent skip`: its condition, how it is written, and its waivers."""

import os
import sys
from dataclasses import replace

import pytest

from tests.commands import triage_json
from tests.service.fleet.hosts import disable
from tests.service.reviews import FILE
from tests.services import FORK
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.facts.results import Facts, Request, Target
from triage.analysis.jobs.arms import Arm, Tally
from triage.analysis.jobs.experiments import Device
from triage.analysis.jobs.trials import Conditions
from triage.base.git import Repository
from triage.ingest.evidence.model import Evidence
from triage.ingest.issues.model import DisabledTest, Issue
from triage.ingest.logs.model import Environment
from triage.service.review.skip_conditions import clauses_for, condition_of, why_any_driver
from triage.service.review.skip_writer import node_of, skip_files
from triage.store.tables.agenda import wake

URL = "https://github.com/acme/widgets/issues/7"
A10 = Environment(family="cuda", device="NVIDIA A10", driver="550.1", system="linux")
MAX = Environment(family="xpu", device="Intel Max", driver="1.6.33578")


def dossier_for(environment, name="test_add", suite="TestOps", platforms=()):
    issue, test = Issue("DISABLED", "test", 7, url=URL), DisabledTest(name, suite, None, platforms)
    return Facts(Request("", (), "", None, issue, test, Evidence(environment=environment)))


@pytest.mark.parametrize(
    ("environment", "platforms", "ending"),
    [
        (replace(A10, driver=None), (), 'torch.cuda.get_device_name() == "NVIDIA A10"'),
        (A10, (), 'get_nvidia_driver_version(torch.utils.collect_env.run) == "550.1"'),
        (Environment(family="cuda", device="NVIDIA A100-SXM4"), (), 'with("NVIDIA A100-SXM4")'),
        (
            Environment(
                family="cuda", device="NVIDIA A100-SXM", device_as_logged="NVIDIA A100-SXM..."
            ),
            (),
            'with("NVIDIA A100-SXM")',
        ),
        (
            Environment(
                family="cuda", device="NVIDIA GeForce", device_as_logged="NVIDIA GeForce ..."
            ),
            (),
            'with("NVIDIA GeForce ")',
        ),
        (Environment(family="rocm", device="gfx942"), (), '.gcnArchName.startswith("gfx942")'),
        (MAX, (), 'driver_version.partition("+")[0] == "1.6.33578"'),
        (replace(MAX, driver="I915_24.6.12_PSB_240823.13"), (), '() == "Intel Max"'),
        (Environment(), ("linux", "xpu"), "torch.xpu.is_available()"),
        (Environment(), ("win",), 'sys.platform == "win32"'),
    ],
)
def test_the_condition_is_as_narrow_as_the_evidence(environment, platforms, ending):
    assert condition_of(clauses_for(dossier_for(environment, platforms=platforms))).endswith(ending)


@pytest.mark.parametrize(
    ("environment", "failed_with", "why"),
    [
        (A10, "550.1", None),
        (A10, "570.2", "it also failed here with 570.2, and CI has 550.1"),
        (replace(A10, driver="610.43.02"), None, "does not report"),
        (replace(A10, driver=None), None, "CI's log names none"),
        (Environment(family="rocm", device="gfx942", driver="6.12.12"), None, "does not report"),
        (MAX, "1.6.33578+51", None),
        (MAX, "I915_24.6.12", None),
    ],
)
def test_a_skip_says_why_it_does_not_ask_for_the_driver(environment, failed_with, why):
    plain = Conditions("main", "python")
    target = Target(plain, devices=(Device(environment.family, driver=failed_with),))
    cause = Cause("unknown", Tally(Arm("alone", plain)))
    facts = replace(dossier_for(environment), target=target, cause=cause)
    assert ("driver" in condition_of(clauses_for(facts))) == (why is None)
    assert why in why_any_driver(facts) if why else why_any_driver(facts) is None


@pytest.mark.thorough
@pytest.mark.parametrize(("driver", "skipped"), [("550.1", True), ("550.12", False)])
def test_pytorch_itself_tells_the_nvidia_driver(tmp_path, monkeypatch, driver, skipped):
    torch = pytest.importorskip("torch")
    tool = tmp_path / "nvidia-smi"
    tool.write_text(f"#!/bin/sh\necho '| NVIDIA-SMI {driver}  Driver Version: {driver}  CUDA |'\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    assert eval(clauses_for(dossier_for(A10))[-1].code, {"torch": torch}) is skipped


@pytest.mark.thorough
def test_a_skip_for_a_card_and_its_driver_passes_the_gate(site, review):
    pytest.importorskip("torch")
    disable(site, "cuda", "NVIDIA A10G", "550.54.15")
    site.settle()
    answer = review.submit("skip: that driver miscounts")
    assert "only on NVIDIA A10G, with driver 550.54.15, where" in answer, answer
    (pull,) = site.fork.pulls
    source = pull.snapshot().read("test/test_planner.py")
    assert "\n        and torch.utils.collect_env.get_nvidia" in source and '"550.54.15",' in source
    assert max(map(len, source.splitlines())) <= 120


@pytest.mark.parametrize("platforms", [(), ("linux", "mac"), ("linux", "asan")])
def test_there_is_no_skip_for_everywhere(platforms):
    assert not clauses_for(dossier_for(Environment(), platforms=platforms))


@pytest.mark.parametrize(
    ("source", "name", "suite", "wanted"),
    [
        ("def test_add():\n    assert 1\n", "test_add", None, "@pytest.mark.skipif("),
        ("def test_add(n):\n    assert n\n", "test_add[2]", None, 'node.name == "test_add[2]"'),
        (
            "class TestOps(TestCase):\n    def test_add(self, device):\n        assert device\n"
            "instantiate_device_type_tests(TestOps, globals())\n",
            "test_add_cuda",
            "TestOpsCUDA",
            'self._testMethodName == "test_add_cuda"',
        ),
    ],
)
def test_the_skip_is_in_the_idiom_of_its_file(project, source, name, suite, wanted):
    commit = project.commit({"test_ops.py": source})
    main, facts = Repository.open(project.path).at(commit), dossier_for(A10, name, suite)
    reason = 'a bad card\nimport os; "'
    text = skip_files(main, node_of(facts, main), facts, clauses_for(facts), reason)
    written = text["test_ops.py"]
    compile(written, "test_ops.py", "exec")
    assert wanted in written and URL in written and "import torch\n" in written
    assert written.count("import torch.utils.collect_env\n") == 1
    assert '# a bad card import os; "\n' in written


@pytest.mark.thorough
def test_a_skip_is_narrow_waived_and_never_called_a_fix(site, review):
    site.configure(publish=False)
    site.proved()
    answer = review.submit("skip: the driver is being replaced")
    assert "Skipped, not fixed" in answer and "Nothing was pushed" in answer, answer
    site.configure()
    with site.service.database.begin() as session:
        wake(session, 1)
    site.settle()
    (pull,) = site.fork.pulls
    source = pull.snapshot().read(FILE)
    written = f'@unittest.skipIf(sys.platform=="{sys.platform}","{site.issue.url}"'
    assert written in "".join(source.split())
    assert "# the driver is being replaced" in source
    assert site.investigation().facts.request.evidence.url in source
    body = review.plain(pull.body)
    assert body.startswith("**Not a fix") and "Proved fix" not in body
    assert "**Waived by maintainer:** 'passes after', 'really ran'" in body
    shown = triage_json("show", "1")
    assert (shown["outcome"], shown["patch"]) == ("diagnosed", None) and FORK in pull.url
