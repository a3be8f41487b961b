"""Write a recipe's patches for a described failure, without running a test."""

import textwrap

from tests.projects import Project
from triage.analysis.repair.editing.draft import candidates


def patched(folder, files, writers):
    """The changed files of each patch that the writers make for a project with these files."""
    project = Project(folder)
    project.commit(files)
    return [candidate.files for candidate in candidates(project.snapshot(), writers)]


def edited(text, *edits):
    """The dedented text with each (old, new) pair replaced once."""
    text = textwrap.dedent(text).lstrip("\n")
    for old, new in edits:
        assert old in text, old
        text = text.replace(old, new, 1)
    return text
