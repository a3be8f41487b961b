"""Bisection of a failure whose cause is known, which starts where its tests came."""

import pytest

from triage.analysis.jobs.arms import Arm
from triage.analysis.jobs.experiments import Bisect

TARGET = "import lib\n\ndef test_target():\n    assert lib.size == 64\n"
POLLUTER = "import lib\n\ndef test_small():\n    lib.size = 32\n"


def pad(project, commits):
    for _ in range(commits):
        project.commit({"README.md": f"{project.head}\n"})


def bisected(case_for):
    case = case_for("test_b.py::test_target", before=("test_a.py::test_small",))
    result = case.run(Bisect(Arm("after the polluter", case.plain), oldest_first=True))
    return result, len(case.job_client.trials)


def test_a_failure_as_old_as_its_test_takes_one_further_run(project, case_for):
    project.commit({"lib.py": "size = 64\n", "test_a.py": POLLUTER, "test_b.py": "import lib\n"})
    project.commit({"test_b.py": TARGET})
    added = project.head
    pad(project, 12)

    result, runs = bisected(case_for)

    assert (result.gap, result.oldest, runs) == ("never-differed", added, 2)


def test_the_commit_that_added_the_polluter_takes_two(project, case_for):
    project.commit({"lib.py": "size = 64\n", "test_b.py": TARGET})
    pad(project, 5)
    project.commit({"test_a.py": POLLUTER})
    added = project.head
    pad(project, 12)

    result, runs = bisected(case_for)

    assert (result.commit, runs) == (added, 3)


@pytest.mark.thorough
@pytest.mark.parametrize("at_first", ["size = 64\n", "import a_lost_dependency\n"])
def test_a_later_commit_that_broke_it_is_still_found(project, case_for, at_first):
    harmless = POLLUTER.replace("32", "64")
    project.commit({"lib.py": at_first, "test_a.py": harmless, "test_b.py": TARGET})
    project.commit({"lib.py": "size = 64  # in pixels\n"})
    pad(project, 4)
    project.commit({"test_a.py": POLLUTER})
    culprit = project.head
    pad(project, 4)

    assert bisected(case_for)[0].commit == culprit
