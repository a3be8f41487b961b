"""The recipes for two tests that collide: one of them gets a file, port or database of its own."""

from collections.abc import Iterator
from dataclasses import replace

from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.repair import own_files, own_ports, temporary_folders
from triage.analysis.repair.candidate import Candidate, Preference
from triage.analysis.repair.editing.draft import candidates
from triage.base.file_roles import belongs_to_tests


def recipe(case: Case, cause: Cause) -> Iterator[Candidate]:
    """Change the failing test or, where that will not do, its partner."""
    collision = cause.collision
    if collision is None:
        return
    for rank, use in enumerate(use for use in collision.first_uses if belongs_to_tests(use.file)):
        if collision.kind == "port":
            writers = own_ports.changes(int(collision.name.rpartition("/")[2]), use)
        else:
            writers = own_files.changes(collision.name, use)
        for candidate in candidates(case.main, writers):
            lowered = candidate.preference + rank * Preference.INDIRECT
            yield replace(candidate, preference=lowered)


def redirect_product(case: Case, cause: Cause) -> Iterator[Candidate]:
    """Point the variable or attribute through which the product finds the place elsewhere."""
    collision = cause.collision
    if collision and collision.kind not in (None, "port"):
        alone = cause.failing.arm.conditions.without_instrument("overlap")
        yield from candidates(case.main, temporary_folders.changes(case, alone, [collision.name]))
