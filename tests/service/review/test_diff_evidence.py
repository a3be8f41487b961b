"""Whether a diff shows that a request was met."""

import pytest

from triage.service.review.diff_evidence import diff_shows, shown_by, still_shown


def diff(rows):
    old, new = (sum(row[0] == sign for row in rows.split("\n")) for sign in "-+")
    return f"diff --git a/x b/x\n--- a/x\n+++ b/x\n@@ -1,{old} +1,{new} @@\n{rows}\n"


@pytest.mark.parametrize(
    ("request_", "change", "shown"),
    [
        ("Please rename `old` to `saved`.", "-old = 1\n+saved = 1", True),
        ("Please rename `old` to `saved`.", "-old = 1\n+saved = old", False),
        ("Could you use `mock.patch` here?", "+with mock.patch('a'):", True),
        ("Use `mock.patch`", "+x = 1  # as mock.patch would", False),
        ("Use `mock.patch`, and say why", "+with mock.patch('a'):", False),
        ("Drop `sleep(1)`", "-sleep(1)", True),
        ("Make it cleaner", "-a\n+b", False),
    ],
)
def test_a_diff_shows_only_what_it_can(request_, change, shown):
    assert diff_shows(request_, diff(change), diff(change)) is shown


def test_a_request_stays_addressed_while_its_change_remains():
    shown = shown_by(diff("+a\n+b"), diff("+a\n+c"))
    assert still_shown(shown, diff("+c\n+d"))
    assert not still_shown(shown, diff("+a")) and not still_shown(shown, diff("+b\n+c"))
