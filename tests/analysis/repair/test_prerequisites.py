"""Tests that rely on earlier ones get their own set-up, found by really running them."""

from dataclasses import replace

import pytest

from tests.repairs import aimed_at, changed_lines, pollution, shared_case
from triage.analysis.causes.table import candidates
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.diagnosis.findings import Leak, Leaks
from triage.analysis.jobs.arms import Arm
from triage.analysis.repair import prerequisites
from triage.ingest.logs.model import Frame

FILES = {
    "post/__init__.py": """
        ROUTES = {}
        FORMATS = {}


        def route(name, days=1):
            print("routing", name)
            ROUTES[name] = days


        def open_route(name):
            if name in ROUTES:
                raise ValueError(name)
            ROUTES[name] = 1
            return name


        def code_of(town):
            if town.islower():
                ROUTES[town.upper()] = len(town)
            return ROUTES[town.upper()]


        def sack_for(town):
            ROUTES[town] = 1
            return Sack()


        def days_to(town):
            return ROUTES[town]


        class Sack(list):
            def put(self, letter):
                self.append(letter)
    """,
    "post/airmail.py": "import post\n\npost.FORMATS['air'] = 2\n",
    "test_air.py": "import post.airmail\n",
    "test_plain.py": """
        import post


        def test_routes():
            assert not post.FORMATS.get("sea")
            post.route("north")
            post.route("south", 3)
            assert post.ROUTES


        def test_south():
            assert post.ROUTES["south"] == 3


        def test_prints(capsys):
            print(post.ROUTES["north"])
            assert capsys.readouterr().out == "1\\n"


        def test_by_air():
            assert post.FORMATS["air"] == 2
    """,
    "test_skipping.py": """
        import pytest

        import post


        def test_routes():
            post.route("hill", 2)


        def test_delays():
            if post.ROUTES:
                post.route("hill", 9)


        def test_hill():
            if not post.ROUTES:
                pytest.skip()
            assert post.ROUTES["hill"] == 2
    """,
    "test_once.py": """
        import post


        def test_opening():
            post.open_route("east")
            assert "east" in post.ROUTES


        def test_east():
            assert post.ROUTES["east"] == 1
    """,
    "test_checked.py": """
        import post


        def test_opening():
            assert post.open_route("west") == "west"


        def test_west():
            assert post.ROUTES["west"] == 1
    """,
    "test_codes.py": """
        import post


        def test_lower_case():
            assert post.code_of("ely") == 3


        def test_upper_case():
            assert post.code_of("ELY") == 3
    """,
    "test_port.py": """
        import post


        def test_posting():
            sack = post.sack_for("port")
            sack.put("port")


        def test_port():
            assert post.ROUTES["port"] == 1
    """,
    "test_days.py": """
        import post


        def test_days():
            assert post.days_to("ELY") == 3
    """,
    "test_sacks.py": """
        import post


        class TestSack:
            @classmethod
            def setup_class(cls):
                cls.sack = post.Sack()

            def test_putting(self):
                self.sack.put("bill")
                self.sack.put("card")
                assert self.sack.count("bill") == 1

            def test_size(self):
                assert len(self.sack) == 2
    """,
    "test_several.py": """
        import unittest

        import post


        class Routes(unittest.TestCase):
            def test_01(self):
                post.route("coast", 4)
                self.assertIn("coast", post.ROUTES)

            def test_02(self):
                self.assertEqual(post.ROUTES["coast"], 4)

            def test_03(self):
                self.assertGreater(post.ROUTES["coast"], 0)
    """,
}
WEST = Leak(
    "test_checked.py::test_opening",
    "the dictionary post.ROUTES",
    "mapping",
    "post",
    "ROUTES",
    "post/__init__.py",
    stack=(Frame("test_checked.py", 5, "test_opening"),),
    keys=("'west'",),
)


@pytest.fixture(scope="module")
def post(tmp_path_factory):
    with shared_case(tmp_path_factory, FILES) as case:
        yield case


def patches(case, test, earlier, needed=()):
    case = aimed_at(case, test)
    (failing,) = case.compare(Arm("alone", case.plain))
    assert failing.always_failed
    leaks = Leaks(needed, confirmed=True)
    cause = Cause("order-dependence", failing, prerequisites=(earlier,), leaks=leaks)
    return prerequisites.recipe(case, cause)


def repairs(case, *arguments):
    return (changed_lines(case, candidate) for candidate in patches(case, *arguments))


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("file", "test", "earlier", "lines"),
    [
        ("test_plain.py", "test_south", "test_routes", ['+post.route("south", 3)']),
        (
            "test_plain.py",
            "test_prints",
            "test_routes",
            ['+post.route("north")', "+capsys.readouterr()"],
        ),
        (
            "test_several.py",
            "Routes::test_02",
            "Routes::test_01",
            ["+def setUp(self):", '+post.route("coast", 4)'],
        ),
    ],
)
def test_only_the_needed_steps_are_repeated(post, file, test, earlier, lines):
    assert next(repairs(post, f"{file}::{test}", f"{file}::{earlier}")) == lines


@pytest.mark.thorough
def test_a_module_that_another_file_loads_is_imported(post):
    assert next(repairs(post, "test_plain.py::test_by_air", "test_air.py")) == [
        "+import post.airmail"
    ]


@pytest.mark.thorough
def test_a_step_that_cannot_be_repeated_moves_to_a_fixture(post):
    lines = next(repairs(post, "test_once.py::test_east", "test_once.py::test_opening"))
    assert {'+@pytest.fixture(scope="session")', "+def test_east(opened_route):"} <= set(lines)


@pytest.mark.thorough
def test_a_checked_step_that_cannot_be_repeated_gets_a_container_of_its_own(post):
    lines = next(repairs(post, "test_checked.py::test_west", WEST.polluter, (WEST,)))
    assert lines[-2:] == ['+monkeypatch.setattr(post, "ROUTES", {})', '+post.open_route("west")']


@pytest.mark.thorough
def test_steps_that_would_add_up_get_a_new_object_for_each_test(post):
    suite = "test_sacks.py::TestSack"
    lines = next(repairs(post, f"{suite}::test_size", f"{suite}::test_putting"))
    assert "+def setup_method(self):" in lines
    assert lines[-2:] == ['+self.sack.put("bill")', '+self.sack.put("card")']


@pytest.mark.thorough
def test_known_state_does_not_keep_a_step_that_only_brought_the_needed_one(post):
    needed = (replace(WEST, stack=(), keys=("'port'",)),)
    lines = next(repairs(post, "test_port.py::test_port", "test_port.py::test_posting", needed))
    assert lines == ['+post.sack_for("port")']


@pytest.mark.thorough
def test_state_that_the_product_fills_in_passing_is_not_taken_for_set_up(post):
    earlier = "test_codes.py::test_lower_case"
    needed = (replace(WEST, polluter=earlier, stack=(), keys=("'ELY'",)),)
    assert list(patches(post, "test_codes.py::test_upper_case", earlier, needed)) == []
    doubtful = next(patches(post, "test_days.py::test_days", earlier, needed))
    assert "may hide a bug in the product" in doubtful.summary


def test_nothing_is_offered_where_no_step_helps(post):
    assert list(repairs(post, "test_plain.py::test_by_air", "test_once.py::test_east")) == []


@pytest.mark.thorough
def test_its_own_set_up_comes_before_a_clean_up_in_a_polluter(post):
    case = aimed_at(post, "test_skipping.py::test_hill")
    needed, polluter = "test_skipping.py::test_routes", "test_skipping.py::test_delays"
    cause = pollution(case, needed, polluter)
    cause = replace(cause, prerequisites=(needed,), polluters=(polluter,))
    best = next(candidates(case, cause))
    assert changed_lines(case, best) == ['+post.route("hill", 2)']
