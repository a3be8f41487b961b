"""The likeliest step of an earlier test is written out with all that it needs; nothing is run."""

import textwrap
from functools import partial

import pytest

from tests.projects import Project
from triage.analysis.diagnosis.findings import Leak
from triage.analysis.repair.editing.draft import PatchDraft, candidates
from triage.analysis.repair.set_up import adjustments, moving, slicing
from triage.analysis.repair.set_up.copying import Plan, copy_steps
from triage.analysis.repair.set_up.reading import WrittenTest, steps_before
from triage.ingest.logs.model import Frame

FILES = {
    "zoo/__init__.py": "",
    "conftest.py": """
        import pytest

        import zoo


        @pytest.fixture(scope="session")
        def keeper():
            zoo.register("keeper")
    """,
    "test_earlier.py": '''
        import os
        import sqlite3
        import sys
        import unittest
        from unittest import mock

        import pytest

        import zoo
        from zoo.cages import Cage

        SIZES = (2, 3)


        def build(name):
            return Cage(name, SIZES)


        @pytest.fixture
        def cage():
            made = Cage("lion")
            yield made
            made.sweep()


        def test_fixture(keeper):
            assert zoo.is_open()


        def test_own_fixture(cage):
            zoo.add(cage)


        def test_helper():
            unrelated = 3
            cage = build("bear")
            assert cage.size == unrelated
            result = zoo.add(cage)
            assert result


        @pytest.mark.parametrize("name, legs", [("emu", 2), pytest.param("yak", 4)])
        def test_cases(name, legs):
            assert zoo.add(name, legs=legs) == 1


        @mock.patch("zoo.fetch")
        def test_patched(fetch):
            fetch.return_value = "hay"
            zoo.load()
            fetch.assert_called_once()


        def test_blocks():
            def feed(animal):
                return animal

            for name in ("emu", "yak"):
                with zoo.gate() as gate:  # Locked otherwise.
                    assert gate.is_open
                    zoo.register(name, feed)
            with pytest.raises(KeyError):
                zoo.register(None, feed)


        def test_table():
            with sqlite3.connect("zoo.db") as db:
                db.execute("""
        create table cages (name)""")


        def test_process():
            os.chdir("zoo")
            os.environ["ZOO"] = "open"
            sys.path.insert(0, "vets")


        def test_opening(hour=9):
            log = open("zoo.log")
            zoo.start(hour, log=log)
            assert zoo.is_open()


        def test_opening_late():
            test_opening(hour=11)


        async def test_waiting():
            assert await zoo.start()


        class Cages(unittest.TestCase):
            def setUp(self):
                self.cage = Cage("owl")

            def test_attribute(self):
                self.assertTrue(zoo.add(self.cage))
    ''',
    "test_later.py": """
        import unittest

        import zoo


        def test_visit():
            assert zoo.visit()


        def test_vet():
            import vet

            assert vet.is_in()


        class Visits(unittest.TestCase):
            def test_visit(self):
                self.assertTrue(zoo.visit())
    """,
    "test_same.py": """
        import unittest

        import zoo

        ticket = None
        SIZES = (7,)
        LEDGER = "ledger.txt"


        def test_buying():
            global ticket
            ticket = zoo.buy()
            assert ticket


        def test_building():
            cage = zoo.Cage()
            # It leaks otherwise.
            cage.roof = True
            zoo.add(cage)
            assert cage.is_used


        def test_visit():
            assert zoo.visit(ticket)


        class Base(unittest.TestCase):
            def setUp(self):
                zoo.start()

            def test_size(self):
                self.assertEqual(zoo.size(), self.size)


        class Small(Base):
            def setUp(self):
                self.guide = None

            def test_settings(self):
                self.__class__.size = 3
    """,
}


@pytest.fixture(scope="module")
def zoo(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("zoo"))
    project.commit(FILES)
    return project.snapshot()


def plan_for(snapshot, test, earlier, count=1, **options):
    draft = PatchDraft(snapshot)
    written = WrittenTest.read(draft, test)
    steps = steps_before(draft, written, [earlier])
    effects = [step for step in slicing.effects_among(steps, written) if step.function]
    chosen = slicing.by_likelihood(effects, written, "")[:count]
    chosen = slicing.with_preparation(steps, chosen)
    return Plan(test, (earlier,), tuple(slicing.sliced(steps, chosen)), **options)


def text_after(snapshot, write):
    (candidate,) = candidates(snapshot, [write])
    (text,) = candidate.files.values()
    return text


def copied(snapshot, test, earlier, count=1, **options):
    plan = plan_for(snapshot, test, earlier, count, **options)
    return text_after(snapshot, partial(copy_steps, plan))


def block(code, depth=1):
    return textwrap.indent(textwrap.dedent(code).strip("\n").rstrip(), "    " * depth) + "\n"


@pytest.mark.parametrize(
    ("earlier", "start", "elsewhere"),
    [
        ("test_own_fixture", 'cage = Cage("lion")\nzoo.add(cage)', "import Cage"),
        ("test_helper", 'cage = build("bear")\nzoo.add(cage)', "SIZES = (2, 3)\n\n\ndef build("),
        ("test_cases[yak-4]", 'zoo.add("yak", legs=4)', ""),
        ("test_opening", 'log = open("zoo.log")\nzoo.start(9, log=log)', ""),
        ("test_opening_late", 'log = open("zoo.log")\nzoo.start(11, log=log)', ""),
        ("Cages::test_attribute", 'cage = Cage("owl")\nzoo.add(cage)', "from zoo.cages import"),
        (
            "test_patched",
            """
            with mock.patch("zoo.fetch") as fetch:
                fetch.return_value = "hay"
                zoo.load()
            """,
            "from unittest import mock",
        ),
        (
            "test_blocks",
            """
            def feed(animal):
                return animal
            for name in ("emu", "yak"):
                with zoo.gate():  # Locked otherwise.
                    zoo.register(name, feed)
            """,
            "",
        ),
    ],
)
def test_a_step_comes_with_what_it_needs(zoo, earlier, start, elsewhere):
    count = 2 if earlier == "test_patched" else 1
    text = copied(zoo, "test_later.py::test_visit", f"test_earlier.py::{earlier}", count)
    assert f"def test_visit():\n{block(start)}    assert zoo.visit()" in text
    assert elsewhere in text


def test_a_fixture_that_exists_is_requested(zoo):
    earlier = "test_earlier.py::test_fixture"
    assert "def test_visit(keeper):\n    assert" in copied(
        zoo, "test_later.py::test_visit", earlier
    )
    marked = copied(zoo, "test_later.py::Visits::test_visit", earlier)
    assert '    @pytest.mark.usefixtures("keeper")\n    def test_visit(self):' in marked


def test_changes_to_the_process_end_with_the_test(zoo):
    earlier = "test_earlier.py::test_process"
    with_monkeypatch = """
        monkeypatch.chdir("zoo")
        monkeypatch.setenv("ZOO", "open")
        monkeypatch.syspath_prepend("vets")
    """
    text = copied(zoo, "test_later.py::test_visit", earlier, 3)
    assert block(with_monkeypatch) in text
    assert "import os" not in text
    text = copied(zoo, "test_later.py::Visits::test_visit", earlier, 3)
    assert block('self.addCleanup(os.chdir, os.getcwd())\nos.chdir("zoo")', 2) in text


def test_the_import_path_is_set_before_the_imports_of_the_test(zoo):
    text = copied(zoo, "test_later.py::test_vet", "test_earlier.py::test_process", 3)
    assert block('monkeypatch.syspath_prepend("vets")\nimport vet') in text


def test_a_file_is_made_in_a_folder_of_its_own_or_removed_afterwards(zoo):
    leak = Leak("", "", "file", "files", name="checkout/zoo.db", how="added")
    _, undone, from_scratch, _ = adjustments.choices([leak], pollutes=True)
    earlier = "test_earlier.py::test_table"
    text = copied(zoo, "test_later.py::test_visit", earlier, 2, adjustments=from_scratch)
    assert "    monkeypatch.chdir(tmp_path)\n    with sqlite3.connect(" in text
    text = copied(zoo, "test_later.py::Visits::test_visit", earlier, 2, adjustments=undone)
    assert 'self.addCleanup(Path("zoo.db").unlink, missing_ok=True)' in text


def test_a_table_may_exist_already_and_its_string_keeps_its_margin(zoo):
    tolerant = next(adjustments.choices((), pollutes=False))
    earlier = "test_earlier.py::test_table"
    text = copied(zoo, "test_later.py::test_visit", earlier, 2, adjustments=tolerant)
    assert '        db.execute("""\ncreate table IF NOT EXISTS cages (name)""")\n' in text


def test_a_guard_skips_a_step_whose_state_is_there(zoo):
    leak = Leak("", "", "mapping", "zoo", "CAGES", "zoo/__init__.py", keys=("'yak'",))
    *_, guard = adjustments.choices([leak], pollutes=False)
    earlier = "test_earlier.py::test_cases[yak-4]"
    text = copied(zoo, "test_later.py::test_visit", earlier, adjustments=guard)
    assert block('if "yak" not in zoo.CAGES:\n    zoo.add("yak", legs=4)') in text


def test_a_plain_function_gets_no_await(zoo):
    plan = plan_for(zoo, "test_later.py::test_visit", "test_earlier.py::test_waiting")
    assert [step.code for step in plan.steps if step.function] == ["await zoo.start()"]
    assert list(candidates(zoo, [partial(copy_steps, plan)])) == []


def test_a_recorded_stack_names_the_step(zoo):
    draft = PatchDraft(zoo)
    test = WrittenTest.read(draft, "test_later.py::test_visit")
    steps = steps_before(draft, test, ["test_earlier.py::test_fixture"])
    leak = Leak("", "", stack=(Frame("conftest.py", 8, "keeper"),))
    assert [step.code for step in slicing.recorded(steps, [leak], test)] == ["keeper"]


def test_an_argument_that_another_call_supplies_can_be_dropped(zoo):
    plan = plan_for(zoo, "test_later.py::test_visit", "test_earlier.py::test_opening")
    steps = slicing.with_fewer_arguments(plan.steps, plan.steps[-1:])
    assert [step.code for step in steps if step.function] == ["hour = 9", "zoo.start(hour)"]


def test_a_constant_of_the_file_is_not_replaced(zoo):
    text = copied(zoo, "test_same.py::test_visit", "test_earlier.py::test_helper")
    assert text.count("SIZES = ") == 1


def test_a_file_is_restored_by_a_fixture_that_is_named_for_what_it_provides(zoo):
    leak = Leak("", "", "file", "files", name="checkout/ledger.txt")
    _, undone, *_ = adjustments.choices([leak], pollutes=True)
    earlier = "test_earlier.py::test_own_fixture"
    text = copied(zoo, "test_same.py::test_visit", earlier, adjustments=undone)
    fixture = """
        def added_cage():
            original_content = Path(LEDGER).read_bytes()
            cage = Cage("lion")
            zoo.add(cage)
            yield
            Path(LEDGER).write_bytes(original_content)
    """
    assert f"{block(fixture, 0)}\n\ndef test_visit(added_cage):" in text


def test_a_step_at_the_end_of_the_file_can_be_moved(tmp_path):
    project = Project(tmp_path)
    tests = "def test_a():\n    zoo.visit()\n\n\ndef test_b():\n    assert 1\n    zoo.start()\n"
    project.commit({"test_end.py": tests})
    plan = plan_for(project.snapshot(), "test_end.py::test_a", "test_end.py::test_b")
    text = text_after(project.snapshot(), partial(moving.into_single_set_up, plan))
    assert text.endswith("def test_b(started_zoo):\n    assert 1\n")


def test_a_global_variable_is_declared(zoo):
    text = copied(zoo, "test_same.py::test_visit", "test_same.py::test_buying")
    assert "def test_visit():\n    global ticket\n    ticket = zoo.buy()\n" in text


def test_steps_move_to_a_helper_that_both_tests_call(zoo):
    plan = plan_for(zoo, "test_same.py::test_visit", "test_same.py::test_building")
    moved = """
        def set_up_cage():
            cage = zoo.Cage()
            # It leaks otherwise.
            cage.roof = True
            zoo.add(cage)
            return cage
    """
    used = """
        def test_building():
            cage = set_up_cage()
            assert cage.is_used


        def test_visit():
            set_up_cage()
    """
    text = text_after(zoo, partial(moving.into_helper, plan))
    assert block(moved, 0) in text
    assert block(used, 0) in text


def test_an_inherited_test_gets_its_steps_in_the_set_up_of_its_class(zoo):
    text = copied(zoo, "test_same.py::Small::test_size", "test_same.py::Small::test_settings")
    assert block("self.guide = None\nself.__class__.size = 3", 2) in text


def test_a_hidden_set_up_is_called(zoo):
    write = partial(moving.call_inherited, "test_same.py::Small::test_size", "setUp")
    assert block("super().setUp()\nself.guide = None", 2) in text_after(zoo, write)
