"""The patches that give a test its own file, port or database."""

import textwrap
from types import SimpleNamespace

import pytest

from triage.analysis.diagnosis.findings import Collision
from triage.analysis.repair.collisions import recipe
from triage.analysis.repair.ranking import ranked
from triage.ingest.logs.model import Frame

FILE = "tests/test_a.py"


@pytest.fixture
def patches(project):
    """The file's patched texts, best first. `# first` marks the first use of what is shared."""

    def write(kind, name, source):
        project.commit({FILE: source.replace("  # first", "")})
        lines = textwrap.dedent(source).lstrip("\n").splitlines()
        line = next(n for n, text in enumerate(lines, 1) if text.endswith("# first"))
        collision = Collision("tests/test_b.py::test_b", kind, name, (Frame(FILE, line),))
        main = project.snapshot()
        offered = recipe(SimpleNamespace(main=main), SimpleNamespace(collision=collision))
        return [candidate.files[FILE] for candidate in ranked(main, offered, ())]

    return write


def test_a_path_that_the_test_spells_out_moves_to_tmp_path(patches):
    source = """
        def test_a():
            notes.save("out.txt", "a")  # first
            assert notes.load("./out.txt") == "a"
    """
    moved, entered, *_ = patches("file", "checkout/out.txt", source)

    assert moved.splitlines() == [
        "def test_a(tmp_path):",
        '    path = str(tmp_path / "out.txt")',
        '    notes.save(path, "a")',
        '    assert notes.load(path) == "a"',
    ]
    assert "    monkeypatch.chdir(tmp_path)\n" in entered


def test_a_joined_path_is_replaced_whole_and_stays_a_path(patches):
    source = """
        def test_a():
            target = Path(__file__).parent / "out.txt"
            notes.save(target, "a")  # first
    """
    assert '    target = tmp_path / "out.txt"\n' in patches("file", "checkout/out.txt", source)[0]


def test_a_set_up_hands_its_database_to_the_other_methods(patches):
    source = """
        import unittest


        class StoreTest(unittest.TestCase):
            def setUp(self):
                self.store = Store("/tmp/shop.db")  # first

            def test_a(self):
                self.assertEqual(count("sqlite:////tmp/shop.db"), 0)
    """
    best = patches("database", "system-tmp/shop.db", source)[0]

    assert "        self.addCleanup(folder.cleanup)\n" in best
    assert '        self.path = os.path.join(folder.name, "shop.db")\n' in best
    assert "Store(self.path)" in best and 'count(f"sqlite:///{self.path}")' in best


def test_a_constant_outside_the_checkout_is_named_by_process(patches):
    source = """
        LOCK = "/tmp/app.lock"


        def test_a():
            take(LOCK)  # first
    """
    (only,) = patches("file", "system-tmp/app.lock", source)

    assert only.startswith("import os\n") and 'LOCK = f"/tmp/app-{os.getpid()}.lock"' in only


def test_a_server_gets_port_0_and_is_asked_which_it_got(patches):
    source = """
        def test_a():
            with HTTPServer(("127.0.0.1", 8123), Handler) as server:  # first
                assert get("http://127.0.0.1:8123/") == "ok"
    """
    assert patches("port", "port/8123", source)[0].splitlines()[1:] == [
        '    with HTTPServer(("127.0.0.1", 0), Handler) as server:',
        "        port = server.server_address[1]",
        '        assert get(f"http://127.0.0.1:{port}/") == "ok"',
    ]


def test_a_constant_port_becomes_a_free_one(patches):
    source = """
        import app

        PORT = 8123


        def test_a():
            app.serve(PORT)  # first
    """
    (only,) = patches("port", "port/8123", source)

    assert "import app\n\n\ndef free_port():\n" in only
    assert "getsockname()[1]\n\n\nPORT = free_port()\n" in only


def test_a_port_that_only_the_product_names_has_no_recipe(patches):
    assert patches("port", "port/8123", "def test_a():\n    app.serve()  # first\n") == []
