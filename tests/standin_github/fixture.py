"""The `github` fixture."""

import pytest


@pytest.fixture
def github(tmp_path, monkeypatch):
    """A running stand-in that the product uses, here and in child processes.

    It sets TRIAGE_CONFIG, so add settings with `github.configure`.
    """
    from tests.standin_github.server import StandInGitHub

    server = StandInGitHub(tmp_path / "github")
    monkeypatch.setenv("GITHUB_API_URL", server.url)
    monkeypatch.setenv("GITHUB_TOKEN", server.token)
    monkeypatch.setenv("TRIAGE_CONFIG", str(server.configuration))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("triage.github.retries.FIRST_PAUSE_SECONDS", 0)
    monkeypatch.setenv("TRIAGE_GITHUB_WRITE_SECONDS", "0")
    yield server
    server.stop()
    problems = server.problems + server.blobs.problems
    assert not problems, "\n".join(problems)
