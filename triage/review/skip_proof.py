"""The gate for a skip. What a skip cannot meet is waived; that it is narrow has to be shown."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace

from triage.case import Case
from triage.git import GitError
from triage.investigation.ci_setup import like_ci
from triage.investigation.context import Context
from triage.investigation.dossier import Dossier
from triage.investigation.groups import failing_here
from triage.jobs.trials import Conditions, Trial
from triage.proof.checks import Check, Judgement, Submission, Waiver
from triage.proof.faults.check import CAN_STILL_FAIL
from triage.proof.passing import FAILED_BEFORE, PASSES_AFTER
from triage.proof.reading import read_checks
from triage.proof.reading.weakening import NAME as WEAKENS_NOTHING
from triage.proof.running import REALLY_RAN
from triage.proof.wording import clipped, fate, listed
from triage.reports.machines import shows_nothing
from triage.review.platforms import Clause, clauses_for, condition_of
from triage.review.skips import citation_of, node_of
from triage.source.locate import definition_of

IMPORTS, ONLY_THERE = "imports", "skips only there"
MOST_SIBLINGS = 20
_WAIVED = {
    FAILED_BEFORE: "The failure was not reproduced.",
    PASSES_AFTER: "Where it fails, it is skipped.",
    REALLY_RAN: "Where it fails, it does not run.",
    CAN_STILL_FAIL: "Where it is skipped, it guards nothing.",
    WEAKENS_NOTHING: "It adds a skip.",
}
# Prints the condition's value in each made-up world, the first being this machine as it is.
_EVALUATE = """
import ast, contextlib, json, sys
from unittest import mock
code, modules, worlds = ast.literal_eval(sys.argv[1])
names, values = {name: __import__(name) for name in modules}, []
for world in worlds:
    with contextlib.ExitStack() as stack:
        for name, options in world.items():
            stack.enter_context(mock.patch(name, **options))
        values.append(bool(eval(code, names)))
print(json.dumps(values))
"""


def waivers_for(dossiers: Sequence[Dossier], actor: str, reason: str) -> tuple[Waiver, ...]:
    reproduced = all(dossier.cause for dossier in dossiers)
    checks = [name for name in _WAIVED if name != FAILED_BEFORE or not reproduced]
    return tuple(Waiver(check, actor, "skip", reason) for check in checks)


def judge_skip(
    context: Context, dossiers: Sequence[Dossier], base: str, submission: Submission
) -> Judgement:
    try:
        patched = context.drafts.patched(context.drafts.at(base), [submission.patch])
    except GitError as error:
        return Judgement((Check("applies", False, f"It does not apply to main. {error}", True),))
    cases = [_case(context, dossier, base) for dossier in dossiers]
    checks: list[Check] = []
    for case, dossier in zip(cases, dossiers, strict=True):
        fails = bool(dossier.cause and failing_here(context, dossier).failed)
        if context.moved and dossier.cause and not fails:
            checks.append(Check(FAILED_BEFORE, None, shows_nothing(context.moved)))
        checks += _checks(case, dossier, submission.patch, fails)
    ci = [dossier.request.evidence.environment for dossier in dossiers]
    known = [f"{environment.device} {environment.driver}" for environment in ci]
    checks += read_checks(cases[0], dossiers[0].cause, submission, patched, known)
    checks += [
        Check(waiver.check, False, _WAIVED[waiver.check], True, waived_by=waiver.actor)
        for waiver in submission.waivers
    ]
    return Judgement(tuple(checks))


def _case(context: Context, dossier: Dossier, base: str) -> Case:
    main = context.drafts.at(base)
    node, plain = node_of(dossier, main), dossier.target.plain if dossier.target else None
    if not (plain and plain.target):
        plain = like_ci(dossier.request, main, context.workplace.profile, node.partition("::")[0])
    plain = replace(plain, commit=base, target=node)
    return Case(plain, None, context.workplace, context.drafts, context.bench)


def _checks(case: Case, dossier: Dossier, patch: str, fails: bool) -> Iterator[Check]:
    def both(label: str, conditions: Conditions) -> tuple[Trial, ...]:
        return case.observe(
            label, conditions, replace(conditions, patches=(patch,), lift=())
        ).trials

    file = case.test.partition("::")[0]
    listing = replace(case.plain, target="", files=(file,), collect_only=True)
    before, after = both("listing the tests, without and with the skip", listing)
    runs = (before.key, after.key)
    if after.problem or after.collected != before.collected:
        detail = after.problem or "It changes which tests are collected."
        yield Check(IMPORTS, False, clipped(detail, 300), True, runs)
        return
    detail = f"{file} imports, and yields the same {len(after.collected)} tests."
    yield Check(IMPORTS, True, detail, True, runs)
    definition = definition_of(case.main, case.test)
    stem = "::" + (definition.function.rpartition(".")[2] if definition else "")
    siblings = [test for test in after.collected if stem in test and test != case.test]
    tests = (*siblings[:MOST_SIBLINGS], *(test for test in after.collected if test == case.test))
    trial = None
    if tests:
        run = replace(case.plain, before=tests[:-1], target=tests[-1], patches=(patch,), lift=())
        trial = case.trial("with the skip", run)
    yield _only_there(case, dossier, trial, fails)


def _values(case: Case, clauses: list[Clause]) -> tuple[list[bool], Trial]:
    there = {name: options for clause in clauses for name, options in clause.there.items()}
    worlds = [{}, there, *(there | clause.elsewhere for clause in clauses)]
    given = repr((condition_of(clauses), sorted({clause.module for clause in clauses}), worlds))
    command = (case.plain.python, "-c", _EVALUATE, given)
    trial = case.trial("the skip's condition", replace(case.plain, target="", command=command))
    printed = [line for line in trial.output_tail.splitlines() if line.startswith(("[tr", "[fa"))]
    try:
        return list(json.loads(printed[-1])) if trial.status == 0 else [], trial
    except (IndexError, ValueError):
        return [], trial


def _only_there(case: Case, dossier: Dossier, ran: Trial | None, fails: bool) -> Check:
    values, evaluated = _values(case, clauses_for(dossier))
    runs = (evaluated.key, *([ran.key] if ran else []))

    def answer(passed: bool | None, detail: str) -> Check:
        return Check(ONLY_THERE, passed, detail, True, runs)

    if len(values) < 3:
        said = evaluated.problem or evaluated.output_tail[-200:]
        return answer(None, f"Its condition could not be evaluated: {clipped(said, 200)}")
    here, there, *elsewhere = values
    if not there or any(elsewhere):
        return answer(False, "Its condition does not tell CI's machine from others.")
    records = ran.records if ran else ()
    if ran and not records:
        return answer(None, f"With the skip the test {fate(None, ran.problem)}.")
    cited = citation_of(dossier)
    skipped = [r.test for r in records if r.outcome == "skipped" and cited in (r.reason or "")]
    own = next((record for record in records if record.test == case.test), None)
    if others := [test for test in skipped if test != case.test or not here]:
        return answer(False, f"Here it also skips {listed(others)}.")
    if here and own and own.outcome != "skipped":
        return answer(False, f"This machine meets the condition, yet the test {fate(own)}.")
    missed = fails and not here
    return answer(
        True,
        "With simulated machines, its condition holds for CI's, and not if any one part differs. "
        f"This machine {'meets it' if here else 'does not meet it'}, and here the test "
        f"{fate(own) if own else 'is not collected'}."
        + " The failure was reproduced here, so the skip does not cover it."
        * missed,
    )
