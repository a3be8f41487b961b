"""The short form of benchmarks/deliveries.py."""

from benchmarks.deliveries import Storm


def test_no_command_is_lost_and_nothing_is_made_twice(site, tmp_path):
    storm = Storm(site, tmp_path, seed=1)
    assert storm.run(deliveries=30, kills=2, fixes=0) == []
    assert storm.figures["kills"] == 2
    assert storm.figures["comments made"] > storm.figures["commands"] > 2
    assert storm.github.faults.injected
