"""The `github` fixture."""

import pytest


@pytest.fixture
def github(tmp_path, monkeypatch):
    """A running stand-in that the product uses, here and in child processes.

    It sets TRIAGE_CONFIG, so add settings with `github.configure`.
    """
    from tests.standin_github.server import StandInGitHub

    server = StandInGitHub(tmp_path / "github")
    for name, value in server.variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("triage.github.retries.FIRST_PAUSE_SECONDS", 0)
    yield server
    server.stop()
    problems = server.problems + server.blobs.problems
    assert not problems, "\n".join(problems)
