"""Hash order: the test depends on the order of a set, or of a folder's listing."""

from collections.abc import Iterator
from dataclasses import replace

from triage.analysis.causes.definition import CauseDefinition
from triage.analysis.causes.wording import Wording
from triage.analysis.diagnosis import variations
from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.diagnosis.cause_search import CauseSearch
from triage.analysis.diagnosis.detector import Detector, Likelihood, Reproducer
from triage.analysis.gate.policy import GatePolicy
from triage.analysis.jobs.arms import Arm, Variation
from triage.analysis.jobs.trials import Conditions
from triage.analysis.repair import unordered
from triage.base.document import code
from triage.ingest.evidence.model import Evidence


def _hash_seeds(conditions: Conditions) -> Arm:
    others = replace(conditions, hash_seed=int(conditions.hash_seed == 0))
    return Arm(
        "with other hash seeds", others, 20, ("hash_seed",), variations.ARM_SECONDS, least_runs=4
    )


def _reproducers(case: Case, evidence: Evidence) -> Iterator[Reproducer]:
    yield Reproducer(Likelihood.COMMON, lambda run: [_hash_seeds(run), variations.listings(run)])


def _find(search: CauseSearch) -> Cause | None:
    failing = search.conditions
    passing = search.first_passing([variations.listings(failing), _hash_seeds(failing)])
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
    detector=Detector(reproducers=_reproducers, steady=_find, command_loops=False),
    costly_recipes=(unordered.recipe,),
    policy=GatePolicy(may_change_incidentals=True, may_ignore_order=True),
    wording=Wording(name="hash or listing order", label="Hash order", explanation=_explanation),
)
