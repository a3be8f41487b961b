"""The notice of uncommitted changes in --repo. It names local files, so it is never published."""

from triage.reports.document import Paragraph, code, listed
from triage.store.reading import Standing

MOST_NAMED = 10


def uncommitted_words(paths: tuple[str, ...], main: str) -> str:
    return (
        f"Runs use commit {code(main[:10])}, without the uncommitted changes to "
        f"{listed(map(code, paths), MOST_NAMED)}. Commit them to have them included."
    )


def uncommitted_notice(standing: Standing) -> list[Paragraph]:
    request = standing.dossier.request
    if not request.uncommitted:
        return []
    return [Paragraph(uncommitted_words(request.uncommitted, request.main), "Not included.")]
