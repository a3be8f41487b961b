"""Print results on standard output, as JSON or for a person."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace

from rich.console import Console

from triage.proof.checks import Judgement
from triage.reports.document import Block, Folded, Paragraph, code
from triage.reports.report import report_of
from triage.reports.results import investigation_json, judgement_json
from triage.reports.reviews import judgement_of, review_of
from triage.reports.terminal import print_report
from triage.reports.uncommitted import uncommitted_notice
from triage.store.reading import Standing
from triage.text import count, short_name


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def print_blocks(blocks: Iterable[Block]) -> None:
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = 100
    print_report(console, blocks)


def closing_words(standing: Standing) -> list[Block]:
    more = code(f"triage show {standing.id}")
    text = f"Investigation {standing.id}, {count(standing.runs, 'run')}. {more} has every detail."
    if standing.pull_request:
        return [Paragraph(f"{text} Draft pull request:", link=("", standing.pull_request))]
    return [Paragraph(text)]


def print_investigations(standings: Sequence[Standing], as_json: bool) -> None:
    if as_json:
        first, *others = map(investigation_json, standings)
        print_json(first | {"others": others})
        return
    blocks: list[Block] = []
    for standing in {standing.id: standing for standing in standings}.values():
        # Where nothing was found, what was tried is the result.
        brief = standing.dossier.cause is not None
        blocks += [b for b in report_of(standing) if not (brief and isinstance(b, Folded))]
        blocks += [*uncommitted_notice(standing), *closing_words(standing)]
    print_blocks(blocks)


def print_reviews(standings: Sequence[Standing], as_json: bool) -> bool:
    """Returns whether the patch was accepted for all of the issue's tests."""
    judgement = judgement_of(standings[0])
    if len(standings) > 1:
        checks = [
            replace(check, name=f"{check.name} ({short_name(standing.dossier.test_name or '')})")
            for standing in standings
            for check in judgement_of(standing).checks
        ]
        remarks = (remark for standing in standings for remark in judgement_of(standing).remarks)
        judgement = Judgement(tuple(checks), remarks=tuple(remarks))
    if as_json:
        print_json(judgement_json(standings[0], judgement))
    else:
        reviews = (block for standing in standings for block in review_of(standing))
        print_blocks([*reviews, *uncommitted_notice(standings[0])])
    return judgement.accepted
