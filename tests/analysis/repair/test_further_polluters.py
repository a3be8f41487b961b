"""A patch for one polluter is extended until the test passes after all of them."""

from dataclasses import replace

import pytest

from tests.repairs import aimed_at, pollution, shared_case
from triage.analysis.jobs.arms import Arm
from triage.analysis.repair import cleanups, further_polluters

FILES = {
    "shop.py": "RATE = 1\nOPEN = True\nSEEN = []\ndef visit():\n    SEEN.append(1)\n",
    "tests/test_a.py": "import shop\ndef test_rate():\n    shop.RATE = 2\n"
    "def test_visit():\n    shop.visit()\n",
    "tests/test_b.py": "import shop\ndef test_open():\n    shop.OPEN = False\n"
    "def test_return():\n    shop.visit()\n",
    "tests/test_c.py": "import shop\ndef test_defaults():\n    assert shop.RATE == 1\n"
    "    assert shop.OPEN\ndef test_unseen():\n    assert not shop.SEEN\n"
    "def test_once():\n    assert shop.RATE == 1\n    shop.visit()\n"
    "    assert len(shop.SEEN) == 1\n",
}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with shared_case(tmp_path_factory, FILES) as case:
        yield case


def first_patch(shop, test, *polluters):
    case = aimed_at(shop, f"tests/test_c.py::{test}")
    order = tuple(f"tests/{each}" for each in polluters)
    as_found = Arm("in CI's order", replace(case.plain, before=order))
    cause = replace(pollution(case, order[0]), as_found=as_found)
    return next(further_polluters.search(case, cause, [cleanups.recipe]))


@pytest.mark.thorough
def test_polluters_of_different_state_each_get_their_clean_up(shop):
    patch = first_patch(shop, "test_defaults", "test_a.py::test_rate", "test_b.py::test_open")
    assert 'monkeypatch.setattr(shop, "RATE", 2)' in patch.files["tests/test_a.py"]
    assert 'monkeypatch.setattr(shop, "OPEN", False)' in patch.files["tests/test_b.py"]
    assert patch.summary.endswith("the test also fails after `test_open`.")


@pytest.mark.thorough
def test_polluters_of_the_same_state_get_one_fixture(shop):
    patch = first_patch(shop, "test_unseen", "test_a.py::test_visit", "test_b.py::test_return")
    assert list(patch.files) == ["tests/conftest.py"]
    assert "(autouse=True)\ndef restore_seen(" in patch.files["tests/conftest.py"]


@pytest.mark.thorough
def test_a_test_that_also_fails_its_own_second_run_is_its_own_further_polluter(shop):
    patch = first_patch(shop, "test_once", "test_a.py::test_rate")
    assert "list(shop.SEEN)" in "".join(patch.files.values())
    assert patch.summary.endswith("the test also fails after its own first run.")
