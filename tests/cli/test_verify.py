import sys

import pytest

from tests.commands import QUICK, script_log, triage, triage_json
from tests.samples import LEAKY

FILE = "test/test_planner.py"
SETTING = '        os.environ["BLOCK"] = "32"\n'


def patch_file(project, old, new):
    path = project.path / FILE
    path.write_text(path.read_text().replace(old, new))
    patch = project.path.with_name("change.diff")
    patch.write_text(project.repository.git("diff"))
    project.repository.git("checkout", ".")
    return patch


@pytest.mark.thorough
def test_a_fix_is_accepted_and_a_weaker_test_refused(project, maintainer):
    project.commit(LEAKY)
    options = ["--issue", *maintainer.inputs("TestPlanner.test_default", script_log(project))]
    fix = patch_file(
        project, SETTING, f'        self.addCleanup(os.environ.pop, "BLOCK")\n{SETTING}'
    )
    verdict = triage_json("verify", fix, *options)
    assert verdict["accepted"] and all(check["passed"] for check in verdict["checks"])

    weaker = patch_file(project, "assertEqual(planner.block_size(), 128)", "assertTrue(planner)")
    said = " ".join(triage("verify", weaker, *options, status=1).stdout.split())
    assert said.startswith("Refused.")
    assert "A maintainer has to judge it." in said and "git apply" in said
    assert triage_json("list") == []


@pytest.mark.thorough
def test_no_patch_is_accepted_for_hardware_that_we_lack(project, maintainer):
    project.commit(LEAKY)
    options = ["--issue", *maintainer.inputs("TestPlanner.test_default", body="Platforms: xpu")]
    patch = patch_file(project, SETTING, f"{SETTING}        del os.environ['BLOCK']\n")
    verdict = triage_json("verify", patch, *options, status=1)
    assert (verdict["checks"][0]["name"], verdict["checks"][0]["passed"]) == ("failed before", None)


@pytest.mark.thorough
def test_without_a_sandbox_a_local_patch_warns_and_a_pull_request_does_not_run(project, github):
    project.commit(LEAKY)
    upstream = github.add_repository("acme/widgets", project)
    github.configure(f"[sandbox]\nenabled = false\n{QUICK}")
    added = "    def test_a_wide(self):\n        self.assertEqual(planner.grid(129), 2)\n\n"
    edit = ("    def test_b_override", f"{added}    def test_b_override")
    options = ["--repo", project.path, "--python", sys.executable]
    assert "without a sandbox" in triage("verify", patch_file(project, *edit), *options).stderr

    project.commit(edits=[(FILE, *edit)])
    upstream.push(project, "wide")
    pull = upstream.open_pull("wide", "Test a wide grid")
    assert "allow_unsandboxed" in triage("verify", pull.url, *options, status=2).stderr
