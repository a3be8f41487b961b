"""What two tests get from one place is built anew for each."""

from tests.written_patches import edited, patched
from triage.analysis.diagnosis.findings import Leak
from triage.analysis.repair import scopes
from triage.analysis.repair.polluted_pair import Pair

FILE = "test_cart.py"


def patches(tmp_path, text, polluter, victim, *leaks, **files):
    pair = Pair(f"{FILE}::{victim}", f"{FILE}::{polluter}", leaks)
    files = {f"{name}.py": content for name, content in files.items()}
    return patched(tmp_path, {FILE: text, **files}, scopes.changes(pair))


CONFTEST = """
    import pytest

    @pytest.fixture(scope="session")
    def cart():
        return []

    @pytest.fixture(scope="module", name="till")
    def make_till(cart):
        return [cart]

    @pytest.fixture(scope="session")
    def unused():
        return []
"""
USERS = "def test_a(cart):\n    cart.append(1)\n\ndef test_b(cart):\n    assert not cart\n"


def test_a_shared_fixture_is_narrowed_with_those_that_request_it(tmp_path):
    narrowed = edited(CONFTEST, ('(scope="session")', ""), ('scope="module", ', ""))
    found = patches(tmp_path, USERS, "test_a", "test_b", conftest=CONFTEST)
    assert found == [{"conftest.py": narrowed}]


def test_a_fixture_is_left_alone_when_something_else_leaks(tmp_path):
    leak = Leak("", "", "variable", "os", "environ", name="REGION")
    assert patches(tmp_path, USERS, "test_a", "test_b", leak, conftest=CONFTEST) == []


def test_a_class_set_up_and_its_tear_down_run_for_each_test(tmp_path):
    text = """
        class TestCart(Base):
            @classmethod
            def setUpClass(cls):
                super().setUpClass()
                cls.cart = open_cart(cls.size)

            @classmethod
            def tearDownClass(cls):
                cls.cart.close()

            def test_a(self):
                self.cart.add(1)
    """
    expected = edited(text).replace("    @classmethod\n", "").replace("Class", "")
    found = patches(tmp_path, text, "TestCart::test_a", "TestCart::test_a")
    assert found == [{FILE: expected.replace("cls", "self")}]


def test_an_object_moves_from_the_class_body_to_a_set_up(tmp_path):
    text = """
        class TestCart:
            cart = Cart()

            def test_a(self):
                self.cart.add(1)
    """
    expected = edited(
        text, ("cart = Cart()", "def setup_method(self):\n        self.cart = Cart()")
    )
    assert patches(tmp_path, text, "TestCart::test_a", "TestCart::test_a") == [{FILE: expected}]


def test_an_object_of_the_module_becomes_a_fixture(tmp_path):
    text = """
        import pytest

        cart = Cart()


        def test_a():
            cart.add(1)


        def test_b():
            assert not cart
    """
    fixture = "\n@pytest.fixture\ndef cart():\n    return Cart()"
    expected = edited(text, ("cart = Cart()", fixture), ("a()", "a(cart)"), ("b()", "b(cart)"))
    assert patches(tmp_path, text, "test_a", "test_b") == [{FILE: expected}]


def test_an_iterator_moves_from_a_decorator_into_the_test(tmp_path):
    text = """
        from unittest.mock import patch

        @patch("shop.rows", return_value=iter([1]))
        @patch("shop.size", 3)
        @patch("shop.clock")
        def test_a(clock, rows):
            assert total() == 1
    """
    moved = ("    assert", "    rows.return_value = iter([1])\n    assert")
    expected = edited(text, (", return_value=iter([1])", ""), moved)
    assert patches(tmp_path, text, "test_a", "test_a") == [{FILE: expected}]
