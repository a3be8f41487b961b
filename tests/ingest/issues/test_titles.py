"""The test that a title names."""

import pytest

from triage.ingest.issues.parser import parse_issue


@pytest.mark.parametrize(
    ("title", "name", "suite", "upstream_reads_it"),
    [
        ("DISABLED test_a (__main__.T)", "test_a", "T", True),
        ("DISABLED test_a  (__main__.T) ", "test_a", "T", True),
        ("DISABLED test_a (jit.test_top.T)", "test_a", "T", True),
        ("DISABLED test_a (main.T)", "test_a", "T", True),
        ("DISABLED test_a_n_-1.5 (__main__.T)", "test_a_n_-1.5", "T", True),
        ("DISABLED test_a (pkg.make.<locals>.Dummy)", "test_a", "Dummy", False),
        ("DISABLED test_a_Opt(x=True)_b (__main__.T)", "test_a_Opt(x=True)_b", "T", False),
        ("DISABLED test_a_size_(2, 3) (__main__.T)", "test_a_size_(2, 3)", "T", False),
        ("DISABLED test_a_One, Two (__main__.T)", "test_a_One, Two", "T", False),
        ("DISABLED test_a_2d/3d (__main__.T)", "test_a_2d/3d", "T", False),
        ("DISABLED test_a (__main__. T)", "test_a", "T", False),
        ("DISABLED test_a (__main__.T", "test_a", "T", False),
        ("DISABLED test_a(__main__.T)", "test_a", "T", False),
        ("DISABLED test_a (__main__.T) (dtype=torch.int8)", "test_a", "T", False),
        ("DISABLED T.test_a (__main__.T)", "test_a", "T", False),
        ("DISABLED test_a* (T)", "test_a*", "T", False),
        ("DISABLED test/x.py::T::test_a", "test_a", "T", False),
        ("DISABLED T.testA", "testA", "T", False),
        ("DISABLED test_a", "test_a", None, False),
        ("Disabled `test_a (__main__.T)`", "test_a", "T", False),
    ],
)
def test_reads_a_title_and_warns_if_upstream_would_not(title, name, suite, upstream_reads_it):
    issue = parse_issue({"title": title})
    assert (issue.kind, [(t.name, t.suite) for t in issue.tests]) == ("test", [(name, suite)])
    assert ["disables nothing" in each for each in issue.warnings] == [True] * (
        not upstream_reads_it
    )


@pytest.mark.parametrize(
    ("title", "kind"),
    [
        ("DISABLED pull / linux-x / test (default)", "job"),
        ("DISABLED test_builds / linux-x / test (default)", "job"),
        ("DISABLED trunk / linux-py3.11", "job"),
        ("UNSTABLE Nightly Checks / linux-x / test", "job"),
        ("DISABLED qqq.zz", "other"),
        ("Widget breaks when cache is disabled", "other"),
        ("Disabled tests (flaky) are not reported", "other"),
        ("test_a (__main__.T) is slow", "other"),
        ("TestModule: test/test_top.py::TestTop", "other"),
        ("", "other"),
    ],
)
def test_names_no_test(title, kind):
    issue = parse_issue({"title": title})
    assert (issue.kind, issue.tests) == (kind, ())


def test_a_node_id_needs_no_prefix():
    issue = parse_issue({"title": "Flaky: `tests/test_db.py::test_retry[a b-1]` times out"})
    (test,) = issue.tests
    assert (test.file, test.suite, test.name) == ("tests/test_db.py", None, "test_retry[a b-1]")
    assert issue.warnings == ()


@pytest.mark.parametrize(
    "raw",
    [{"title": "Pool.test_a is slow"}, {"title": "Slow", "body": "See t.py::Pool::test_a."}],
)
def test_a_quarantine_label_replaces_the_prefix(raw):
    raw = raw | {"labels": [{"name": "Quarantined"}]}
    assert parse_issue(raw).tests == ()
    (test,) = parse_issue(raw, quarantine_label="quarantined").tests
    assert (test.suite, test.name) == ("Pool", "test_a")
