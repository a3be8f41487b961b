from triage.analysis.jobs.arms import Arm, Run, Tally
from triage.analysis.jobs.trials import Conditions
from triage.reports.tables import result_grid, run_numbers


def tally(label, failed, passed):
    verdicts = ["failed"] * failed + ["passed"] * passed
    runs = tuple(Run(f"{label}{index}", verdict) for index, verdict in enumerate(verdicts))
    return Tally(Arm(label, Conditions("main", "python", "t.py::t")), runs)


def test_only_an_intermittent_failure_gets_a_rate():
    tallies = [tally("always", 4, 0), tally("sometimes", 3, 17), tally("never", 0, 4)]
    assert result_grid(tallies, "main").rows == (
        ("main", "always", "4 of 4"),
        ("main", "sometimes", "3 of 20, a rate of 15% (3.2% to 38%) at 95% confidence"),
        ("main", "never", "0 of 4"),
    )


def test_run_numbers_are_joined_into_a_few_ranges():
    ids = {str(number): number for number in (1, 2, 3, 5, 7, 8, 10, 12)}
    assert run_numbers("1235", ids) == "1-3, 5"
    assert run_numbers(ids, ids) == "1-3, 5, 7-8, 10 and more"
