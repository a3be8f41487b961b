"""The test of an issue in any project's words, and the one that a user names."""

import pytest

from tests.commands import triage, triage_json
from tests.ingest.logs.specimens import run_pytest, run_python
from triage.ingest.evidence.matches import match_in_issue
from triage.ingest.issues.model import DisabledTest
from triage.ingest.issues.parser import parse_issue
from triage.ingest.issues.selection import tests_named as chosen

ID = "tests/test_cart.py::TestCart::test_total"
FILES = {
    "tests/test_cart.py": """
        import unittest
        import pytest

        class TestCart(unittest.TestCase):
            def test_empty(self):
                pass

            def test_total(self):
                {"a": 1}["b"] + 1

        def test_refuses():
            with pytest.raises(ValueError):
                pass
        """
}


def ids(tests):
    return ["::".join(filter(None, (test.file, test.suite, test.name))) for test in tests]


def parse(title, body=""):
    return parse_issue({"title": title, "body": body})


@pytest.fixture(scope="module")
def printed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pasted")
    forms = {"pytest": run_pytest(folder, FILES, "-v", "--junitxml=report.xml")}
    forms["junit"] = (folder / "report.xml").read_text()
    forms["unittest"] = run_python(folder, FILES, "-m", "unittest", "tests.test_cart")
    return forms


@pytest.mark.parametrize(
    "body",
    [
        f"### Kind\n\nAssertion\n\n### Name of Test\n\n{ID}\n\n### Notes\n\nb.py::test_b is fine",
        f"## Which tests are failing?\n- [x] `{ID}`\n- ~~b.py::test_b~~",
        f"### Failing test(s)\n```sh\npytest -x {ID}\n```",
        f"**Test:** `{ID}`\n**Job:** lint",
        f"**Flaky test**\n{ID}",
        f"###\xa0Test\xa0name\n{ID}",
        f"Failing tests:\n\n* {ID}\n\nUnlike b.py::test_b.",
        "### Test file\ntests/test_cart.py\n### Test case\nTestCart.test_total",
        "Test name: test_total\nClass: TestCart\nFile: tests/test_cart.py",
        f"### Test name\ntest_total\n### Details\nSee {ID} and b.py::test_b.",
    ],
)
def test_a_forms_field_names_the_test(body):
    issue = parse("Seen on Monday", body)

    assert (issue.kind, ids(issue.tests)) == ("test", [ID])


@pytest.mark.parametrize(
    ("title", "body"),
    [
        ("Add a cart", f"### Test plan\n{ID}"),
        ("Add a cart", "### Tests\ntest_total should cover it"),
        ("Splitting fails when test_size is 0", ""),
        ("Flaky tests in test_cart.py", ""),
    ],
)
def test_a_mere_mention_names_no_test(title, body):
    assert parse(title, body).kind == "other"


@pytest.mark.parametrize(
    ("title", "named"),
    [
        ("[Flaky CI]: test_total", "test_total"),
        ("`TestCart.test_total` fails on Windows", "TestCart::test_total"),
        ("Flaky: test_total (tests.test_cart.TestCart), again", "TestCart::test_total"),
        ("test_total[a b] times out.", "test_total[a b]"),
        ("Intermittent failure of TestCart::test_total.", "TestCart::test_total"),
    ],
)
def test_a_title_that_speaks_of_a_failing_test_names_it(title, named):
    assert ids(parse(title).tests) == [named]


@pytest.mark.parametrize("form", ["pytest", "unittest", "junit"])
@pytest.mark.parametrize("fence", ["```", "~~~", ""])
def test_pasted_output_names_the_test_and_the_title_narrows_it(printed, form, fence):
    if form == "junit" and not fence:
        fence = "```"
    body = f"Seen today:\n{fence}\n{printed[form]}\n{fence}\n"
    issue = parse("test_total on Monday", body)

    assert ids(issue.tests) == [ID]
    assert (issue.failure.exception, issue.failure.line) == ("KeyError", 9)
    assert ID in ids(parse("Monday", body).tests)


def test_each_pasted_test_has_its_own_failure_and_order(printed):
    issue = parse("Main is red", f"```\n{printed['pytest']}```")
    seen = [match_in_issue(issue, test) for test in issue.tests]

    assert [each.failure.line for each in seen] == [9, 12]
    assert seen[0].ran_before == (ID.replace("total", "empty"),)
    assert match_in_issue(issue, DisabledTest("test_empty")).failure is None


def test_a_file_of_output_alone_is_an_issue(tmp_path, printed):
    report = printed["pytest"]
    (tmp_path / "out.txt").write_text(report[report.index("____") : report.index("=== short")])
    [issue] = triage_json("issue", tmp_path / "out.txt")

    assert [test["name"] for test in issue["tests"]] == ["test_total", "test_refuses"]


ODD = [
    "tests/unit tests/test_a.py::test_b",
    "my tests/test_a.py::TestA::test_b",
    "tests/größe/test_a.py::test_größe[größe]",
    "pkg/doc.py::pkg.doc.Cart.total",
    "pkg/__init__.py::pkg",
    "docs/guide.rst::guide.rst",
    *(
        f"test_a.py::TestA::test_b[{parameters}]"
        for parameters in ("a  b", "a::b", "x[0]-y[[1]]", "a] b", "[", "`a`", "http://a/b.py::c")
    ),
]


@pytest.mark.parametrize("node_id", ODD)
def test_an_odd_node_id_is_kept_letter_for_letter(node_id):
    [given] = triage_json("issue", node_id)

    assert ids(parse(f"DISABLED {node_id}").tests) == [node_id]
    assert ids(parse("Flaky", f"### Test\n\n{node_id}\n").tests) == [node_id]
    assert ids(chosen(parse("Anything"), node_id)) == [node_id]
    assert ids(DisabledTest(**test) for test in given["tests"]) == [node_id]


@pytest.mark.parametrize(
    ("title", "node_id"),
    [
        ("Flaky test tests/test_a.py::test_b[1] [rocm]", "tests/test_a.py::test_b[1]"),
        ("Flaky: tests/unit tests/test_a.py::test_b fails", "tests/unit tests/test_a.py::test_b"),
        ("Flaky on linux/arm64 tests/test_a.py::test_b", "tests/test_a.py::test_b"),
        ("DISABLED the test tests/test_a.py::test_b", "tests/test_a.py::test_b"),
        ("Flaky cafe\u0301/test_a.py::test_b", "caf\xe9/test_a.py::test_b"),
        ("ci/cd: test_a.py::TestA.test_b.", "test_a.py::TestA::test_b"),
    ],
)
def test_a_node_id_ends_where_the_sentence_goes_on(title, node_id):
    assert ids(parse(title).tests) == [node_id]


@pytest.mark.parametrize(
    ("title", "name", "named"),
    [
        ("DISABLED pull / linux / test", "TestA.test_b", "TestA::test_b"),
        ("DISABLED test_other (__main__.TestA)", "a.py::test_b", "a.py::test_b"),
        ("DISABLED test_b (__main__.TestA)", "a.py::TestA::test_b[1]", "a.py::TestA::test_b[1]"),
        ("DISABLED a.py::TestA::test_b", "test_b", "a.py::TestA::test_b"),
        ("DISABLED a.py::TestA::test_b", "b.py::TestA::test_b", "b.py::TestA::test_b"),
        ("DISABLED a.py::TestA::test_b", "TestB::test_b", "TestB::test_b"),
    ],
)
def test_the_users_name_settles_it(title, name, named):
    [test] = chosen(parse(title, "Platforms: rocm"), name)

    assert (ids([test]), test.platforms) == ([named], ("rocm",))


def test_another_tests_traceback_is_not_the_named_tests(tmp_path, printed):
    (tmp_path / "issue.txt").write_text(f"Monday\n```\n{printed['unittest']}```")
    [issue] = triage_json("issue", tmp_path / "issue.txt", "--test", "test_empty")

    assert (issue["tests"][0]["name"], issue["failure"]) == ("test_empty", None)
    assert "is not one test" in triage("issue", "a.py::TestA", status=2).stderr
