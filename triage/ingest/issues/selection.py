"""Select the tests to work on when the user names one."""

from dataclasses import replace

from triage.base.errors import InputError
from triage.base.pytest_ids import name_matches
from triage.ingest.issues.mentions import with_locations
from triage.ingest.issues.model import DisabledTest, Issue
from triage.ingest.issues.node_ids import read_node_id
from triage.ingest.issues.platforms import known_platforms, written_platforms
from triage.ingest.issues.titles import read_lone_name
from triage.ingest.logs.exceptions.paths import same_file


def named_test(text: str) -> DisabledTest:
    """Parse a node id, `Suite.name`, `name (module.Suite)` or a bare name."""
    text = text.strip().removeprefix("DISABLED ")
    if "::" in text.partition("[")[0] or ".py::" in text:
        test = read_node_id(text)
    else:
        test = read_lone_name(text) or (DisabledTest(text) if text.isidentifier() else None)
    if test is None or (test.name[0].isupper() and not test.suite and not test.file):
        raise InputError(
            f"{text[:200]!r} is not one test; give a name, Suite.name or a node id "
            "such as tests/test_a.py::Suite::test_x"
        )
    return test


def tests_named(issue: Issue, name: str) -> list[DisabledTest]:
    """Return the issue's tests of that name or, if it has none, the test that the name spells."""
    if listed := [t for t in issue.tests if name in (t.name, f"{t.suite}.{t.name}")]:
        return listed
    wanted = named_test(name)
    related = [test for test in issue.tests if _may_be(wanted, test)]
    same = [test for test in related if test.name == wanted.name]
    if fitting := same or [test for test in related if name_matches(wanted.name, test.name)]:
        return [_joined(wanted, test, test.name) for test in fitting]
    if broader := [test for test in related if name_matches(test.name, wanted.name)]:
        return [_joined(wanted, broader[0], wanted.name)]
    platforms = known_platforms(written_platforms(issue.body))
    return with_locations([replace(wanted, platforms=platforms)], issue.body)


def _may_be(one: DisabledTest, other: DisabledTest) -> bool:
    same_suite = not (one.suite and other.suite) or one.suite == other.suite
    return same_suite and (not (one.file and other.file) or same_file(one.file, other.file))


def _joined(wanted: DisabledTest, listed: DisabledTest, name: str) -> DisabledTest:
    file = max(wanted.file or "", listed.file or "", key=len) or None
    return replace(listed, name=name, suite=listed.suite or wanted.suite, file=file)
