"""Which issues the upstream text closes, and what else it must say."""

import re
from dataclasses import replace

import pytest

from triage.proof.checks import Waiver
from triage.reports.upstream_text import MOST_CHARACTERS, added_below, offered_body, retracted
from triage.store.landings import REFUTED, ApprovalRow
from triage.store.reading import Part

CLOSING = re.compile(r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+(\S*#\d+|https\S+)")


def closes(standing):
    return CLOSING.findall(offered_body(standing, labelled=False))


def changed(standing, fix=None, issue=None, target=None):
    dossier = standing.dossier
    dossier = replace(
        dossier,
        request=replace(dossier.request, issue=replace(dossier.request.issue, **issue or {})),
        target=replace(dossier.target, **target or {}),
        attempts=(replace(dossier.fix, **fix or {}),),
    )
    return replace(standing, parts=(Part(1, dossier),))


def joined(standing, number, name):
    """With another test, which that issue disables."""
    dossier = standing.dossier
    test = replace(dossier.request.test, name=name)
    issue = dossier.request.issue
    issue = issue if number == issue.number else replace(issue, number=number, tests=(test,))
    other = replace(dossier, request=replace(dossier.request, issue=issue, test=test), attempts=())
    return replace(standing, parts=(*standing.parts, Part(2, other)))


@pytest.fixture
def standing(site, warm_database):
    site.proved()
    return site.standing()


def test_fixes_is_written_once_for_each_issue_whose_every_test_is_proved(standing):
    test = standing.dossier.request.test
    both = {"tests": (test, replace(test, name="test_grid"))}
    shared = {"shared_with": (2,)}
    assert closes(standing) == ["#1"]
    assert closes(changed(standing, issue={"repository": "acme/tracker"})) == ["acme/tracker#1"]
    assert closes(changed(standing, issue={"number": None})) == []
    assert closes(changed(standing, issue=both)) == []
    assert closes(changed(standing, target={"variants": ("test/a.py::A::test_float16",)})) == []
    assert closes(joined(changed(standing, shared, both), 1, "test_grid")) == ["#1"]
    assert closes(joined(changed(standing, shared), 7, "test_grid")) == ["#1", "#7"]
    assert closes(joined(standing, 7, "test_grid")) == ["#1"]
    assert closes(changed(standing, {"summary": "It `fixes #5` and closes: a/b#6."})) == ["#1"]


def test_what_people_wrote_upstream_outlives_a_new_approval_and_a_refutation():
    approval = ApprovalRow(approver="a", commit="c" * 40, body="Fixes #1\n\nProved.")
    edited = "Mine.\n\nProved.\n\nFixes #1\nFixes #12\n\ncc b"
    assert added_below(edited, [approval]) == "\n\nFixes #12\n\ncc b"
    assert added_below("All rewritten.", [approval]) == ""
    approval.voided_because = REFUTED
    warning, rest = retracted(edited, approval).split("\n\n", 1)
    assert "Do not merge" in warning and rest == edited.replace("Fixes #1\n", "")
    assert retracted(f"{warning}\n\n{rest}", approval) == f"{warning}\n\n{rest}"


def test_a_waiver_is_named_a_skip_closes_nothing_and_costs_change_nothing(standing):
    waiver = Waiver("really ran", "maintainer", "skip", "driver bug; fixes #1")
    skip = changed(standing, {"waivers": (waiver,)})
    text = offered_body(skip, labelled=True)
    assert closes(skip) == [] and "**Waived by maintainer:** 'really ran'" in text
    assert "Proved fix" not in text
    assert closes(changed(standing, {"waivers": (replace(waiver, command="accept"),)})) == ["#1"]

    later = replace(standing, runs=999, runner_seconds=1e4, run_ids={})
    assert offered_body(later, labelled=True) == offered_body(standing, labelled=True)
    long = {"summary": "word " * 9000, "waivers": (replace(waiver, command="accept"),)}
    wordy = offered_body(changed(standing, long), labelled=True)
    assert len(wordy) <= MOST_CHARACTERS and wordy.startswith("Fixes #1\n") and "Waived" in wordy
