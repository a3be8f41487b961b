"""The best-ranked clean-up for a described leak, written without running a test."""

import textwrap

import pytest

from tests.projects import Project
from triage.analysis.diagnosis.findings import Leak
from triage.analysis.repair.cleanups import restorations
from triage.analysis.repair.ranking import ranked
from triage.ingest.logs.model import Frame

FILE = "tests/test_it.py"
ENVIRON = {"kind": "variable", "module": "os", "path": "environ", "name": "B", "how": "added"}
HOOKS = {"kind": "list", "module": "shop", "path": "HOOKS", "file": "shop.py", "how": "added"}
RATE = {"kind": "attribute", "module": "shop", "name": "RATE", "file": "shop.py"}
LEVEL = {"kind": "call", "module": "logging", "path": "getLogger('shop')"}
LEVEL |= {"restore": ("setLevel", "level")}
RECEIPT = {"kind": "file", "module": "files", "name": "checkout/tests/out.txt", "how": "added"}
PYTHON_2 = {"setup.py": '"Programming Language :: Python :: 2.7"\n'}

# The leak, further files, and the test's file as a diff. `!` marks the statement that leaks.
ROWS = {
    "every variable of the test becomes monkeypatch's": (
        ENVIRON,
        {},
        """
         import os
        -def test_it():
        -    os.environ["A"] = "1"
        -    os.environ["B"] = "2"!
        +def test_it(monkeypatch):
        +    monkeypatch.setenv("A", "1")
        +    monkeypatch.setenv("B", "2")
             assert run()
        """,
    ),
    "opening assignments become a decorator, from the file's own import": (
        ENVIRON,
        {},
        """
         import os
         import unittest
        -from unittest.mock import Mock
        +from unittest.mock import Mock, patch
         class Suite(unittest.TestCase):
        +    @patch.dict(os.environ, {"A": "1", "B": "2"})
             def test_it(self):
        -        os.environ["A"] = "1"
        -        os.environ["B"] = "2"!
                 self.assertTrue(run())
        """,
    ),
    "the project's backport of mock is used": (
        RATE,
        {"tests/test_other.py": "import mock\n"},
        """
         import unittest

        +import mock
        +
         import shop
         class Suite(unittest.TestCase):
        +    @mock.patch.object(shop, "RATE", 5)
             def test_it(self):
        -        shop.RATE = 5!
                 self.assertTrue(run())
        """,
    ),
    "Python 2 has no mock": (
        RATE,
        PYTHON_2,
        """
         import shop
         class Suite(TestCase):
             def test_it(self):
        +        self.addCleanup(setattr, shop, "RATE", shop.RATE)
                 shop.RATE = 5!
                 self.assertTrue(run())
        """,
    ),
    "a class's tear-down is extended": (
        ENVIRON,
        PYTHON_2,
        """
         import os
         class Suite(TestCase):
             @classmethod
             def setUpClass(cls):
                 os.environ["A"] = "1"
                 os.environ["B"] = "2"!
             @classmethod
             def tearDownClass(cls):
                 close()
        +        os.environ.pop("A", None)
        +        os.environ.pop("B", None)
             def test_it(self):
                 self.assertTrue(run())
        """,
    ),
    "an append is undone by a removal": (
        HOOKS,
        {},
        """
         import shop
         class Suite(TestCase):
             def test_it(self):
                 hook = make()
        +        self.addCleanup(shop.HOOKS.remove, hook)
                 shop.HOOKS.append(hook)!
                 self.assertTrue(run())
        """,
    ),
    "a fixture that returns comes to yield": (
        LEVEL,
        {},
        """
         import logging
         @pytest.fixture
         def app():
        +    logger = logging.getLogger("shop")
        +    original_level = logger.level
             made = make("x")!
        -    return made
        +    yield made
        +    logger.setLevel(original_level)
         def test_it(app):
             assert run()
        """,
    ),
    "tests that leak alike get one fixture, above them": (
        LEVEL,
        {},
        """
         import logging
         import pytest
        +@pytest.fixture(autouse=True)
        +def restore_log_level():
        +    logger = logging.getLogger("shop")
        +    original_level = logger.level
        +    yield
        +    logger.setLevel(original_level)
        +
        +
         def test_first():
             assert main("a")
         def test_second():
             assert main("b")
         def test_it():
             assert main("c")!
        """,
    ),
    "a module is reloaded once the patch is undone": (
        {"kind": "reload", "module": "shop", "file": "shop.py"},
        {},
        """
         import sys
         import shop
        -def test_it():
        -    sys.modules["yaml"] = None
        -    reload(shop)!
        -    assert shop.yaml is None
        +def test_it(monkeypatch):
        +    monkeypatch.setitem(sys.modules, "yaml", None)
        +    try:
        +        reload(shop)
        +        assert shop.yaml is None
        +    finally:
        +        monkeypatch.undo()
        +        reload(shop)
        """,
    ),
    "a reload under a decorator is registered": (
        RATE,
        {},
        """
         import shop
         class Suite(TestCase):
             @patch.dict(os.environ, RATE="5")
             def test_it(self):
        +        self.addCleanup(reload, shop)
                 reload(shop)!
                 self.assertEqual(shop.RATE, 5)
        """,
    ),
    "a reload that has no part in the leak is not repeated": (
        RATE,
        PYTHON_2,
        """
         import shop
         class Suite(TestCase):
             def test_it(self):
        +        self.addCleanup(setattr, shop, "RATE", shop.RATE)
                 shop.RATE = 5!
                 reload(shop.driver)
        """,
    ),
    "a line that would grow too long is left as it is": (
        RATE | {"how": "added"},
        {},
        """
         import shop
         from unittest import mock
         class Suite(TestCase):
             def test_it(self):
        +        self.addCleanup(delattr, shop, "RATE")
                 shop.RATE = compute_the_rate(for_country="somewhere", in_year=2000)!
                 self.assertTrue(run())
        """,
    ),
    "an inherited attribute is not created": (
        RATE | {"path": "Till", "how": "added", "overrides": True},
        {},
        """
         from unittest import mock
         from shop import Till
         class Suite(TestCase):
        +    @mock.patch.object(Till, "RATE", 5)
             def test_it(self):
        -        Till.RATE = 5!
                 self.assertTrue(run())
        """,
    ),
    "an attribute that the product adds is removed even if the test fails": (
        RATE | {"how": "added"},
        {},
        """
         import shop
        -def test_it():
        +def test_it(monkeypatch):
        +    monkeypatch.setattr(shop, "RATE", None, raising=False)

             shop.open()!
             assert run()
        """,
    ),
    "a value of several lines is no obstacle": (
        RATE,
        PYTHON_2,
        """
         import shop
         class Suite(TestCase):
             def test_it(self):
        +        self.addCleanup(setattr, shop, "RATE", shop.RATE)
                 shop.RATE = (1!
                              + 2)
                 self.assertTrue(run())
        """,
    ),
    "a config module patches itself": (
        {"kind": "config", "module": "torch._dynamo.config", "name": "verbose"},
        {},
        """
         from torch._dynamo import config
         class Suite(TestCase):
        +    @config.patch({"verbose": True})
             def test_it(self):
        -        config.verbose = True!
                 self.assertTrue(run())
        """,
    ),
    "a file is removed by the test's own name for it": (
        RECEIPT,
        {},
        """
         import os
         class Suite(TestCase):
             def test_it(self):
                 path = os.path.join(HERE, "out.txt")
        +        self.addCleanup(os.remove, path)
                 save(path)!
                 self.assertTrue(run())
        """,
    ),
    "a deleted working folder is left again": (
        {"kind": "deleted-folder", "module": "os"},
        {},
        """
         import os
         class Suite(TestCase):
             def test_it(self):
        +        self.addCleanup(os.chdir, os.getcwd())
                 with TemporaryDirectory() as folder:
                     os.chdir(folder)!
        """,
    ),
}


def offered(folder, fields, files, text):
    project = Project(folder)
    project.commit({"shop.py": "", FILE: text.replace("!\n", "\n"), **files})
    line = text[: text.index("!\n")].count("\n") + 1
    test = f"{FILE}::{'Suite::' * ('class Suite' in text)}test_it"
    leak = Leak(test, "the state", stack=(Frame(FILE, line, "test_it"),), **fields)
    main = project.snapshot()
    return ranked(main, restorations(main, [leak]), [(FILE, line)])


@pytest.mark.parametrize("name", ROWS)
def test_the_first_clean_up_is_the_one_that_a_maintainer_would_write(tmp_path, name):
    fields, files, diff = ROWS[name]
    lines = [line[8:] for line in diff.splitlines()[1:-1]]
    before, after = ("".join(f"{x[1:]}\n" for x in lines if x[:1] != sign) for sign in "+-")
    best = offered(tmp_path, fields, files, before)[0]
    assert best.files == {FILE: after.replace("!\n", "\n")}


@pytest.mark.parametrize(
    ("kind", "place"),
    [
        ("file", "home/.netrc"),
        ("folder", "checkout/build"),
        ("file", "checkout/shop.py"),
        ("folder", "root/srv/data"),
    ],
)
def test_what_may_be_somebody_s_own_is_never_removed(tmp_path, kind, place):
    fields = RECEIPT | {"kind": kind, "name": place}
    written = offered(tmp_path, fields, {}, "def test_it():\n    run('/srv/data')!\n")
    assert not [
        each for each in written if "remove" in str(each.files) or "rmtree" in str(each.files)
    ]


def test_a_project_without_pytest_gets_no_fixture_first(tmp_path):
    text = """\
        import shop
        class Suite(Base, TestCase):
            def test_first(self):
                shop.add()
            def test_second(self):
                shop.add()
            def test_third(self):
                shop.add()
            def test_it(self):
                shop.add()!
    """
    best = offered(tmp_path, HOOKS, {}, textwrap.dedent(text))[0].files[FILE]
    assert "def setUp(self):\n        super().setUp()" in best and "pytest" not in best
