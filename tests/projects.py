"""Small real git repositories for tests."""

import textwrap

from triage.base.git import Repository, git

IDENTITY = ("-c", "user.name=Tests", "-c", "user.email=tests@example.com")


class Project:
    def __init__(self, path):
        self.path = path
        path.mkdir(parents=True, exist_ok=True)
        git(path, "init", "-q", "-b", "main")
        self.repository = Repository(path)

    def commit(self, files=None, message="Change the project", edits=()):
        """Write whole files (dedented), apply (path, old, new) edits, and return the SHA."""
        for name, text in (files or {}).items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(textwrap.dedent(text).lstrip("\n"))
        for name, old, new in edits:
            text = (self.path / name).read_text()
            assert text.count(old) == 1, f"{name} holds {old!r} {text.count(old)} times"
            (self.path / name).write_text(text.replace(old, new))
        git(self.path, "add", "-A")
        git(self.path, *IDENTITY, "commit", "-q", "--allow-empty", "-m", message)
        return self.head

    @property
    def head(self):
        return self.repository.resolve("HEAD")

    def snapshot(self):
        return self.repository.at(self.head)
