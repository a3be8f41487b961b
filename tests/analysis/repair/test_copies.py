"""A polluter gets a copy of the data that it changes."""

import pytest

from tests.repairs import function
from tests.written_patches import patched
from triage.analysis.diagnosis.findings import Leak
from triage.analysis.repair import copies
from triage.analysis.repair.polluted_pair import Pair

FILE = "test_cart.py"
TOP = 'import copy\n\nORDER = {"lines": []}\n\n'


@pytest.mark.parametrize(
    ("kind", "path", "body", "expected"),
    [
        ("entry", "ORDER", "assert ship(ORDER)", "assert ship(ORDER.copy())"),
        ("list", "ORDER['lines']", "ship(to=ORDER)", "ship(to=copy.deepcopy(ORDER))"),
        (
            *("entry", "ORDER", 'ORDER["id"] = 1\nship(ORDER)'),
            'order = ORDER.copy()\norder["id"] = 1\nship(order)',
        ),
        ("parameter", "row", "row.pop()", "row = copy.deepcopy(row)\nrow.pop()"),
        ("entry", "ORDER", "assert ship() == ORDER", None),
    ],
)
def test_the_data_is_copied_where_the_polluter_takes_it(tmp_path, kind, path, body, expected):
    leak = Leak("", "", kind, "test_cart", path, FILE)
    pair = Pair(f"{FILE}::test_b", f"{FILE}::test_a", (leak,))
    found = patched(tmp_path, {FILE: TOP + function("test_a", body, "row")}, copies.changes(pair))
    assert found == ([{FILE: TOP + function("test_a", expected, "row")}] if expected else [])
