"""Loading issues from files, lists and GitHub."""

import gzip
import json

import pytest

from triage.base.errors import InputError
from triage.base.settings import Settings
from triage.ingest.issues.loader import load_issues

URL = "https://github.com/acme/widgets/issues/7"
RAW = {
    "number": 7,
    "html_url": URL,
    "title": "DISABLED test_é (m.T)",
    "body": "Platforms: rocm\nRed",
}


@pytest.fixture
def load(tmp_path):
    def load_saved(content, name="issue"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_issues(str(tmp_path / name), Settings())

    return load_saved


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "text", [json.dumps(RAW, indent=2, ensure_ascii=False), f"{RAW['title']}\n\n{RAW['body']}"]
)
def test_a_file_saved_another_way_reads_the_same(load, text, line_end, encoding):
    (issue,) = load(f"\n\n{text}\n\n".replace("\n", line_end).encode(encoding))
    assert [issue] == load(text)
    assert (issue.tests[0].name, issue.tests[0].platforms) == ("test_é", ("rocm",))


@pytest.mark.parametrize(
    "text",
    [
        json.dumps([RAW, RAW | {"pull_request": {}}, RAW]),
        json.dumps([RAW]) * 2,
        f"{json.dumps(RAW)}\n{json.dumps(RAW)}",
        json.dumps({"total_count": 2, "items": [RAW, RAW]}),
    ],
)
def test_reads_several_issues(load, text):
    assert [issue.url for issue in load(text)] == [URL, URL]


def test_a_title_may_start_with_a_bracket(load):
    assert load("[Bug Skip]: reds\nCases:\nut,a.T,test_a")[0].tests[0].name == "test_a"


def test_reads_the_published_lists(load):
    published = {
        "test_a (__main__.T)": ["7", URL, ["rocm"]],
        "test_b (__main__.T)": ["7", URL, []],
        "test_c (__main__.T)": [f"{URL}0", ["mac", "macos"]],
        "pull / linux / test": ["someone", "71", f"{URL}1", "pull", "linux", "test"],
    }
    assert [
        (issue.number, issue.kind, {test.name: test.platforms for test in issue.tests})
        for issue in load(json.dumps(published))
    ] == [
        (7, "test", {"test_a": ("rocm",), "test_b": ()}),
        (70, "test", {"test_c": ("mac", "macos")}),
        (71, "job", {}),
    ]


def test_uses_the_repositorys_quarantine_label(load, home):
    home.mkdir()
    (home / "triage.toml").write_text('[repositories."acme/widgets"]\nquarantine_label = "parked"')
    (issue,) = load(json.dumps(RAW | {"title": "test_a hangs", "labels": ["parked"]}))
    assert issue.tests[0].name == "test_a"


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (" \n", "is empty"),
        (json.dumps(RAW)[:-9], "not valid JSON"),
        ("[" * 5000, "not valid JSON"),
        ('{"message": "Not Found"}', "entry 1 has no title"),
        (json.dumps([RAW, 3]), "entry 2 has no title"),
        (json.dumps(RAW | {"pull_request": {}}), "pull request"),
        (gzip.compress(b"DISABLED", mtime=0), "is not text"),
    ],
    ids=range(7),
)
def test_says_what_is_wrong_with_a_file(load, content, said):
    with pytest.raises(InputError, match=said):
        load(content)


def test_refuses_a_file_past_the_limit(load, monkeypatch):
    monkeypatch.setattr("triage.ingest.issues.loader.MOST_BYTES", 1 << 20)
    with pytest.raises(InputError, match="over 1 MiB"):
        load("x" * (1 << 21))


@pytest.mark.parametrize(
    "reference",
    ["acme/widgets#1", "{url}", "{url}/#issuecomment-2", "github.com/acme/widgets/issues/1"],
)
def test_fetches_an_issue_with_its_comments(github, reference):
    opened = github.add_repository("acme/widgets").open_issue(RAW["title"], RAW["body"])
    opened.comment("https://github.com/acme/widgets/runs/5")
    (issue,) = load_issues(reference.format(url=opened.url), Settings())
    assert (issue.repository, issue.number, issue.jobs) == ("acme/widgets", 1, (5,))


@pytest.mark.parametrize(
    ("reference", "said"),
    [
        ("no-such-file.json", "cannot read no-such-file.json"),
        (".", "Is a directory"),
        ("https://github.com/acme/widgets/pull/1", "is a pull request"),
        ("https://github.com/acme/widgets", "not an issue's URL"),
        ("https://other.example/acme/widgets/issues/1", "not the GitHub in use"),
    ],
)
def test_says_what_is_wrong_with_a_reference(github, reference, said):
    with pytest.raises(InputError, match=said):
        load_issues(reference, Settings())
