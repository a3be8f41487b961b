"""The steps that reproduce a failure and find its cause."""

from dataclasses import replace
from typing import Any

from triage.analysis.causes.table import DETECTORS, definition_of
from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.diagnosis.diagnose import diagnose
from triage.analysis.diagnosis.history import fixed_since
from triage.analysis.diagnosis.repro_command import reproducing_command
from triage.analysis.diagnosis.reproduction import Reproduction, reproduce
from triage.analysis.facts.failures import failure_in_run, id_in
from triage.analysis.facts.hardware import missing_ci_platform
from triage.analysis.facts.results import Conclusion, Facts
from triage.analysis.facts.stages import Event
from triage.analysis.jobs.limits import limits_met
from triage.base.codec import digest
from triage.investigation.context import StepContext
from triage.investigation.steps.locate import without_a_failure
from triage.store.queries.transitions import StepResult


def search_for_failure(context: StepContext, facts: Facts) -> Reproduction:
    request, target, case = facts.request, facts.target, context.case(facts)
    assert target is not None
    evidence = request.evidence
    if evidence.ran_before:
        files = {test.partition("::")[0] for test in evidence.ran_before}
        paths = {file: id_in(case.main, file) for file in files}
        parts = (test.partition("::") for test in evidence.ran_before)
        ours = tuple(paths[file] + separator + rest for file, separator, rest in parts)
        evidence = replace(evidence, ran_before=ours)
    commit, source = request.ci_commit, context.scratch.source
    # Whoever opens an issue chooses CI's job, and so can choose their own pull request's commit.
    refused = bool(
        commit and context.unsafe and source.git("rev-list", "-1", commit, f"^{request.main}")
    )
    reproduction = reproduce(
        case, evidence, None if refused else commit, target.variants, DETECTORS
    )
    return replace(reproduction, ci_commit_refused=refused)


def try_to_reproduce(context: StepContext, facts: Facts) -> StepResult:
    return reproduction_step(context, facts, search_for_failure(context, facts))


def reproduction_step(context: StepContext, facts: Facts, reproduction: Reproduction) -> StepResult:
    request, target = facts.request, facts.target
    assert target is not None
    updates: dict[str, Any] = {"reproduction": reproduction}
    hit = reproduction.hit
    if hit is None:
        return without_a_failure(request, _unreproduced(facts, reproduction), updates)
    assert hit.failure is not None
    conditions = hit.arm.conditions
    updates["target"] = replace(target, plain=replace(target.plain, target=conditions.target))
    if facts.sighting is None:
        updates["sighting"] = failure_in_run(
            hit.failure, context.scratch, conditions.commit, request.main
        )
    return StepResult(
        Event.REPRODUCED, f"failed at {conditions.commit[:10]}, {hit.arm.label}", updates
    )


def _unreproduced(facts: Facts, reproduction: Reproduction) -> Conclusion:
    assert facts.target is not None
    tallies = reproduction.tallies
    if unlike := missing_ci_platform(
        facts.request, {device.family for device in facts.target.devices}
    ):
        return Conclusion("needs-hardware", unlike, retry=True)
    if met := limits_met(tallies):
        return Conclusion("blocked", f"a run {met[0]}", retry=True)
    if any(tally.passed or tally.count("failed-otherwise") for tally in tallies):
        return Conclusion("not-reproduced")
    last = reproduction.on_main.tallies[0]
    reason = f"it is {last.other.outcome}: {last.other.reason}" if last.other else last.problem
    return Conclusion("blocked", reason or "the test did not run", retry=True)


def find_cause(context: StepContext, facts: Facts) -> StepResult:
    case, reproduction = context.case(facts), facts.reproduction
    assert reproduction is not None and reproduction.hit is not None
    # Where main has rewritten the statement, any failure there may be the same one.
    rewritten = facts.sighting is None or facts.sighting.on_main is None
    doubtful = rewritten and any(t.count("failed-otherwise") for t in reproduction.on_main.tallies)
    quiet = reproduction.on_main.hit is None and not doubtful
    if quiet and (fixed := fixed_since(case, reproduction.hit)):
        updates = {"cause": _with_command(case, facts, fixed)}
        return StepResult(Event.DIAGNOSED, "it passes on main", updates)
    cause = diagnose(case, reproduction.hit, DETECTORS)
    if cause is None:
        return _start_afresh(facts)
    shown_elsewhere = facts.request.submission or (facts.sighting and facts.sighting.from_ci)
    if not shown_elsewhere and (problem := definition_of(cause).setup_problem(case, cause)):
        conclusion = Conclusion("blocked", problem, retry=True)
        return StepResult(Event.CONCLUDED, f"blocked: {problem}", {"conclusion": conclusion})
    cause = _with_command(case, facts, cause)
    return StepResult(
        Event.DIAGNOSED, f"cause: {cause.kind}", {"cause": cause}, cause_key=_key(cause)
    )


def _with_command(case: Case, facts: Facts, cause: Cause) -> Cause:
    """The verdict on someone's patch prints no command."""
    if facts.request.submission or cause.stopped:
        return cause
    return replace(cause, command=reproducing_command(case, cause, DETECTORS))


def _start_afresh(facts: Facts) -> StepResult:
    assert facts.target is not None
    target = replace(facts.target, plain=replace(facts.target.plain, fresh=True))
    ci_only = facts.sighting if facts.sighting and facts.sighting.from_ci else None
    updates = {"target": target, "sighting": ci_only, "reproduction": None}
    return StepResult(
        Event.FORKS_MISLED, "only forks failed; trying fresh processes alone", updates
    )


def _key(cause: Cause) -> str | None:
    """Equal for tests that one change should fix."""
    others = set(cause.polluters) - {cause.failing.arm.conditions.target}
    if others and not cause.is_regression:
        return digest("polluters", sorted(others))
    return digest("culprit", cause.culprit.commit) if cause.culprit else None
