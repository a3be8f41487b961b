"""Each project has its own way to put the leaked state right, which the best patch uses."""

from dataclasses import replace
from itertools import islice

import pytest

from tests.repairs import aimed_at, changed_lines, function, outcomes, pollution, shared_case
from triage.analysis.repair import cleanups
from triage.analysis.repair.cleaners import recipes
from triage.analysis.repair.ranking import ranked
from triage.analysis.repair.search import offered, search

SHOP = """
    import functools
    import os

    COMMANDS = {"help": 0}
    NOTES = []
    SHELF = []


    class Till:
        def __init__(self):
            self.sales = []

        def reset(self):
            Till.__init__(self)

        def close(self):
            pass


    _till = Till()


    def sell():
        _till.sales.append(1)
        return len(_till.sales)


    def reset():
        _till.reset()


    def clear_commands():
        COMMANDS.clear()


    class Settings:
        port = 80

        def reset(self):
            self.port = 80


    settings = Settings()
    VIEWS = {}


    def view(function):
        VIEWS[function.__name__] = function


    def clear_views():
        VIEWS.clear()


    def stock(item):
        SHELF.append(item)


    def take():
        del SHELF[-1:]


    @functools.lru_cache
    def region():
        return os.environ.get("REGION", "eu")
"""
FIXTURE = "import pytest\n\n@pytest.fixture\ndef till():\n    yield\n    shop.reset()\n\n"
WRITING = """import os

NOTE = os.path.expanduser("~/.note")

def write(text):
    with open(NOTE, "w") as file:
        file.write(text)

def cleanup():
    os.remove(NOTE)
"""


def pair(polluter, victim, more=""):
    tests = function("test_a", polluter, "monkeypatch") + function("test_b", victim)
    return f"import shop\n{more}\n{tests}"


FILES = {
    "shop.py": SHOP,
    "test_reset.py": pair("shop.sell()", "assert shop.sell() == 1"),
    "test_fixture.py": pair("shop.sell()", "assert shop.sell() == 1", FIXTURE),
    "test_commands.py": pair("shop.COMMANDS['x'] = 1", "assert len(shop.COMMANDS) == 1"),
    "test_cache.py": pair(
        "monkeypatch.setenv('REGION', 'us')\nshop.region()", "assert shop.region() == 'eu'"
    ),
    "test_whole.py": pair("shop.NOTES.append(1)", "assert not shop.NOTES")
    + function("test_c", "shop.NOTES.clear()\nshop.mode = None"),
    "test_other.py": pair("shop.stock(1)", "assert not shop.SHELF")
    + function("test_c", "shop.take()"),
    "pages.py": "from shop import view\n\n@view\ndef home():\n    pass\n",
    "test_views.py": pair("shop.view(len)\nassert shop.VIEWS", "assert not shop.VIEWS"),
    "test_port.py": pair("shop.settings.port = 1", "assert shop.settings.port == 80"),
    "test_home.py": pair(
        "write('note')\nassert False\ncleanup()", "assert not os.path.exists(NOTE)", WRITING
    ),
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    with shared_case(tmp_path_factory, FILES) as case:
        yield case


def polluted(project, name):
    case = aimed_at(project, f"test_{name}.py::test_b")
    return case, pollution(case, f"test_{name}.py::test_a")


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("name", "line", "times"),
    [
        ("reset", "+shop.reset()", 1),
        ("fixture", "+def test_a(monkeypatch, till):", 1),
        ("whole", "+shop.mode = None", 1),
        ("cache", "+shop.region.cache_clear()", 2),
    ],
)
def test_the_best_patch_uses_the_projects_own_clean_up(project, name, line, times):
    case, cause = polluted(project, name)
    best = ranked(case.main, recipes.recipe(case, cause), [])[0]
    assert changed_lines(case, best).count(line) == times
    assert outcomes(case, cause, best) == {"passed"}


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("views", "+monkeypatch.setattr(shop, 'VIEWS', shop.VIEWS.copy())"),
        ("port", "+monkeypatch.setattr(shop.settings, 'port', 1)"),
    ],
)
def test_a_reset_that_undoes_more_than_the_leak_ranks_below_restoring(project, name, line):
    case, cause = polluted(project, name)
    best, *others = offered(case, cause, [recipes.recipe, cleanups.recipe])
    assert line in [each.replace('"', "'") for each in changed_lines(case, best)]
    assert any(each.call for each in others)


@pytest.mark.thorough
def test_a_refused_reset_is_not_tried_in_another_place_next(project):
    case, cause = polluted(project, "reset")
    first, second = islice(search(case, cause, [recipes.recipe, cleanups.recipe]), 2)
    assert first.call == "reset" != second.call


@pytest.mark.thorough
def test_a_file_in_the_home_folder_is_left_to_the_tests_own_clean_up(project):
    case, cause = polluted(project, "home")
    assert {each.call for each in recipes.recipe(case, cause)} == {"cleanup"}


@pytest.mark.thorough
def test_what_was_there_before_any_test_is_not_cleared(project):
    assert list(recipes.recipe(*polluted(project, "commands"))) == []


@pytest.mark.thorough
def test_the_names_in_the_tests_lead_to_the_reset_when_no_leak_is_known(project):
    case, cause = polluted(project, "reset")
    best = next(recipes.guesses(case, replace(cause, leaks=None)))
    assert any("shop.reset" in line for line in changed_lines(case, best))


@pytest.mark.thorough
def test_a_test_that_cleans_up_is_found_by_running_it(project):
    case, cause = polluted(project, "other")
    assert changed_lines(case, next(recipes.from_cleaner_test(case, cause))) == ["+shop.take()"]
