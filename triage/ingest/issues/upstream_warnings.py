"""Warnings for an issue that PyTorch's bots would read differently than its author meant."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from triage.ingest.issues.bodies import ListedTest
from triage.ingest.issues.model import DisabledTest
from triage.ingest.issues.platforms import KNOWN, known_platforms
from triage.ingest.issues.titles import Title, upstream_reads_test

_PREFIX = "DISABLED "
_FORM = "DISABLED test_name (__main__.Suite)"


def about_title(text: str, title: Title) -> Iterator[str]:
    """Warn about a title that disables nothing."""
    if title.form == "unreadable":
        yield f"The title names no Python test or job, so it disables nothing; write `{_FORM}`."
    if title.test is None or not title.prefixed:
        return
    if not (text.startswith(_PREFIX) and upstream_reads_test(text.removeprefix(_PREFIX))):
        yield f"Upstream ignores this title, so it disables nothing; {_remedy(title.test)}."


def _remedy(test: DisabledTest) -> str:
    proper = f"{test.name} (__main__.{test.suite or 'Suite'})"
    if upstream_reads_test(proper):
        return f"write `{_PREFIX}{proper}`"
    return "no title can hold this name, so skip the test in its source"


def about_platforms(values: Sequence[str], subject: str = "the test") -> Iterator[str]:
    """Warn about platform names that upstream drops."""
    kept = ", ".join(known_platforms(values))
    effect = f"only on {kept}" if kept else "everywhere"
    if any("fill this in" in value for value in values):
        yield f"The platforms are the template's placeholder, which disables {subject} {effect}."
    elif unknown := ", ".join(f"`{value}`" for value in values if value not in KNOWN):
        yield (
            f"Upstream knows no platform {unknown}, so it disables {subject} {effect}; "
            f"it takes a comma-separated list of {', '.join(KNOWN)}."
        )


def about_entries(entries: Sequence[ListedTest]) -> Iterator[str]:
    """Warn about the lines of an aggregate issue's list."""
    if not entries:
        yield "No code block follows `disable the following tests:`, so nothing is disabled."
    for entry in entries:
        if not upstream_reads_test(entry.text):
            yield f"Upstream ignores the line `{entry.text}`, so it disables nothing."
        elif entry.test:
            yield from about_platforms(entry.written_platforms, entry.test.name)


def about_links(tests: Sequence[DisabledTest], linked: Sequence[DisabledTest]) -> Iterator[str]:
    """Warn if the link to recent examples is for another test."""
    if tests and linked and not any(is_same(test, link) for test in tests for link in linked):
        other = ".".join(filter(None, (linked[0].suite, linked[0].name)))
        yield f"The link to recent examples is for another test, {other}; the title counts."


def is_same(test: DisabledTest, other: DisabledTest) -> bool:
    """Return whether two names may be one test. Either may lack the suite, device or dtype."""
    names = sorted((f"{test.name}_", f"{other.name}_"), key=len)
    suites = sorted((test.suite or "", other.suite or ""), key=len)
    is_glob = "*" in test.name and fnmatchcase(other.name, test.name.replace("[", "[[]"))
    return (names[1].startswith(names[0]) or is_glob) and suites[1].startswith(suites[0])
