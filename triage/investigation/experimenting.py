"""The steps that reproduce a failure and find its cause."""

import re
from dataclasses import replace
from posixpath import normpath
from typing import Any

from triage.case import Case
from triage.codec import digest
from triage.diagnosis.cause import Cause
from triage.diagnosis.command import reproducing_command
from triage.diagnosis.diagnose import diagnose
from triage.diagnosis.history import fixed_since
from triage.diagnosis.reproduction import Reproduction, reproduce
from triage.investigation.context import Context
from triage.investigation.dossier import Conclusion, Dossier
from triage.investigation.hardware import unlike_ci
from triage.investigation.locating import without_a_failure
from triage.investigation.sightings import id_in, seen_here
from triage.investigation.stages import Event
from triage.jobs.limits import limits_met
from triage.jobs.problems import with_remedy
from triage.store.investigations import Step


def search_for_failure(context: Context, dossier: Dossier) -> Reproduction:
    request, target, case = dossier.request, dossier.target, context.case(dossier)
    assert target is not None
    evidence = request.evidence
    if evidence.ran_before:
        files = {test.partition("::")[0] for test in evidence.ran_before}
        paths = {file: id_in(case.main, file) for file in files}
        parts = (test.partition("::") for test in evidence.ran_before)
        ours = tuple(paths[file] + separator + rest for file, separator, rest in parts)
        evidence = replace(evidence, ran_before=ours)
    commit, source = request.ci_commit, context.drafts.source
    # Whoever opens an issue chooses CI's job, and so can choose their own pull request's commit.
    if commit and context.unsafe and source.git("rev-list", "-1", commit, f"^{request.main}"):
        return replace(reproduce(case, evidence, None, target.variants), ci_commit_refused=True)
    return reproduce(case, evidence, commit, target.variants)


def try_to_reproduce(context: Context, dossier: Dossier) -> Step:
    return reproduced(context, dossier, search_for_failure(context, dossier))


def reproduced(context: Context, dossier: Dossier, reproduction: Reproduction) -> Step:
    request, target = dossier.request, dossier.target
    assert target is not None
    facts: dict[str, Any] = {"reproduction": reproduction}
    hit = reproduction.hit
    if hit is None:
        return without_a_failure(request, _unreproduced(dossier, reproduction), facts)
    assert hit.failure is not None
    conditions = hit.arm.conditions
    facts["target"] = replace(target, plain=replace(target.plain, target=conditions.target))
    if dossier.sighting is None:
        facts["sighting"] = seen_here(hit.failure, context.drafts, conditions.commit, request.main)
    return Step(Event.REPRODUCED, f"failed at {conditions.commit[:10]}, {hit.arm.label}", facts)


def _unreproduced(dossier: Dossier, reproduction: Reproduction) -> Conclusion:
    assert dossier.target is not None
    tallies = reproduction.tallies
    if unlike := unlike_ci(dossier.request, {device.family for device in dossier.target.devices}):
        return Conclusion("needs-hardware", unlike, retry=True)
    if met := limits_met(tallies):
        return Conclusion("blocked", f"a run {met[0]}", retry=True)
    if any(tally.passed or tally.count("failed-otherwise") for tally in tallies):
        return Conclusion("not-reproduced")
    last = reproduction.on_main.tallies[0]
    reason = f"it is {last.other.outcome}: {last.other.reason}" if last.other else last.problem
    return Conclusion("blocked", reason or "the test did not run", retry=True)


def find_cause(context: Context, dossier: Dossier) -> Step:
    case, reproduction = context.case(dossier), dossier.reproduction
    assert reproduction is not None and reproduction.hit is not None
    # Where main has rewritten the statement, any failure there may be the same one.
    rewritten = dossier.sighting is None or dossier.sighting.on_main is None
    doubtful = rewritten and any(t.count("failed-otherwise") for t in reproduction.on_main.tallies)
    quiet = reproduction.on_main.hit is None and not doubtful
    if quiet and (fixed := fixed_since(case, reproduction.hit)):
        facts = {"cause": _with_command(case, dossier, fixed)}
        return Step(Event.DIAGNOSED, "it passes on main", facts)
    cause = diagnose(case, reproduction.hit)
    if cause is None:
        return _start_afresh(dossier)
    if lacking := _for_want_of_a_file(case, dossier, cause):
        return Step(Event.CONCLUDED, f"blocked: {lacking.reason}", {"conclusion": lacking})
    cause = _with_command(case, dossier, cause)
    return Step(Event.DIAGNOSED, f"cause: {cause.kind}", {"cause": cause}, cause_key=_key(cause))


def _for_want_of_a_file(case: Case, dossier: Dossier, cause: Cause) -> Conclusion | None:
    """Where CI showed no failure, and ours is for a file that only the user's checkout has."""
    failure, from_ci = cause.failing.failure, dossier.sighting and dossier.sighting.from_ci
    if from_ci or dossier.request.submission or cause.kind != "unknown" or failure is None:
        return None
    for error in failure.errors:
        found = re.search(r"No such file or directory: '([^/'][^']*)'", error.message)
        file = found and normpath(found[1])
        if file and file not in case.main.paths and (case.drafts.source.path / file).is_file():
            remedy = "Commit it, or set `prepare` in triage.toml to a command that writes it"
            reason = with_remedy(f"it needs {file}, which git does not track", remedy)
            return Conclusion("blocked", reason, retry=True)
    return None


def _with_command(case: Case, dossier: Dossier, cause: Cause) -> Cause:
    """The verdict on someone's patch prints no command."""
    if dossier.request.submission or cause.stopped:
        return cause
    return replace(cause, command=reproducing_command(case, cause))


def _start_afresh(dossier: Dossier) -> Step:
    assert dossier.target is not None
    target = replace(dossier.target, plain=replace(dossier.target.plain, fresh=True))
    ci_only = dossier.sighting if dossier.sighting and dossier.sighting.from_ci else None
    facts = {"target": target, "sighting": ci_only, "reproduction": None}
    return Step(Event.FORKS_MISLED, "only forks failed; trying fresh processes alone", facts)


def _key(cause: Cause) -> str | None:
    """Equal for tests that one change should fix."""
    others = set(cause.polluters) - {cause.failing.arm.conditions.target}
    if others and cause.kind != "regression":
        return digest("polluters", sorted(others))
    return digest("culprit", cause.culprit.commit) if cause.culprit else None
