"""Hash order: the test depends on the order of a set, or of a folder's listing."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from triage.analysis.causes.definition import CauseDefinition
from triage.analysis.causes.wording import Wording
from triage.analysis.diagnosis import variations
from triage.analysis.diagnosis.activity import activity_of
from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.diagnosis.cause_search import CauseSearch
from triage.analysis.diagnosis.clues import clues
from triage.analysis.diagnosis.detector import Detector, Likelihood, Reproducer
from triage.analysis.gate.policy import GatePolicy
from triage.analysis.jobs.arms import Arm, Variation
from triage.analysis.jobs.trials import Conditions
from triage.analysis.repair import unordered
from triage.base.document import code
from triage.ingest.evidence.model import Evidence

FEW_SEEDS, MANY_SEEDS = 4, 20


def _orders(case: Case, seeds: int, conditions: Conditions) -> list[Arm]:
    """Vary the listing order, if the test lists a folder, and then the hash seed."""
    others = replace(conditions, hash_seed=int(conditions.hash_seed == 0))
    label, seconds = "with other hash seeds", variations.ARM_SECONDS
    hashes = Arm(label, others, seeds, ("hash_seed",), seconds, least_runs=FEW_SEEDS)
    lists = activity_of(case, conditions).does("listings")
    return [variations.listings(conditions), hashes] if lists else [hashes]


def _reproducers(case: Case, evidence: Evidence) -> Iterator[Reproducer]:
    if "reordered" in clues(case):
        yield Reproducer(Likelihood.SUSPECTED, partial(_orders, case, FEW_SEEDS))
    # Each hash seed needs a new interpreter, so other orders of tests come first.
    yield Reproducer(Likelihood.RARE, partial(_orders, case, MANY_SEEDS))


def _find_if_suspected(search: CauseSearch) -> Cause | None:
    suspected = search.rate.always_failed and "reordered" in clues(search.case)
    return _find(FEW_SEEDS, search) if suspected else None


def _find(seeds: int, search: CauseSearch) -> Cause | None:
    failing = search.conditions
    passing = search.first_passing(_orders(search.case, seeds, failing))
    if passing is None:
        return None
    same_hashes = passing.conditions.hash_seed == failing.hash_seed
    varied: Variation = "listing" if same_hashes else "hash_seed"
    return search.by_seed("hash-order", varied, search.rate.arm, passing)


def _explanation(cause: Cause) -> str:
    assert cause.pinned is not None and cause.control is not None
    bad, good = cause.pinned.arm.conditions, cause.control.arm.conditions
    if bad.hash_seed == good.hash_seed:
        return "It passes or fails with the order in which a folder lists its files."
    failing, passing = (code(f"PYTHONHASHSEED={side.hash_seed}") for side in (bad, good))
    return f"With {failing} it fails every time, and with {passing} it passes."


DEFINITION = CauseDefinition(
    kind="hash-order",
    # The command sets the failing hash seed or listing order, so it fails at once.
    detector=Detector(
        reproducers=_reproducers,
        suspected=_find_if_suspected,
        steady=partial(_find, FEW_SEEDS),
        last_resort=partial(_find, MANY_SEEDS),
        command_loops=False,
    ),
    costly_recipes=(unordered.recipe,),
    policy=GatePolicy(may_change_incidentals=True, may_ignore_order=True),
    wording=Wording(name="hash or listing order", label="Hash order", explanation=_explanation),
)
