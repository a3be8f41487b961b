"""The things that can be varied around a test, each as labelled arms."""

from dataclasses import replace
from posixpath import dirname
from typing import Any

from triage.analysis.diagnosis.case import Case
from triage.analysis.jobs.arms import Arm
from triage.analysis.jobs.trials import Conditions
from triage.base.file_roles import holds_tests

# An arm of many runs stops once it has cost this much runner time.
ARM_SECONDS = 20
MOST_SIBLING_FILES = 40
_STRESSES: dict[str, dict[str, Any]] = {
    "with the CPUs busy": {"load": 4},
    "with threads switching every microsecond": {"switch_interval": 1e-6},
    "with random pauses in its threads": {"line_delay": 0.002},
    "with its threads starting 0.5 s late": {"thread_delay": 0.5},
}
_CALMS: dict[str, dict[str, Any]] = {
    "with its sleeps ten times as long": {"sleep_factor": 10},
    "with threads seldom switching": {"switch_interval": 1.0},
}


def random_seeds(conditions: Conditions, runs: int) -> Arm:
    """It stops after two runs if the test draws on no generator."""
    others = replace(conditions, seed=conditions.seed + 100)
    label, seconds = "with many more random seeds", runs / 10
    return Arm(label, others, runs, seconds=seconds, least_runs=2, needs_randomness=True)


def hash_seeds(conditions: Conditions) -> Arm:
    others = replace(conditions, hash_seed=int(conditions.hash_seed == 0))
    return Arm("with other hash seeds", others, 20, ("hash_seed",), ARM_SECONDS, least_runs=4)


def listings(conditions: Conditions) -> Arm:
    listed = conditions.with_instrument("listing", seed=0)
    return Arm("with folders listed in other orders", listed, 6, ("listing",), ARM_SECONDS, 2)


def _paced(conditions: Conditions, paces: dict[str, dict[str, Any]], runs: int) -> list[Arm]:
    quiet = replace(conditions, undisturbed=True)
    return [
        Arm(label, quiet.with_instrument("timing", **options), runs, seconds=ARM_SECONDS / 4)
        for label, options in paces.items()
    ]


def stresses(conditions: Conditions) -> list[Arm]:
    return _paced(conditions, _STRESSES, 6)


def calms(conditions: Conditions) -> list[Arm]:
    return _paced(conditions, _CALMS, 1)


def thread_counts(case: Case, conditions: Conditions) -> list[Arm]:
    names = case.job_config.profile.thread_variables
    return [
        Arm(
            label, replace(conditions, variables=conditions.variables | dict.fromkeys(names, count))
        )
        for label, count in (("with one compute thread", "1"), ("with 8 compute threads", "8"))
    ]


def interpreters(case: Case, conditions: Conditions) -> list[Arm]:
    return [
        Arm(f"on Python {other.version}", replace(conditions, python=other.path))
        for other in case.job_config.interpreters
        if other.path != conditions.python
    ]


def switches(case: Case, conditions: Conditions) -> list[Arm]:
    """The profile's switches. Those of PyTorch are left out where the test does not load it."""
    uses_torch = case.trial("alone", case.plain).build.torch_version is not None
    arms = []
    for label, settings in case.job_config.profile.switches.items():
        if uses_torch or not any(name.lower().startswith("torch") for name in settings):
            variables = {name: str(value) for name, value in settings.items() if "." not in name}
            switched = replace(conditions, variables=conditions.variables | variables)
            attributes = {name: value for name, value in settings.items() if "." in name}
            arms.append(Arm(label, switched.with_instrument("switches", **attributes)))
    return arms


def collected(case: Case, conditions: Conditions, files: tuple[str, ...]) -> tuple[str, ...]:
    listing = replace(conditions, target="", before=(), files=files, collect_only=True)
    return case.trial("listing the tests", listing).collected


def file_orders(case: Case, conditions: Conditions) -> list[Arm]:
    """The test after the others of its file: as the file has them, reversed, and shuffled."""
    target = conditions.target
    tests = collected(case, conditions, (target.partition("::")[0],))
    if target not in tests:
        return []
    position = tests.index(target)
    earlier, others = tests[:position], tests[:position] + tests[position + 1 :]
    orders = {earlier: "in its file's order"}
    orders.setdefault(tests[:position:-1], "in its file's reverse order")
    orders.setdefault(others, "after all other tests of its file")
    arms = [
        Arm(label, replace(conditions, before=order)) for order, label in orders.items() if order
    ]
    if len(others) > 1:
        shuffled = replace(conditions, before=others)
        arms.append(Arm("in shuffled orders", shuffled, 20, ("order",), ARM_SECONDS))
    return arms


def folder_order(case: Case, conditions: Conditions) -> list[Arm]:
    """The test after those of the files beside it, where these are few."""
    own = conditions.target.partition("::")[0]
    files = tuple(
        path
        for path in sorted(case.scratch.at(conditions.commit).paths)
        if dirname(path) == dirname(own) and path != own and holds_tests(path)
    )
    if conditions.framework != "pytest" or not 0 < len(files) <= MOST_SIBLING_FILES:
        return []
    tests = collected(case, conditions, (*files, own))
    others = tuple(test for test in tests if not test.startswith(f"{own}::"))
    return [Arm("after the other test files in its folder", replace(conditions, before=others))]
