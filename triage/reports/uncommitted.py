"""The warning about uncommitted changes. It names local files, so it is never published."""

from triage.base.document import Paragraph, code, listed
from triage.store.queries.investigations import Investigation

MOST_NAMED = 10


def uncommitted_warning(paths: tuple[str, ...], main: str) -> str:
    return (
        f"Runs use commit {code(main[:10])}, without the uncommitted changes to "
        f"{listed(map(code, paths), MOST_NAMED)}. Commit them to have them included."
    )


def uncommitted_notice(investigation: Investigation) -> list[Paragraph]:
    request = investigation.facts.request
    if not request.uncommitted:
        return []
    return [Paragraph(uncommitted_warning(request.uncommitted, request.main), "Not included.")]
