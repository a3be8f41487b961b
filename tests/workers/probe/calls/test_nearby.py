"""Nearby arguments keep what a function may rely on."""

from dataclasses import dataclass

import pytest

from tests.real_parts import require_module
from workers.probe.calls.nearby import Hints, nearby_calls


def varied(defaults=None, moduli=(), words=(), sorts=False, **given):
    hints = Hints([], list(moduli), list(words), sorts)
    found = [arguments for _, arguments in nearby_calls(given, defaults or {}, hints)]
    assert found
    return found


def test_numbers_keep_their_sign_and_range():
    assert all(each["n"] < 0 for each in varied(n=-3))
    assert all(0 < each["share"] < 1 for each in varied(share=0.9))
    assert max(each["month"] for each in varied(month=11, moduli=[12])) == 12
    assert all(each["start"] <= each["stop"] for each in varied(start=7, stop=8))
    assert {each.get("align") for each in varied({"align": 16}, n=9)} == {None, 4, 8, 32, 64}


def test_sequences_stay_sorted_distinct_and_of_equal_length():
    found = varied(keys=[3, 4, 8], weights=[2.5, 0.5, 1.5])
    assert all(each["keys"] == sorted(set(each["keys"])) for each in found)
    assert all(len(each["keys"]) == len(each["weights"]) for each in found)
    assert {1, 2, 3, 4} <= {len(each["keys"]) for each in found}


def test_code_that_sorts_gets_unsorted_input():
    assert {"values": [8, 4, 3]} in varied(values=[3, 4, 8], sorts=True)


def test_keys_are_renamed_in_all_arguments_and_fields_are_kept():
    found = varied(graph={"a": ["b"], "b": []}, root="b", row={"id": 7}, words=["id"])
    assert {"graph": {"a": ["c"], "c": []}, "root": "c", "row": {"id": 7}} in found
    assert {len(each["graph"]) for each in found} == {1, 2, 3}
    assert all(list(each["row"]) == ["id"] for each in found)


def test_a_mode_that_the_source_names_is_left_alone():
    found = varied(text="v2 beta", mode="sum", words=["sum"])
    assert {each["mode"] for each in found} == {"sum"}
    assert {"v3 beta", "v2  beta", "v2 Beta"} <= {each["text"] for each in found}


@dataclass(frozen=True)
class Window:
    low: int
    high: int


def test_an_object_is_varied_in_copies():
    window = Window(5, 6)
    found = [each["window"] for each in varied(window=window)]
    assert Window(4, 6) in found and Window(7, 6) not in found and window == Window(5, 6)


@pytest.mark.thorough
def test_tensors_keep_their_dtype_and_change_along_each_axis():
    require_module("torch")
    import torch

    found = [each["x"] for each in varied(x=torch.ones(3, 5, dtype=torch.bfloat16))]
    assert {each.dtype for each in found} == {torch.bfloat16}
    assert {(2, 5), (4, 5), (3, 4), (3, 6)} <= {tuple(each.shape) for each in found}
