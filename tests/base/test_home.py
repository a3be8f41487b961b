"""Only its owner can enter TRIAGE_HOME."""

import stat

import pytest

from tests.commands import triage
from triage.base.settings import Settings
from triage.github.clones import updated_clone
from triage.ingest.evidence.log_store import LogStore
from workers.remote.runner import reserve_name


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize(
    ("arguments", "status"),
    [(["list"], 0), (["init"], 0), (["show", 1], 2), (["agent", 1, "status"], 2), (["runner"], 2)],
)
def test_a_command_closes_an_existing_home(home, arguments, status):
    home.mkdir()
    home.chmod(0o775)
    triage(*arguments, status=status)
    assert mode_of(home) == 0o700


def test_whatever_writes_first_creates_a_private_home(tmp_path, github, project, home):
    project.commit({"a": ""})
    github.add_repository("acme/widgets", project)
    updated_clone("acme/widgets", Settings())
    with LogStore(tmp_path / "logs")._unfinished(), reserve_name(tmp_path / "runner", "gpu"):
        homes = (home, tmp_path / "logs", tmp_path / "runner")
        assert list(map(mode_of, homes)) == [0o700] * 3


def test_a_folder_that_all_users_share_is_refused_and_left_alone(home):
    home.mkdir()
    home.chmod(0o1777)
    assert "set TRIAGE_HOME to a folder of your own" in triage("list", status=2).stderr
    assert (mode_of(home), list(home.iterdir())) == (0o1777, [])
