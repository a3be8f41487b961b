"""The "words are true" check: what a patch's comments and description cite must exist."""

from collections.abc import Sequence

from triage.analysis.gate.checks import Check
from triage.analysis.gate.static.parsed_patch import ParsedPatch, describe
from triage.analysis.gate.static.words.locations import cited_places
from triage.analysis.gate.static.words.numbers import NumberChecker
from triage.analysis.gate.static.words.project_text import ProjectText
from triage.analysis.gate.static.words.sentences import sentences_of
from triage.analysis.gate.static.words.symbols import cited_symbols

NAME = "words are true"

# Each name in a sentence can cost a search of the repository.
_MOST_SENTENCES = 400


def check_words(patch: ParsedPatch, measured: Sequence[str]) -> Check:
    """Refuse a false citation, and list those that could not be checked."""
    every = list(sentences_of(patch))
    sentences, sources = every[:_MOST_SENTENCES], ProjectText(patch)
    numbers = NumberChecker(sources, measured)
    claims = [claim for sentence in sentences for claim in cited_places(sources, sentence)]
    claims += cited_symbols(sources, sentences, _shown_by_runs(patch, measured))
    claims += [claim for sentence in sentences for claim in numbers.claims(sentence)]
    if untrue := [claim.sentence.violation(claim.why) for claim in claims if claim.holds is False]:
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


def _shown_by_runs(patch: ParsedPatch, measured: Sequence[str]) -> str:
    shown = [*measured, patch.failure_message, *patch.case.plain.variables]
    if cause := patch.cause:
        shown += [*cause.other_tests, *cause.variables, *cause.cache_places]
        shown += [*cause.random_sources, str(cause.leaks or "")]
    return "\n".join(shown)
