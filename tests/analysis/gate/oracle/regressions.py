"""Small projects that a commit breaks, and the check's answer to a patch for them."""

import textwrap
from dataclasses import replace

from tests.analysis.gate.gates import cause_of, change_of
from triage.analysis.gate.oracle.check import holds_on_other_inputs

# Without pytest, a run costs a third as much.
TEST = """\
import unittest

from lib import *


class T(unittest.TestCase):
    def test_it(self):
{}


if __name__ == "__main__":
    unittest.main()
"""


class Regression:
    """`good` is lib.py. The first (old, new) edit breaks the test, and the rest are later."""

    def __init__(self, project, case_for, good, test, *edits, files=None):
        body = textwrap.indent(textwrap.dedent(test).strip(), " " * 8)
        parent = project.commit({"lib.py": good, "test_it.py": TEST.format(body), **(files or {})})
        commits = [_commit(project, *_in_file(edit)) for edit in edits]
        self.case = case_for("test_it.py::T::test_it", framework="unittest")
        self.cause = cause_of(self.case, "regression", good=parent if edits else None)
        if edits:
            self.cause = replace(self.cause, culprit=replace(self.cause.culprit, commit=commits[0]))

    def change(self, *edits):
        """A patch with which the test passes."""
        change = change_of(self.case, *map(_in_file, edits))
        assert self.case.observe("patched", change.applied(self.case.plain)).verdicts == ("passed",)
        return change

    def answer(self, *edits):
        (check,) = holds_on_other_inputs(self.change(*edits), self.cause)
        return check.passed, check.detail


def _commit(project, path, old, new):
    return project.commit(edits=[(path, old, new)]) if old else project.commit({path: new})


def _in_file(edit):
    return edit if len(edit) == 3 else ("lib.py", *edit)
