"""The first run's last step: `publish = true`, and a restart."""

from tests.services import until


def test_a_patch_that_was_proved_before_gets_its_draft(site):
    site.configure(publish=False)
    site.proved()
    site.settle()
    assert not site.github.writes
    site.configure(publish=True)
    with site.running():
        (pull,) = until(lambda: site.fork.pulls)
    assert "Proved fix" in pull.body
