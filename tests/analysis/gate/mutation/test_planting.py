"""Faults and hooks keep a file valid and its lines in place; spoiled values differ."""

import ast

import numpy as np
import pytest

from triage.analysis.gate.coverage import Coverage
from triage.analysis.gate.mutation.instrumentation import WiredTest
from triage.analysis.gate.mutation.model import WAYS
from triage.analysis.gate.mutation.mutants import planted_in, product_faults
from workers.probe.faults.values import kind_of, spoiled

PRODUCT = '''\
import math
LIMITS = {
    "größe": 128,
}
def grid(sizes, *rest, scale=2.0):
    """Blocks for each size."""
    blocks = [math.ceil(size / LIMITS["größe"]) for size in sizes if size > 0]
    total = 0; total += sum(x for x in blocks)
    if not blocks or rest[1:]: raise ValueError(f"no {sizes!r}")
    print(
        "a"
        "b", *rest
    )
    return blocks, -total * scale
'''
TEST = """\
def test_grid(self):
    sizes = make(3)
    blocks, total = grid(sizes)
    seen = []
    seen.append("é")
    assert sum(n for n in blocks) == total, f"{blocks}"
    with self.assertRaises(AssertionError):
        self.assertEqual(
            seen, stats.last.name)
"""


@pytest.mark.parametrize("save", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_every_fault_changes_the_code_and_moves_no_line(project, save):
    source = save(PRODUCT)
    (project.path / "lib.py").write_bytes(source.encode())
    project.commit()
    lines = {"lib.py": frozenset(range(1, 15))}
    coverage = Coverage(lines, lines, returned={"lib.py": {14: "sequence"}})
    faults = product_faults(project.snapshot(), coverage, "grid")
    assert {"128", "2.0", "size > 0"} <= {fault.old for fault in faults}
    assert "extra" in {fault.way for fault in faults}
    for fault in faults:
        planted = planted_in(source, fault)
        assert planted.count("\n") == source.count("\n"), fault
        assert ast.dump(ast.parse(planted.encode())) != ast.dump(ast.parse(source.encode())), fault


def test_what_is_asserted_on_is_hooked_and_inputs_are_not(project):
    project.commit({"test_a.py": TEST})
    test = WiredTest.of(project.snapshot(), "test_a.py::test_grid")
    sites = test.asserted({"grid"}, ())
    assert {"grid()", "seen", "stats.last.name"} <= set(sites) and "make()" not in sites
    assert list(test.plain_assertions()) == [6]
    wired = test.wired(sites, [6])
    ast.parse(wired)
    assert wired.count("\n") == TEST.count("\n") and '    seen.append("é")\n' in wired


@pytest.mark.parametrize(
    "value",
    [True, 0, 2.5, "ab", b"ab", [1, 2], ("a", "b"), {1, 2}, {"a": 1, "b": 2}, None, object(),
     np.float32(2), np.arange(4.0).reshape(2, 2), np.array([True, False])],
    ids=kind_of,
)  # fmt: skip
def test_each_way_gives_another_value_and_leaves_the_original(value):
    def seen(thing):
        return repr(thing), getattr(thing, "dtype", None)

    original = seen(value)
    for way in WAYS[kind_of(value)]:
        assert seen(spoiled(value, way)) != original, way
    assert seen(value) == original
