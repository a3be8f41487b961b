"""Mutations and hooks keep a file valid and its lines in place; mutated values differ."""

import ast

import numpy as np
import pytest

from triage.analysis.gate.coverage import LineCoverage
from triage.analysis.gate.mutation.instrumentation import InstrumentedTest
from triage.analysis.gate.mutation.model import VALUE_MUTATIONS
from triage.analysis.gate.mutation.mutants import mutate, product_mutations
from workers.probe.values.mutations import kind_of, mutated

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
def test_every_mutation_changes_the_code_and_moves_no_line(project, save):
    source = save(PRODUCT)
    (project.path / "lib.py").write_bytes(source.encode())
    project.commit()
    lines = {"lib.py": frozenset(range(1, 15))}
    coverage = LineCoverage(lines, lines, returned={"lib.py": {14: "sequence"}})
    mutations = product_mutations(project.snapshot(), coverage, "grid")
    assert {"128", "2.0", "size > 0"} <= {mutation.old for mutation in mutations}
    assert "extra" in {mutation.way for mutation in mutations}
    for mutation in mutations:
        mutant = mutate(source, mutation)
        assert mutant.count("\n") == source.count("\n"), mutation
        assert ast.dump(ast.parse(mutant.encode())) != ast.dump(ast.parse(source.encode())), (
            mutation
        )


def test_what_is_asserted_on_is_hooked_and_inputs_are_not(project):
    project.commit({"test_a.py": TEST})
    test = InstrumentedTest.of(project.snapshot(), "test_a.py::test_grid")
    sites = test.asserted({"grid"}, ())
    assert {"grid()", "seen", "stats.last.name"} <= set(sites) and "make()" not in sites
    assert list(test.plain_assertions()) == [6]
    instrumented = test.instrumented(sites, [6])
    ast.parse(instrumented)
    assert instrumented.count("\n") == TEST.count("\n") and '    seen.append("é")\n' in instrumented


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
    for way in VALUE_MUTATIONS[kind_of(value)]:
        assert seen(mutated(value, way)) != original, way
    assert seen(value) == original
