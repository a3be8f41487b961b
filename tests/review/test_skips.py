"""The skip that is written for a machine that we do not have."""

import pytest

from triage.evidence.model import Evidence
from triage.git import Repository
from triage.investigation.dossier import Dossier, Request
from triage.issues.model import DisabledTest, Issue
from triage.logs.model import Environment
from triage.review.platforms import clauses_for, condition_of
from triage.review.skips import node_of, skip_files

URL = "https://github.com/acme/widgets/issues/7"
A10 = Environment(family="cuda", device="NVIDIA A10", driver="550.1", system="linux")


def dossier_for(environment, name="test_add", suite="TestOps", platforms=()):
    issue, test = Issue("DISABLED", "test", 7, url=URL), DisabledTest(name, suite, None, platforms)
    return Dossier(Request("", (), "", None, issue, test, Evidence(environment=environment)))


@pytest.mark.parametrize(
    ("environment", "platforms", "ending"),
    [
        (A10, (), 'is_available() and torch.cuda.get_device_name() == "NVIDIA A10"'),
        (Environment(family="cuda", device="NVIDIA A100-SXM4"), (), 'with("NVIDIA A100-SXM4")'),
        (Environment(family="rocm", device="gfx942"), (), '.gcnArchName.startswith("gfx942")'),
        (Environment(family="xpu", device="Intel Max", driver="1.6"), (), 'version == "1.6"'),
        (Environment(), ("linux", "xpu"), "torch.xpu.is_available()"),
        (Environment(), ("win",), 'sys.platform == "win32"'),
    ],
)
def test_the_condition_is_as_narrow_as_the_evidence(environment, platforms, ending):
    assert condition_of(clauses_for(dossier_for(environment, platforms=platforms))).endswith(ending)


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
    main, dossier = Repository.open(project.path).at(commit), dossier_for(A10, name, suite)
    reason = 'a bad card\nimport os; "'
    text = skip_files(main, node_of(dossier, main), dossier, clauses_for(dossier), reason)
    written = text["test_ops.py"]
    compile(written, "test_ops.py", "exec")
    assert wanted in written and URL in written and "import torch\n" in written
    assert '# a bad card import os; "\n' in written
