from tests.analysis.gate.gates import cause_of
from triage.analysis.repair.candidate import Candidate
from triage.analysis.repair.search import offered

SOURCE = "def test_a():\n    assert 0\n"


def test_a_recipe_that_crashes_is_logged_and_the_others_still_count(project, case_for, caplog):
    project.commit({"test_a.py": SOURCE})
    case = case_for("test_a.py::test_a")
    patch = Candidate("Mend it", "", {"test_a.py": SOURCE.replace("0", "1")})

    def crashing(case, cause):
        raise IndexError("no statement there")

    recipes = (crashing, lambda case, cause: [patch])
    assert list(offered(case, cause_of(case, "unknown"), recipes)) == [patch]
    assert "no statement there" in caplog.text
