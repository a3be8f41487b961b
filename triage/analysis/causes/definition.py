"""The record that each cause's module exports."""

from collections.abc import Callable
from dataclasses import dataclass, field

from triage.analysis.causes.wording import Wording
from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.cause import Cause, CauseKind
from triage.analysis.diagnosis.detector import Detector
from triage.analysis.gate.policy import GatePolicy
from triage.analysis.repair.search import Recipe, Search, search


@dataclass(frozen=True, kw_only=True)
class CauseDefinition:
    """All that triage knows about one kind of cause."""

    kind: CauseKind
    detector: Detector = field(default_factory=Detector)
    # Their patches are ranked together. Without any, only a model or a person writes the patch.
    recipes: tuple[Recipe, ...] = ()
    # These need runs to write their patches, so they are asked last, for one patch at a time.
    costly_recipes: tuple[Recipe, ...] = ()
    # False for a failure of this kind that none of the recipes is meant for.
    recipes_apply: Callable[[Cause], bool] = lambda cause: True
    # Chooses among their patches.
    search: Search = search
    policy: GatePolicy
    wording: Wording
    # For a failure that CI never showed: what our own set-up lacks, if that is all there is to it.
    setup_problem: Callable[[Case, Cause], str | None] = lambda case, cause: None
