"""Put edits of a small project through the gate, with a cause made of real runs."""

import textwrap
from dataclasses import replace

from triage.analysis.causes.judgement import judge
from triage.analysis.diagnosis.cause import Cause, Culprit
from triage.analysis.gate.applied_patch import AppliedPatch
from triage.analysis.gate.checks import Submission
from triage.analysis.jobs.arms import Arm


def change_of(case, *edits):
    """Each edit is (path, old, new); an empty `old` writes the whole file."""
    texts = {}
    for path, old, new in edits:
        text = texts.get(path, case.main.read(path))
        assert not old or text.count(old) == 1, f"{path} holds {old!r} {text.count(old)} times"
        texts[path] = text.replace(old, new) if old else textwrap.dedent(new).lstrip("\n")
    patched = case.scratch.with_files(case.main, texts)
    return AppliedPatch(case, case.scratch.diff(case.main, patched), patched)


def cause_of(case, kind, failing=None, control=None, runs=1, vary=("seed",), good=None, **more):
    """`failing` and `control` alter the plain conditions; `good` is the last good commit."""
    (bad,) = case.compare(Arm("as set up", replace(case.plain, **failing or {}), runs, vary))
    assert bad.failed
    if control is not None:
        (more["control"],) = case.compare(Arm("as a control", replace(case.plain, **control)))
        assert more["control"].passed
    if good:
        files = case.scratch.changed_files(case.scratch.at(good), case.main)
        more["culprit"] = Culprit(case.plain.commit, good, "Break it", tuple(files))
    return Cause(kind, bad, **more)


def judged(case, failure, *edits, thorough=True):
    return judge(case, failure, Submission(change_of(case, *edits).patch), thorough=thorough)


def by_name(judgement):
    return {check.name: check for check in judgement.checks}
