"""Whoever opens an issue can name a pull request's commit as CI's."""

import pytest

from tests.commands import script_log

TEST = """
    import pathlib, unittest

    class TestIt(unittest.TestCase):
        def test_it(self):
            pass

    if __name__ == "__main__":
        unittest.main()
"""


@pytest.mark.thorough
def test_a_commit_that_is_not_on_main_runs_only_in_a_sandbox(
    project, maintainer, tmp_path, short_searches
):
    project.commit({"test_a.py": TEST})
    project.repository.git("switch", "-qc", "pull")
    mark = tmp_path / "ran"
    project.commit(edits=[("test_a.py", "pass", f"pathlib.Path('{mark}').touch(); self.fail()")])
    log = script_log(project, "test_a.py")
    mark.unlink()
    project.repository.git("switch", "-q", "main")

    maintainer.configure("sandbox.enabled = false")
    result = maintainer.investigate("TestIt.test_it", log)
    assert (result["outcome"], mark.exists()) == ("not-reproduced", False)
    assert "Nothing was run at CI's own commit" in result["report"]
