"""The words of a draft pull request. It never says `Fixes`: closing an issue is a person's act."""

import textwrap

from triage.reports import causes
from triage.reports.document import Block, Folded, Paragraph, plain, ticked
from triage.reports.markdown import markdown, without_references
from triage.reports.report import report_of, without_backlink
from triage.store.reading import Standing

LONGEST_TITLE = 200


def title_of(standing: Standing) -> str:
    assert standing.fix is not None
    return without_references(plain(standing.fix.title))[:LONGEST_TITLE]


def body_of(standing: Standing) -> str:
    blocks = report_of(standing, with_patch=False)
    shown: list[Block] = [block for block in blocks if not isinstance(block, Folded)]
    issues = {i.url: i for part in standing.parts if (i := part.dossier.request.issue) and i.url}
    text = "Drafted by triage, a program, for a person to review."
    for url, issue in issues.items():
        shown.append(Paragraph(text, link=(f"Issue {issue.number}", without_backlink(url))))
        text = ""
    shown += [Paragraph(text)] if text else []
    return markdown([*shown, *(block for block in blocks if isinstance(block, Folded))])


def commit_message_of(standing: Standing) -> str:
    assert standing.fix is not None
    dossier = standing.dossier
    paragraphs = [ticked(standing.fix.summary)]
    if dossier.cause and not dossier.fixed_since:
        paragraphs.insert(0, f"{dossier.test_name}: {causes.explanation(dossier.cause)}")
    wrapped = (
        textwrap.fill(without_references(plain(text)), 72, break_long_words=False)
        for text in paragraphs
    )
    return "\n\n".join([title_of(standing), *wrapped]) + "\n"
