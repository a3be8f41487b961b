"""A patch that fixes no issue."""

import pytest

from tests.analysis.gate.gates import by_name, change_of, judged
from triage.analysis.gate.remarks import benchmark, difference
from triage.base.settings import Configuration

FILES = {
    "costs.py": "def cost(size):\n    return sum(2 for _ in range(size))\n",
    "baseline.txt": "200\n",
    "test_costs.py": """
        from pathlib import Path

        from costs import cost

        def test_cost():
            assert cost(100) == int(Path("baseline.txt").read_text())
    """,
}


@pytest.mark.thorough
def test_a_speed_up_is_accepted_and_a_gutted_test_is_not(project, case_for):
    project.commit(FILES)
    case = case_for("")
    faster = judged(case, None, ("costs.py", "sum(2 for _ in range(size))", "2 * size"))
    assert faster.accepted, faster.checks
    assert "failed before" not in by_name(faster)
    gutted = judged(case, None, ("test_costs.py", "== int", ">= int"))
    assert by_name(gutted)["can still fail"].passed is False


@pytest.mark.thorough
def test_a_refreshed_baseline_is_set_against_the_last_good_commit(project, case_for):
    good = project.commit(FILES)
    project.commit(edits=[("costs.py", "sum(2", "sum(3")])
    judgement = judged(case_for(""), None, ("baseline.txt", "200", "300"))
    assert judgement.accepted, judgement.checks
    assert good[:10] in by_name(judgement)["can still fail"].detail


@pytest.mark.thorough
def test_the_benchmark_is_measured_before_and_after(project, case_for):
    project.commit(FILES)
    settings = Configuration.model_validate({"repositories": {"*": {"benchmark": "cat base*"}}})
    case = case_for("", configuration=settings)
    _, figure = benchmark(change_of(case, ("baseline.txt", "200", "150")))
    assert "200 without the patch and 150 with it: -50 (95% interval -50 to -50" in figure
    (failure,) = benchmark(change_of(case, ("base.d/file", "", "x")))
    assert failure.startswith("The benchmark failed with the patch")


@pytest.mark.parametrize(
    ("after", "words"),
    [
        ([1.1, 1.9, 3.1, 3.9], "no measurable difference (95% interval -0.184 to +0.184 s"),
        ([2.1, 2.9, 4.1, 4.9], "+1 s (95% interval +0.816 to +1.18 s"),
    ],
)
def test_a_difference_is_claimed_only_outside_its_interval(after, words):
    assert words in difference([1, 2, 3, 4], after, " s")
