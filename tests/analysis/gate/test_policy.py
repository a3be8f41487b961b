"""All that the gate knows of a cause's kind comes to it through the policy."""

from dataclasses import fields
from pathlib import Path

from triage.analysis import gate
from triage.analysis.causes.table import CAUSES
from triage.analysis.gate.policy import GatePolicy

SOURCES = {path: path.read_text() for path in Path(gate.__file__).parent.rglob("*.py")}


def test_no_gate_file_tests_the_kind_of_a_cause():
    assert [path.name for path, text in SOURCES.items() if "cause.kind" in text] == []


def test_each_rule_is_set_by_a_cause_and_read_by_the_gate():
    for rule in fields(GatePolicy):
        assert any(getattr(cause.policy, rule.name) for cause in CAUSES.values()), rule.name
        assert any(f"policy.{rule.name}" in text for text in SOURCES.values()), rule.name
