"""What `triage doctor` prints."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from triage.base.document import Block, Grid, Paragraph, ticked
from triage.base.text import count
from triage.cli.checks.results import Finding

_WORST_FIRST = ("broken", "warning", "unknown", "ok")


def is_well(findings: Sequence[Finding]) -> bool:
    return all(finding.state != "broken" for finding in findings)


def doctor_report(findings: Sequence[Finding]) -> list[Block]:
    broken, warned, unknown, _ = (sum(f.state == s for f in findings) for s in _WORST_FIRST)
    rest = [f"{count(warned, 'warning')}."] * bool(warned)
    rest += [f"{unknown} could not be checked."] * bool(unknown)
    ordered = sorted(findings, key=lambda finding: _WORST_FIRST.index(finding.state))
    rows = tuple((each.state, each.name, ticked(each.detail)) for each in ordered)
    verdict = f"{count(broken, 'fault')} to mend." if broken else "Nothing is broken."
    return [Paragraph(" ".join(rest), verdict), Grid(("State", "Check", "Detail"), rows)]


def doctor_json(findings: Sequence[Finding]) -> dict[str, Any]:
    return {"ok": is_well(findings), "checks": list(map(asdict, findings))}
