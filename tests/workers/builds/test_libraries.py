"""A repository that holds PyTorch's Python files, as pytorch/pytorch does, over the real wheel."""

import shutil
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.real_parts import require_module
from triage.analysis.causes.judgement import judge
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.gate.checks import Submission
from triage.analysis.jobs.arms import Arm
from triage.analysis.jobs.experiments import Bisect

TEST = """
    import torch

    def test_softsign():
        result = torch.nn.functional.softsign(torch.tensor([1.0, -3.0]))
        assert result.tolist() == [0.5, -0.75]
"""
# Most of the files, and little of what `import torch` loads. The wheel's own are linked in.
LEFT_OUT = ("_dynamo", "_export", "_functorch", "_inductor", "ao", "distributed", "onnx", "testing")
FUNCTIONAL = "torch/nn/functional.py"
RIGHT, WRONG = "input / (input.abs() + 1)", "input / (input.abs() + 2)"


@pytest.fixture
def regressed(project, case_for):
    """The case, and the commit that broke its test."""
    require_module("torch")
    wheel = Path(find_spec("torch").origin).parent
    for file in wheel.rglob("*.py"):
        copy = project.path / "torch" / file.relative_to(wheel)
        if file != wheel / "version.py" and file.relative_to(wheel).parts[0] not in LEFT_OUT:
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
    project.commit({"test/test_softsign.py": TEST, "aten/kernel.cpp": "// Native.\n"})
    project.commit({"README.md": "One"})
    culprit = project.commit(edits=[(FUNCTIONAL, RIGHT, WRONG)])
    project.repository.git("rm", "-q", "torch/utils/show_pickle.py")
    project.commit({"README.md": "Two"})
    return case_for("test/test_softsign.py::test_softsign"), culprit


def patch(case, path, text):
    return case.scratch.diff(case.main, case.scratch.with_files(case.main, {path: text}))


def fix(case):
    return patch(case, FUNCTIONAL, case.main.read(FUNCTIONAL).replace(WRONG, RIGHT))


@pytest.mark.thorough
def test_the_checkouts_python_runs_over_the_wheels_native_code(regressed):
    case, _ = regressed
    (failing,) = case.compare(Arm("alone", case.plain, runs=3))
    trial = case.job_client.trials[-1]
    assert failing.always_failed and trial.forked, trial
    assert (trial.build.shadowed, trial.build.laid_over) == ({}, ("torch",))
    assert trial.build.native_commit == trial.build.torch_commit
    assert f"native build of commit {trial.build.torch_commit[:10]}" in trial.build.caveat

    patched = case.trial("patched", replace(case.plain, patches=(fix(case),)))
    assert patched.forked and patched.record.outcome == "passed", patched

    listing = ("ls", "torch/version.py", "torch/utils/show_pickle.py")
    native = replace(case.plain, command=listing, patches=(patch(case, "aten/kernel.cpp", ""),))
    trial = case.trial("it", native)
    assert "show_pickle.py': No such file" in trial.output_tail
    assert trial.output_tail.endswith("torch/version.py\n")
    assert trial.build.unbuilt == ("aten/kernel.cpp",)


# It imports PyTorch a dozen times. test_builds.py bisects over a small library in the same way.
@pytest.mark.thorough
def test_a_regression_under_torch_is_bisected_and_its_fix_is_proved(regressed):
    case, culprit = regressed
    (failing,) = case.compare(Arm("alone", case.plain, runs=3))
    turn = case.run(Bisect(Arm("alone", case.plain)))
    assert turn.commit == culprit

    cause = Cause("regression", failing, turn=turn)
    judgement = judge(case, cause, Submission(fix(case)), thorough=False)
    assert judgement.accepted and judgement.after.always_passed, judgement.checks
