"""Pin the time zone that a test assumes."""

import re
from collections.abc import Iterator
from functools import partial

from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.repair.candidate import Candidate
from triage.analysis.repair.editing.draft import PatchDraft, candidates
from triage.analysis.repair.editing.edit import FileEdit
from triage.analysis.repair.editing.function_roles import is_test_case
from triage.analysis.repair.editing.idioms import AddCleanupIdiom
from triage.analysis.repair.timing.failing_test import called_by, description
from triage.ingest.source.source_file import CannotEdit
from triage.ingest.source.syntax import Function, unparse

_NAMES_A_ZONE = re.compile(r"\b(utc|gmt|zulu|(any|every|regardless of( the)?) (time ?)?zone)\b")
_READS_LOCAL_TIME = re.compile(r"\b(date|datetime)\.((now|today)\(\)|fromtimestamp\([\w.]+\))")


def recipe(case: Case, cause: Cause) -> Iterator[Candidate]:
    """Yield a patch that sets the zone in which the test passes, if the zone is the cause."""
    if cause.control and applies(cause):
        zone = cause.control.arm.conditions.variables.get("TZ", "UTC")
        yield from candidates(case.main, [partial(_pin, case, zone)])


def applies(cause: Cause) -> bool:
    """Whether the zone is the one variable in which the failing and the passing runs differ."""
    sides = (cause.failing, cause.control or cause.failing)
    failing, passing = (side.arm.conditions.variables for side in sides)
    return {name for name, _ in failing.items() ^ passing.items()} == {"TZ"}


def _pin(case: Case, zone: str, draft: PatchDraft) -> tuple[str, str]:
    edit, test = draft.test(case.test)
    # A test that reads local time is itself what depends on the zone.
    called = () if _READS_LOCAL_TIME.search(unparse(test)) else called_by(case, test)
    for text in map(description, called):
        if _NAMES_A_ZONE.search(text) and "local" not in text:
            raise CannotEdit("the code promises a result that does not depend on the local zone")
    if is_test_case(edit.source, edit.source.class_of(test)):
        _pin_with_cleanups(edit, test, zone)
    else:
        _pin_with_fixture(edit, test, zone)
    return (
        f"Pin the time zone in {test.name}",
        f"`{test.name}` now runs with `TZ={zone}`, which is restored afterwards.",
    )


def _pin_with_cleanups(edit: FileEdit, test: Function, zone: str) -> None:
    idiom = AddCleanupIdiom(edit, test)
    tzset = idiom.name("time", "tzset")
    idiom.defer(tzset)
    variables = f"{{{idiom.string('TZ')}: {idiom.string(zone)}}}"
    idiom.patch("dict", idiom.name("os", "environ"), variables)
    idiom.lines.append(f"{tzset}()")
    idiom.finish()


def _pin_with_fixture(edit: FileEdit, test: Function, zone: str) -> None:
    source, tzset = edit.source, edit.name("time", "tzset")
    name = edit.free_name("utc_timezone" if zone == "UTC" else "fixed_timezone", test)
    fixture = [
        f"@{edit.name('pytest', 'fixture')}",
        f"def {name}(monkeypatch):",
        "\twith monkeypatch.context() as patch:",
        f"\t\tpatch.setenv({source.string('TZ')}, {source.string(zone)})",
        f"\t\t{tzset}()",
        "\t\tyield",
        f"\t{tzset}()",
    ]
    edit.insert_before(source.class_of(test) or test, [*fixture, "", ""])
    edit.decorate(test, f"{edit.name('pytest', 'mark.usefixtures')}({source.string(name)})")
