"""Words are true: what comments, commit messages and the pull request cite is there."""

from collections.abc import Sequence

from triage.analysis.gate.checks import Check
from triage.analysis.gate.static.parsed_patch import ParsedPatch, describe
from triage.analysis.gate.static.words.locations import cited_places
from triage.analysis.gate.static.words.numbers import Figures
from triage.analysis.gate.static.words.project_text import Sources
from triage.analysis.gate.static.words.sentences import sentences_of
from triage.analysis.gate.static.words.symbols import cited_symbols

NAME = "words are true"

# Each name in a sentence can cost a search of the repository.
_MOST_SENTENCES = 400


def check_words(change: ParsedPatch, measured: Sequence[str]) -> Check:
    every = list(sentences_of(change))
    sentences, sources = every[:_MOST_SENTENCES], Sources(change)
    figures = Figures(sources, measured)
    claims = [claim for sentence in sentences for claim in cited_places(sources, sentence)]
    claims += cited_symbols(sources, sentences, _shown_by_runs(change, measured))
    claims += [claim for sentence in sentences for claim in figures.claims(sentence)]
    if untrue := [claim.sentence.false(claim.why) for claim in claims if claim.holds is False]:
        return Check(NAME, False, describe(untrue))
    true = {claim.subject for claim in claims if claim.holds}
    gaps = list(dict.fromkeys(claim.subject[:60] for claim in claims if claim.holds is None))
    gaps += [f"{len(every) - len(sentences)} further sentences"] if every[_MOST_SENTENCES:] else []
    if not (true or gaps):
        return Check(NAME, True, "Its words cite no path, name, commit or figure.")
    count = "1 citation holds." if len(true) == 1 else f"{len(true)} citations hold."
    more = f" and {len(gaps) - 6} more" if len(gaps) > 6 else ""
    unchecked = f"Could not be checked: {'; '.join(gaps[:6])}{more}."
    detail = " ".join([count] * bool(true) + [unchecked] * bool(gaps))
    return Check(NAME, True if true else None, detail)


def _shown_by_runs(change: ParsedPatch, measured: Sequence[str]) -> str:
    shown = [*measured, change.failure_message, *change.case.plain.variables]
    if cause := change.cause:
        shown += [*cause.polluters, *cause.prerequisites, *cause.variables, *cause.cache_places]
        shown += [*cause.random_sources, str(cause.leaks or "")]
    return "\n".join(shown)
