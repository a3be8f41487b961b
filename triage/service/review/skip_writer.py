"""Write a conditional skip on one test, in its file's own idiom."""

import json
import textwrap

from triage.analysis.facts.results import Facts
from triage.analysis.repair.editing.draft import PatchDraft
from triage.analysis.repair.editing.function_roles import is_test_case
from triage.base.git import Snapshot
from triage.base.pytest_ids import NodeId
from triage.base.text import printable
from triage.ingest.source.candidate_files import candidate_files
from triage.ingest.source.definitions import definition_of
from triage.ingest.source.source_file import CannotEdit
from triage.service.review.skip_conditions import Clause, condition_of

_COMMENT_WIDTH = 68


def node_of(facts: Facts, main: Snapshot) -> str:
    """Return the test's node id. One that was never collected here is found in the source."""
    test = facts.request.test
    if facts.target and facts.target.plain.target:
        return facts.target.plain.target
    assert test is not None
    for file in candidate_files(main, test):
        for suite in (test.suite, None):
            node = "::".join(filter(None, (file, suite, test.name)))
            if definition_of(main, node):
                return node
    raise CannotEdit("the test's definition was not found")


def citation_of(facts: Facts) -> str:
    """Return the skip's reason text: the issue's URL, or else its number or title."""
    issue = facts.request.issue
    assert issue is not None
    return issue.url or (
        f"{issue.repository or ''}#{issue.number}" if issue.number else issue.title
    )


def _comment(facts: Facts, reason: str) -> list[str]:
    evidence = facts.request.evidence
    text = " ".join(printable(reason).split())[:400]
    lines = textwrap.wrap(text, _COMMENT_WIDTH, break_long_words=False, break_on_hyphens=False)
    if evidence.failure and evidence.url:
        lines.append("Fails in " + "".join(printable(evidence.url).split()))
    return [f"# {line}" for line in lines]


def skip_files(
    snapshot: Snapshot, node: str, facts: Facts, clauses: list[Clause], reason: str
) -> dict[str, str]:
    """Return the new text of the test's file. Raises CannotEdit."""
    draft, name = PatchDraft(snapshot), NodeId.parse(node).name
    edit, function = draft.test(node)
    for module in dict.fromkeys(clause.module for clause in clauses):
        if edit.name(module) != module:
            raise CannotEdit(f"its file imports {module} under another name")
    for submodule in filter(None, (clause.submodule for clause in clauses)):
        edit.load(submodule)
    unittest = is_test_case(edit.source, edit.source.class_of(function))
    why, comment = json.dumps(citation_of(facts)), _comment(facts, reason)
    if name == function.name:
        skip = edit.name("unittest", "skipIf") if unittest else edit.name("pytest", "mark.skipif")
        edit.insert_before(function, comment)
        why, indent = "reason=" * (not unittest) + why, edit.source.before(function)
        inner = indent + edit.source.step
        if len(inner + condition_of(clauses)) < edit.source.width:
            edit.decorate(function, f"{skip}({condition_of(clauses)}, {why})")
        else:
            # A clause to a line, as a formatter would break it.
            inner = edit.source.newline + inner
            condition = f"{inner}and ".join(clause.code for clause in clauses)
            end = f"{edit.source.newline}{indent})"
            edit.decorate(function, f"{skip}({inner}{condition},{inner}{why},{end}")
        return draft.files()
    # The function makes several tests, and a decorator would skip them all.
    if not unittest:
        edit.add_parameters(function, ["request"])
    own = "self._testMethodName" if unittest else "request.node.name"
    skip = "self.skipTest" if unittest else edit.name("pytest", "skip")
    tests = [f"{own} == {json.dumps(name)}", *(f"and {clause.code}" for clause in clauses)]
    lines = ["if (", *(f"\t{test}" for test in tests), "):", f"\t{skip}({why})"]
    edit.at_start(function, [*comment, *lines])
    return draft.files()
