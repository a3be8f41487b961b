"""`/agent accept`, with real runs."""

import pytest

from tests.service.reviews import SIZES


@pytest.mark.thorough
def test_accept_refreshes_a_whole_group_and_names_who_waived_what(site, review):
    site.upstream.commit(SIZES)
    site.upstream.commit({"sizes.py": "def block():\n    return 64\n"})
    for name in ("test_block", "test_pair"):
        site.ask(site.upstream.open_issue(f"DISABLED {name} (__main__.TestSizes)", ""))
    site.settle()
    (issue,) = site.fork.issues.values()
    assert "`/agent accept` if the new result is intended" in review.status(issue)

    answer = review.say(issue, "/agent accept: smaller blocks are meant")

    assert "Accepted the new behaviour" in answer, answer
    (pull,) = site.fork.pulls
    source = pull.snapshot().read("test/test_sizes.py")
    assert "sizes.block(), 64)" in source and "2 * sizes.block(), 128)" in source
    assert "**Waived by maintainer:** 'weakens nothing', with" in pull.body
    assert pull.body.count("WAIVED") == 1 and issue.state == "closed"
    assert site.investigation().fix.shared_with == (2,)
