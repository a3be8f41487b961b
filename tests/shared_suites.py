"""Many failing tests in one repository, so that their runs can share one preloaded process."""

from contextlib import contextmanager
from dataclasses import replace

from tests.job_clients import open_case
from tests.projects import Project
from triage.analysis.diagnosis.cause import Culprit
from triage.analysis.jobs.arms import Arm


class Suite:
    def __init__(self, case):
        self.case = case

    def failing(self, name):
        """The case for a test of the file, and its one failing run."""
        case = replace(self.case, plain=replace(self.case.plain, target=self.case.test + name))
        (tally,) = case.compare(Arm("alone", case.plain))
        assert tally.always_failed, tally
        return case, tally

    @property
    def last_commit(self):
        scratch, commit = self.case.scratch, self.case.plain.commit
        parent = scratch.source.resolve(f"{commit}^")
        files = scratch.changed_files(scratch.at(parent), scratch.at(commit))
        return Culprit(commit, parent, "Change the project", tuple(files))

    def patch(self, files):
        """The patched snapshot, and the patch."""
        scratch, main = self.case.scratch, self.case.main
        patched = scratch.with_files(main, files)
        return patched, scratch.diff(main, patched)

    def edited(self, old, new, file=None):
        file = file or self.case.test.partition("::")[0]
        text = self.case.main.read(file)
        assert text.count(old) == 1, old
        return self.patch({file: text.replace(old, new)})

    def passes_with(self, case, files):
        conditions = replace(case.plain, patches=(self.patch(files)[1],))
        return case.observe("patched", conditions).verdicts == ("passed",)

    def added_lines(self, files):
        lines = self.patch(files)[1].split("\n")
        return [line[1:].strip() for line in lines if line[:1] == "+" and line[:3] != "+++"]


@contextmanager
def open_suite(folder, file, *commits, **more):
    """Each commit is a dictionary of files."""
    project = Project(folder / "project")
    for files in commits:
        project.commit(files)
    with open_case(project, f"{file}::", folder / "home", **more) as case:
        yield Suite(case)
