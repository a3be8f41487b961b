"""What a polluter starts or opens is stopped or closed."""

import pytest

from tests.projects import Project
from tests.repairs import function
from triage.analysis.repair.cleaners import inverses
from triage.analysis.repair.editing.draft import PatchDraft, candidates
from triage.analysis.repair.polluted_pair import Pair

PAIR = Pair("test_cart.py::test_a", "test_cart.py::test_a")
SHOP = "def set_mode(mode): ...\ndef open_till(mode='quiet'): ...\ndef remove_hook(hook): ...\n"
SERVING = "server = make()\nThread(target=server.serve_forever).start()\n"


def draft_of(tmp_path, body):
    project = Project(tmp_path)
    project.commit({"shop.py": SHOP, "test_cart.py": "import shop\n\n" + function("test_a", body)})
    return PatchDraft(project.snapshot())


@pytest.mark.parametrize(
    ("start", "undoing"),
    [
        (SERVING, "server.shutdown()\nserver.server_close()"),
        ("port = socket.socket()\n", "port.close()"),
        ("shop.add_hook(print)\n", "shop.remove_hook(print)"),
    ],
)
def test_the_opposite_call_runs_even_if_the_test_fails(tmp_path, start, undoing):
    draft = draft_of(tmp_path, f"{start}assert ask()")
    found = candidates(draft.snapshot, inverses.changes(draft, PAIR))
    texts = ("\n".join(map(str.strip, each.files["test_cart.py"].splitlines())) for each in found)
    assert any(text.endswith(f"{start}try:\nassert ask()\nfinally:\n{undoing}") for text in texts)


@pytest.mark.parametrize("body", ["shop.add_item(1)", "port = socket.socket()\nport.close()"])
def test_nothing_is_offered_without_a_missing_opposite(tmp_path, body):
    draft = draft_of(tmp_path, body)
    assert list(candidates(draft.snapshot, inverses.changes(draft, PAIR))) == []


def test_a_setter_gets_the_projects_default_back(tmp_path):
    (cleaner,) = inverses.settings_back(draft_of(tmp_path, 'shop.set_mode("loud")'), PAIR)
    assert cleaner.spellings[0].code == 'shop.set_mode("quiet")'
