"""Show an investigation's result in the review repository."""

from triage.investigation.publishing import publish_fixes
from triage.investigation.stages import Stage
from triage.service.work import Work


def present(work: Work) -> None:
    service = work.service
    if work.review_repo and work.row().stage == Stage.PROVED:
        work.check_active()
        source = work.source.repository
        publish_fixes(
            service.database, source, service.settings, [work.id], work.review_repo, "triage"
        )
