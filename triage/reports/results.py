"""The JSON that scripts rely on. Fields may be added, but never renamed or removed."""

from typing import Any

from triage.diagnosis.cause import Cause
from triage.jobs.statistics import rate_interval
from triage.proof.checks import Judgement
from triage.reports.failures import failure_json
from triage.reports.iterations import finding_json, iteration_json
from triage.reports.markdown import markdown
from triage.reports.report import report_of
from triage.reports.reviews import judgement_of
from triage.reports.uncommitted import uncommitted_notice
from triage.store.iterations import FindingRow, IterationRow
from triage.store.reading import Standing
from triage.store.tables import InvestigationRow, RunRow


def _cause_json(cause: Cause) -> dict[str, Any]:
    failed, runs = cause.failing.failed, len(cause.failing.runs)
    leaks = cause.leaks.items if cause.leaks and cause.leaks.confirmed else ()
    return {
        "kind": cause.kind,
        "trigger": cause.trigger,
        "polluters": list(cause.polluters),
        "prerequisites": list(cause.prerequisites),
        "variables": list(cause.variables),
        "options": list(cause.options),
        "commit": cause.culprit.commit if cause.culprit else None,
        "leaked": [leak.description for leak in leaks],
        "rate": {"failed": failed, "runs": runs, "interval": list(rate_interval(failed, runs))},
    }


def investigation_json(standing: Standing) -> dict[str, Any]:
    dossier, fix, failure = standing.dossier, standing.fix, None
    if sighting := dossier.sighting:
        failure = failure_json(sighting.failure, sighting.site.assertion if sighting.site else None)
    return {
        "id": standing.id,
        "test": dossier.test_name,
        "tests": [part.dossier.test_name for part in standing.parts],
        "stage": standing.stage,
        "outcome": standing.outcome,
        "failure": failure,
        "cause": _cause_json(dossier.cause) if dossier.cause else None,
        "patch": fix.patch if fix and not fix.is_skip else None,
        "skip": fix.patch if fix and fix.is_skip else None,
        "waivers": [vars(waiver) for waiver in fix.waivers] if fix else [],
        "runs": standing.runs,
        "runner_seconds": round(standing.runner_seconds, 1),
        "report": markdown([*report_of(standing), *uncommitted_notice(standing)]),
        "uncommitted": list(dossier.request.uncommitted),
        "pull_request": standing.pull_request,
        "others": [],
    }


def shown_json(
    standing: Standing, iterations: list[IterationRow], findings: list[FindingRow]
) -> dict[str, Any]:
    if standing.dossier.request.submission:
        return judgement_json(standing, judgement_of(standing))
    return investigation_json(standing) | {
        "history": history_json(standing),
        "iterations": list(map(iteration_json, iterations)),
        "findings": list(map(finding_json, findings)),
    }


def history_json(standing: Standing) -> list[dict[str, Any]]:
    return [
        {"at": move.at.isoformat(), "from": move.old_stage, "to": move.new_stage}
        | {"actor": move.actor, "reason": move.reason}
        for move in standing.transitions
    ]


def run_json(run: RunRow) -> dict[str, Any]:
    return {"id": run.id, "label": run.label, "verdict": run.verdict, "seconds": run.seconds}


def listing_json(row: InvestigationRow) -> dict[str, Any]:
    return {"id": row.id, "test": row.test, "stage": row.stage, "outcome": row.outcome}


def judgement_json(standing: Standing, judgement: Judgement) -> dict[str, Any]:
    return {
        "id": standing.id,
        "accepted": judgement.accepted,
        "checks": [
            {"name": check.name, "passed": check.passed, "detail": check.detail}
            for check in judgement.checks
        ],
        "remarks": list(judgement.remarks),
        "uncommitted": list(standing.dossier.request.uncommitted),
    }
