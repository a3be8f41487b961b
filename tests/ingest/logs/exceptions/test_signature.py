"""Which failures count as the same."""

from dataclasses import replace

import pytest

from triage.ingest.logs.exceptions.signature import message_shape, signature_of
from triage.ingest.logs.model import Failure

HINT = "\n\nTo execute this test, run the following from the base repo dir:\n    python a.py T.t"


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("3 != 4", "-0.5 != 1e-07"),
        ("nan not less than 2", "7 not less than 2" + HINT),
        ("<Pool at 0x7f00aa> is not None", "<Pool at 0x55e1> is not None"),
        ("cannot open /tmp/tmpab_1cd2e/x.so", "cannot open C:\\Temp\\q\\y.so"),
        ("Lists differ: ['a', 'b'] != ['b']\n- a", "Lists differ: ['c'] != []"),
        ("assert [1, 2] == [1]\n  Use -v to get more diff", "assert [3] == [1, 5]\n  Full diff:"),
        ("buf3 has shape (2, 3)", "buf12 has shape (8,)"),
        ("no kernel 3fa9c01d", "no kernel 77be0a1234567"),
    ],
)
def test_one_fault(one, other):
    assert message_shape(one) == message_shape(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("3 != 4", "3 not less than 4"),
        ("'dim'", "'size'"),
        ("expected torch.float32", "expected torch.float64"),
        ("backend='inductor' raised:\nKeyError: 1", "backend='inductor' raised:\nTypeError: 1"),
    ],
)
def test_different_faults(one, other):
    assert message_shape(one) != message_shape(other)


def test_a_signature_follows_the_statement_and_not_its_place():
    failure = Failure("a.py::t", "assertion", "AssertionError", "1 != 2", "a.py", 5, "check(a)")
    moved = replace(failure, file="b/a.py", line=90, message="7 != 2")

    assert signature_of(moved) == signature_of(failure)
    assert signature_of(replace(failure, statement="check(b)")) != signature_of(failure)
