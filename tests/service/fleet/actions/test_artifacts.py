import io
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.standin_github.state import zipped
from triage.service.fleet.actions import artifacts
from triage.service.fleet.actions.artifacts import JobArtifact, UnusableArtifact

ENDING = '{"how": "out-of-time"}\n'
TRIAL = (
    '{"trial": {"key": "k", "conditions": {"commit": "c", "python": "p"}},'
    ' "verdict": "passed", "label": "alone", "output": ""}\n'
)


def contents(files):
    return JobArtifact(io.BytesIO(zipped(files)))


def test_members_are_read_only_by_their_exact_names():
    assert contents({"../ending.json": ENDING, "x/ending.json": ENDING}).outcome() is None
    assert contents({"ending.json": ENDING}).outcome().how == "out-of-time"


@pytest.mark.parametrize("text", ["[" * 100_000, b"\x80\x04K\x01.", '{"how": "passed"}', "null"])
def test_what_is_not_our_json_is_refused(text):
    with pytest.raises(UnusableArtifact, match="damaged ending"):
        contents({"ending.json": text}).outcome()


@pytest.mark.parametrize(
    ("limit", "value"),
    [("LARGEST_MEMBER_BYTES", 300), ("LONGEST_LINE_BYTES", 100), ("MOST_TRIALS", 2)],
)
def test_too_much_is_refused(monkeypatch, limit, value):
    three = contents({"trials.jsonl": TRIAL * 3})
    assert len(list(three.trials())) == 3
    monkeypatch.setattr(artifacts, limit, value)
    with pytest.raises(UnusableArtifact, match=r"over|too much"):
        list(three.trials())


def test_a_packing_whose_work_is_unbounded_is_refused():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("ending.json", ENDING)
    with pytest.raises(UnusableArtifact, match="unusual"):
        JobArtifact(file).outcome()


def test_an_archive_that_is_too_large_is_not_downloaded_whole(actions, monkeypatch):
    monkeypatch.setattr(artifacts, "LARGEST_ARCHIVE_BYTES", 100)
    actions.dispatch()
    actions.poll()
    actions.runs[0].finish(files=actions.results())
    assert actions.poll().note.endswith("its artifact is over 100 bytes")


@given(st.integers(0, 10_000), st.integers(1, 255))
def test_a_damaged_archive_gives_whole_trials_or_a_reason(place, change):
    archive = bytearray(zipped({"trials.jsonl": TRIAL * 2}))
    whole = list(JobArtifact(io.BytesIO(archive)).trials())
    archive[place % len(archive)] ^= change
    try:
        assert list(JobArtifact(io.BytesIO(archive)).trials()) in (whole, [])
    except UnusableArtifact as error:
        assert str(error).startswith(("is ", "has "))
