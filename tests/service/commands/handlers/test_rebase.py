"""`/agent rebase`, through the real gate."""

import pytest

from tests.service.reviews import FILE


@pytest.mark.thorough
def test_a_rebase_merges_main_and_a_conflict_is_said_plainly(site, review):
    pull = site.in_review()
    first = pull.head_sha
    assert "Nothing to do" in review.submit("rebase")
    main = site.upstream.commit({"README.md": "Widgets.\n"})

    assert f"Rebased onto {main[:10]}, and it passed the gate again" in review.submit("rebase")
    assert pull.commits == [first, pull.head_sha] and pull.merge_base == main
    assert pull.files == [FILE] and f"Main is `{main[:10]}`" in pull.body

    head = pull.head_sha
    ours = [row[1:] for row in site.investigation().fix.patch.splitlines() if row.startswith("+ ")][
        -1
    ]
    rival = pull.snapshot().read(FILE).replace(ours, f"{ours}  # Theirs.")
    main = site.upstream.commit({FILE: rival})
    assert f"conflicts with main at `{main[:10]}` in `{FILE}`" in review.submit("rebase")
    assert pull.head_sha == head and "Proved fix" in pull.body
