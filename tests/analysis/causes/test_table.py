"""The table of causes is complete, and a new record takes part without any other change."""

import pkgutil
from dataclasses import replace
from typing import get_args

import pytest

from triage.analysis import causes
from triage.analysis.causes.table import CAUSES, DETECTORS, policy_for
from triage.analysis.diagnosis.cause import Cause, CauseKind
from triage.analysis.diagnosis.contrast import cause_by_contrast
from triage.analysis.diagnosis.detector import Detector, Likelihood, Reproducer
from triage.analysis.diagnosis.diagnose import diagnose
from triage.analysis.diagnosis.reproduction import reproduce
from triage.analysis.diagnosis.triggers import Trigger
from triage.analysis.gate.policy import NO_CAUSE, GatePolicy
from triage.analysis.jobs.arms import Arm, Run, Tally
from triage.analysis.jobs.trials import Conditions
from triage.ingest.evidence.model import Evidence
from triage.reports.causes import next_step

KINDS = get_args(CauseKind)


def test_every_kind_has_a_record_and_a_module_of_its_name():
    assert sorted(CAUSES) == sorted(KINDS)
    modules = {module.name for module in pkgutil.iter_modules(causes.__path__)}
    assert {kind.replace("-", "_") for kind in KINDS} <= modules
    assert len({definition.wording.label for definition in CAUSES.values()}) == len(KINDS)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_has_wording_and_a_policy(kind):
    failing = Tally(Arm("alone", Conditions("c", "python", "t.py::t")), (Run("k", "failed"),))
    cause, wording = Cause(kind, failing), CAUSES[kind].wording
    assert wording.name and wording.label and next_step(cause).endswith(".")
    assert policy_for(cause) is not NO_CAUSE


def test_an_unexplained_failure_gets_the_strictest_policy():
    assert CAUSES["unknown"].policy == GatePolicy()


@pytest.mark.thorough
@pytest.mark.usefixtures("short_searches")
def test_a_new_detector_is_asked_to_reproduce_and_to_explain(project, case_for):
    source = "import os\ndef test_it():\n    assert not os.getcwd().endswith('elsewhere')\n"
    project.commit({"test_a.py": source, "elsewhere/README": ""})

    def elsewhere(plain):
        return [Arm("in another folder", replace(plain, folder="elsewhere"))]

    detector = Detector(
        reproducers=lambda case, evidence: [Reproducer(Likelihood.SUSPECTED, elsewhere)],
        trigger=Trigger(
            "in the usual folder",
            lambda run: replace(run, folder=""),
            lambda *arguments: cause_by_contrast("working-folder", *arguments),
        ),
    )
    case, detectors = case_for("test_a.py::test_it"), {**DETECTORS, "working-folder": detector}
    found = reproduce(case, Evidence(), None, (), detectors)
    assert [tally.arm.label for tally in found.tallies] == ["alone", "in another folder"]
    assert diagnose(case, found.hit, detectors).kind == "working-folder"
