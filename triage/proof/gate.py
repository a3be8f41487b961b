"""The one gate that every patch passes, whoever wrote it."""

from collections.abc import Iterator

from triage.case import Case
from triage.diagnosis.cause import Cause
from triage.git import GitError
from triage.proof.change import Change
from triage.proof.checks import Check, Judgement, Submission, Unreproduced
from triage.proof.neighbours import Neighbours
from triage.proof.passing import Passing, failed_before, not_reproduced
from triage.proof.running import really_ran, traced_run


def judge(
    case: Case, failure: Cause | Unreproduced | None, submission: Submission, *, thorough: bool
) -> Judgement:
    """`failure` is None for a review without an issue. Unless `thorough`, stop at a refusal."""
    try:
        patched = case.drafts.patched(case.main, [submission.patch])
    except GitError as error:
        return Judgement((Check("applies", False, f"It does not apply to main. {error}", True),))
    change = Change(case, submission.patch, patched)
    cause = failure if isinstance(failure, Cause) else None
    passing = cause and Passing(change, cause)

    def made() -> Iterator[Check]:
        if isinstance(failure, Unreproduced):
            yield not_reproduced(failure)
        if cause and passing:
            yield failed_before(change, cause.failing)
            yield passing.check()
            yield really_ran(change, cause, traced_run(change, cause))
        yield Neighbours(change, cause).check()

    checks = []
    for check in made():
        checks.append(check)
        if check.refuses and not thorough:
            break
    return Judgement(tuple(checks), *((passing.before, passing.after) if passing else ()))
