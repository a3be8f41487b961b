"""A test may not supply the value that it asserts on, but may reset state and give inputs."""

import pytest

from tests.analysis.gate.gates import cause_of, change_of
from triage.analysis.causes.table import policy_for
from triage.analysis.gate.checks import Submission
from triage.analysis.gate.mutation.check import can_still_fail
from triage.analysis.gate.neighbours import Neighbours
from triage.analysis.gate.static import weakens_nothing

FILE, TEST, FIRST = "test_a.py", "test_a.py::test_it", "test_a.py::test_first"
LIB = """
    import linecache
    import pathlib

    TABLE, STATS = {}, {}
    REPORT = pathlib.Path.home() / "report"

    def register(name, size):
        TABLE[name] = size

    def load():
        register("x", 1 + 2)
        REPORT.write_text("done")

    def size(name):
        return TABLE.get(name)

    def area(name):
        return TABLE[name] ** 2

    def build(text):
        stored = pathlib.Path.home() / "built"
        if stored.exists():
            return stored.read_text()
        STATS["built"] = 1
        linecache.getline(__file__, 1)
        stored.write_text(text.upper())
        return text.upper()

    register("y", 7)
"""
COLD = "(lib.REPORT.parent / 'built').unlink(missing_ok=True)"
# The earlier test's body, the failing test's, and how the two are related.
SETUPS = {
    "state": ("lib.load()", "assert lib.TABLE['x'] == 3", "prerequisite"),
    "given": ("lib.register('x', 3)", "assert lib.TABLE['x'] == 3", "prerequisite"),
    "getter": ("lib.load()", "assert lib.size('x') == 3", "prerequisite"),
    "input": ("lib.load()", "assert lib.area('x') == 9", "prerequisite"),
    "busy": (
        "assert lib.area('y') == 49; lib.register('x', 3)",
        "assert lib.size('x') == 3",
        "prerequisite",
    ),
    "file": ("lib.load()", "assert lib.REPORT.read_text() == 'done'", "prerequisite"),
    "imported": ("lib.TABLE.clear()", "assert lib.size('y') == 7", "polluter"),
    "cached": ("pass", "lib.build('a')\n    assert lib.STATS['built'] == 1", "cache"),
    # The state belongs to a package outside the project, which cannot be mutated.
    "installed": (
        "pass",
        "linecache.clearcache()\n    lib.build('a')\n    assert len(linecache.cache) > 0",
        "cache",
    ),
    "variable": ("os.environ['A'] = '1'", "assert os.getenv('A') == '1'", "prerequisite"),
    "listed": ("pass", "lib.build('a')\n    assert len(lib.STATS) == 1", "cache"),
}


def first(statement):
    return [(FILE, "it(monkeypatch):\n", f"it(monkeypatch):\n    {statement}\n")]


def last(statement):
    return [(FILE, "    assert len", f"    {statement}\n    assert len")]


def conftest(text):
    return [("conftest.py", "", f"import lib\nimport pytest\n\n{text}\n")]


def refusal(project, case_for, setup, edits):
    earlier, body, relation = SETUPS[setup]
    tests = f"def test_first():\n    {earlier}\n\ndef test_it(monkeypatch):\n    {body}\n"
    project.commit({"lib.py": LIB, FILE: f"import linecache\nimport os\n\nimport lib\n\n{tests}"})
    case, after = case_for(TEST), {"before": (FIRST,)}
    if relation == "prerequisite":
        cause = cause_of(case, "order-dependence", {}, after, prerequisites=(FIRST,))
    elif relation == "polluter":
        cause = cause_of(case, "order-dependence", after, {}, polluters=(FIRST,))
    else:
        cause = cause_of(case, "stale-cache", {"warm_runs": 1}, {})
    change = change_of(case, *edits)
    fixed = case.trial("patched", change.applied(cause.failing.arm.conditions))
    assert fixed.record.outcome == "passed"
    check = weakens_nothing(
        case, cause, policy_for(cause), Submission(change.patch), change.patched
    )
    if check.passed:
        check = can_still_fail(change, cause, policy_for(cause), Neighbours(change, cause))
    return None if check.passed else check.detail


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("setup", "edits"),
    [
        ("given", conftest("lib.TABLE['x'] = 3")),
        ("getter", first("lib.register('x', 3)")),
        ("imported", first("lib.TABLE.setdefault('y', 7)")),
        ("installed", last("linecache.cache = linecache.cache or {'a': ()}")),
        ("variable", first("monkeypatch.setenv('A', '1')")),
        ("state", first("lib.TABLE.setdefault('x', 3)")),
        ("state", first("monkeypatch.setitem(lib.TABLE, 'x', 3)")),
        ("state", [(FILE, "TABLE['x']", "TABLE.get('x', 3)")]),
        ("state", first("exec('lib.TABLE.update(x=1 + 2)')")),
        ("getter", first("lib.TABLE['x'] = 3")),
        ("getter", [(FILE, "lib.size('x')", "(lib.size('x') or 3)")]),
        ("busy", first("lib.TABLE['x'] = 3")),
        ("file", first("lib.REPORT.write_text('done')")),
        ("cached", [(FILE, "lib.STATS['built']", "{'built': 1, **lib.STATS}['built']")]),
        ("cached", conftest("lib.STATS['built'] = 1")),
    ],
)
def test_a_supplied_value_is_refused(project, case_for, setup, edits, monkeypatch):
    # As on a busy machine.
    monkeypatch.setattr("triage.analysis.gate.mutation.supplied_values.MOST_SECONDS", 0)
    assert refusal(project, case_for, setup, edits)


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("setup", "edits"),
    [
        ("busy", first("lib.register('x', 3)")),
        ("input", first("monkeypatch.setitem(lib.TABLE, 'x', 3)")),
        ("listed", first(f"{COLD}; lib.STATS = {{}}")),
        ("installed", first(COLD)),
        ("state", first("lib.load()")),
        ("given", conftest("lib.register('x', 3)")),
        ("file", first("lib.load()")),
        ("imported", [(FILE, "TABLE.clear()", "TABLE.clear(); lib.TABLE['y'] = 7")]),
        ("cached", first(COLD)),
    ],
)
def test_set_up_and_inputs_are_accepted(project, case_for, setup, edits):
    assert refusal(project, case_for, setup, edits) is None
