"""The tests, platforms, links and failure that an issue gives."""

from textwrap import dedent, indent
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from triage.ingest.issues.model import DisabledTest
from triage.ingest.issues.parser import parse_issue

TITLE = "DISABLED test_spin_cuda (__main__.TestTopCUDA)"
SITE = "https://github.com/acme/widgets"
TRACEBACK = dedent("""\
    Traceback (most recent call last):
      File "/ci/torch/testing/_internal/common_device_type.py", line 9, in instantiated_test
        result = test(self)
      File "/ci/test/test_top.py", line 17, in test_spin
        self.assertGreater(turns, 0)
    AssertionError: 0 not greater than 0
    """)
BOT = f"""Platforms: linux, rocm

  Red lately: [examples](https://hud.pytorch.org/flakytest?name=test_spin_cuda&suite=TestTopCUDA)
  and [logs]({SITE}/runs/111).
<details><summary>Sample error message</summary>

```
{TRACEBACK}```
</details>

  Test file path: `toys/test_top.py` or `test_toys`
"""


def parse(body, title=TITLE, comments=(), **more):
    return parse_issue({"title": title, "body": body, **more}, [{"body": c} for c in comments])


def search_link(node_id):
    return (
        "([examples](https://torch-ci.com/failure?failureCaptures="
        + quote(f'["{node_id}"]')
        + "))."
    )


def test_reads_the_bots_form():
    issue = parse(BOT, html_url=f"{SITE}/issues/7")
    assert (issue.repository, issue.number, issue.jobs) == ("acme/widgets", 7, (111,))
    assert issue.tests == (
        DisabledTest("test_spin_cuda", "TestTopCUDA", "test/toys/test_top.py", ("linux", "rocm")),
    )
    failure = issue.failure
    assert (failure.message, failure.line) == ("0 not greater than 0", 17)
    assert (failure.statement, issue.warnings) == ("self.assertGreater(turns, 0)", ())


@pytest.mark.parametrize(
    ("body", "platforms", "warning"),
    [
        (None, (), None),
        ("Platforms:", (), None),
        ("Red.\r\n  platforms:  Mac ,WIN\r\nPlatforms: mac, xpu", ("mac", "win", "xpu"), None),
        ("Python platform: Linux-6.1", (), None),
        ("Platforms: cuda", (), "no platform `cuda`, so it disables the test everywhere"),
        ("Platforms: linux rocm", (), "everywhere"),
        ("Platforms: rocm, distributed", ("rocm",), "only on rocm"),
        ("Platforms: <fill this in: asan, linux, mac, win.>", ("linux", "mac"), "placeholder"),
    ],
)
def test_reads_platforms_as_upstream_does(body, platforms, warning):
    issue = parse(body)
    assert issue.tests[0].platforms == platforms
    assert [warning in each for each in issue.warnings] == [True] * bool(warning)


def test_says_which_hardware_the_author_meant():
    assert parse("Platforms: cuda").family == "cuda"
    assert parse("Platforms: linux", labels=[{"name": "module: xpu"}]).family == "xpu"
    assert parse("Platforms: linux, rocm").family is None


@pytest.mark.parametrize(
    ("link", "jobs", "runs"),
    [
        (f"{SITE}/runs/5?check_suite_focus=true.", (5,), ()),
        (f"({SITE}/actions/runs/4/job/5#step:2:9)", (5,), ()),
        (f"{SITE}/actions/runs/4/jobs/5,{SITE}/runs/6", (6, 5), ()),
        (f"{SITE}/pull/3/checks?check_run_id=5", (5,), ()),
        (f"{SITE}/actions/runs/4/attempts/2", (), (4,)),
        ("https://hud.pytorch.org/pr/acme/widgets/3#5", (5,), ()),
        ("https://hud.pytorch.org/acme/widgets/commit/abc123#5", (5,), ()),
        ("https://ossci-raw-job-status.s3.amazonaws.com/log/acme/widgets/5", (5,), ()),
        ("https://other.example/acme/widgets/runs/5", (), ()),
        (f"{SITE}/pull/3#issuecomment-5", (), ()),
    ],
)
def test_reads_links_to_jobs_and_runs(link, jobs, runs):
    issue = parse(link)
    assert (issue.jobs, issue.workflow_runs) == (jobs, runs)


def test_the_bots_latest_link_comes_first():
    again = "Another case of trunk flakiness has been found [here]({}/runs/{})."
    comments = [
        again.format(SITE, 2),
        f"<!-- validation-comment-start -->\nPlatforms: mac\n{SITE}/runs/8",
        again.format(SITE, 3),
        f"Green with my change: {SITE}/runs/9",
    ]
    issue = parse(f"{SITE}/runs/1", comments=comments)
    assert (issue.jobs, issue.tests[0].platforms) == ((3, 2, 1, 9), ())
    embedded = {
        "title": TITLE,
        "body": f"{SITE}/runs/1",
        "comments": [{"body": c} for c in comments],
    }
    assert parse_issue(embedded) == issue


@pytest.mark.parametrize(
    ("body", "file", "misleads"),
    [
        (search_link("test/a/test_b.py::TestTopCUDA::test_spin_cuda"), "test/a/test_b.py", False),
        (search_link("test_b.py::TestTopCUDA::test_spin_cuda_int8"), "test/test_b.py", False),
        (search_link("test_b.py::TestTopCUDA::test_wobble_cuda"), "test/test_b.py", True),
        ("http://torch-ci.com/failure/test_spin_cuda%2C%20TestTopCUDA.", None, False),
        ("(http://torch-ci.com/failure/test_wobble%2C%20TestTopCUDA)", None, True),
        (
            "(https://hud.pytorch.org/flakytest?name=test_spin_cuda&suite=m.<locals>.TestTopCUDA"
            "&file=test_b.py)",
            "test/test_b.py",
            False,
        ),
        ("    A=1 python test/test_b.py TestTopCUDA.test_spin_cuda", "test/test_b.py", False),
        ("Test file path: `../../setup.py`", None, False),
    ],
)
def test_the_title_names_the_test_and_the_body_its_file(body, file, misleads):
    issue = parse(body)
    assert issue.tests == (DisabledTest("test_spin_cuda", "TestTopCUDA", file),)
    assert ["another test" in each for each in issue.warnings] == [True] * misleads


def test_an_aggregate_takes_platforms_from_its_list_only():
    body = dedent("""\
        Please Disable the following tests:
        ```
        test_a (__main__.TestTop): linux, rocm
        test_b (__main__.TestTop):
        test_c_2d/3d (__main__.TestTop): mac
        ```
        Platforms: win
        """)
    issue = parse(body, "DISABLED MULTIPLE There are multiple flaky tests in toys/test_top.py")
    platforms = {"test_a": ("linux", "rocm"), "test_b": (), "test_c_2d/3d": ("mac",)}
    assert {test.name: test.platforms for test in issue.tests} == platforms
    assert {test.file for test in issue.tests} == {"test/toys/test_top.py"}
    assert ["test_c_2d/3d" in each for each in issue.warnings] == [True]


def test_a_case_list_leaves_out_what_is_struck_through():
    suite = "third_party.torch-xpu-ops.test.xpu.test_top_xpu.TestTopXPU"
    body = dedent(f"""\
        ### Describe the bug
        Cases:
        op_ut,{suite},test_a_xpu_float32
        ~~op_ut,{suite},test_b_xpu~~
        ~~op_ut,{suite},test_c_xpu
        op_ut,{suite},test_d_xpu~~

        op_extended,test.test_plain,test_e[1, 2] # since Monday
        """)
    issue = parse(body, "[Bug Skip]: new reds")
    assert issue.tests == (
        DisabledTest("test_a_xpu_float32", "TestTopXPU", "test/xpu/test_top_xpu.py"),
        DisabledTest("test_e[1, 2]", None, "test/test_plain.py"),
    )
    assert (issue.kind, issue.family) == ("test", "xpu")


@pytest.mark.parametrize(
    ("title", "body"),
    [
        (
            "Test: TestTop.test_a",
            "- Source file: `test/test_top.py`\n- Test class: `TestTop`\n- Test name: `test_a`",
        ),
        (
            "[CI Failure]: Top tests",
            "### Name of failing test\n\n`test/test_top.py::TestTop::test_a`\n\n"
            "### Also\nb.py::test_b",
        ),
    ],
)
def test_reads_a_test_from_a_forms_fields(title, body):
    assert parse(body, title).tests == (DisabledTest("test_a", "TestTop", "test/test_top.py"),)


@pytest.mark.parametrize("prefix", ["", "> ", "04:05:06 ", "2026-01-02T04:05:06.1234567Z "])
def test_reads_a_pasted_log(prefix):
    log = f"{'=' * 70}\nFAIL [9.1s]: test_spin_cuda (__main__.TestTopCUDA)\n{'-' * 70}\n{TRACEBACK}"
    failure = parse(f"Seen today:\n```\n{indent(log, prefix)}```\ncc the owners").failure
    assert (failure.line, failure.message) == (17, "0 not greater than 0")


def test_takes_a_comments_traceback_but_never_another_tests():
    another = TRACEBACK.replace("test_spin", "test_wobble").replace("17", "40")
    assert parse(another).failure is None
    assert parse(another, comments=[TRACEBACK, another]).failure.line == 17


PIECES = st.lists(
    st.sampled_from(
        [
            *BOT.split("\n"),
            *["DISABLED ", "MULTIPLE ", "test_a", " (", ")", "__main__.", "t.py::", "[", "]", "\n"],
            *["```", "~~", "Cases:\n", "a,b.C,", "disable the following tests:\n```\n", "\ud800"],
            *["https://torch-ci.com/failure", "?failureCaptures=", "%", f"{SITE}/runs/", "9" * 30],
        ]
    )
    | st.text(max_size=4),
    max_size=25,
).map("".join)
JSON = st.recursive(
    st.none() | st.integers() | PIECES,
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["body", "name"]), inner)
    ),
    max_leaves=3,
)


@given(PIECES, PIECES)
def test_any_text_reads_the_same_with_windows_line_ends(title, body):
    body = body.replace("\r", "")
    issue = parse(body, title)
    assert issue == parse("\ufeff" + body.replace("\n", "\r\n"), title)
    assert all(test.name.encode() for test in issue.tests)
    assert issue.kind == "test" or not issue.tests


@given(st.dictionaries(st.sampled_from(["number", "body", "url", "labels", "comments"]), JSON))
def test_fields_of_the_wrong_type_do_not_hide_the_title(fields):
    assert parse_issue({"title": TITLE, **fields}).tests[0].name == "test_spin_cuda"
