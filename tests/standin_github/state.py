"""What the stand-in remembers. Tests build it through these methods, and may set any field."""

import io
import zipfile
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from triage.git import Repository, git

# Links for people are only ever parsed, so they keep the real site's name.
SITE = "https://github.com"
BOT = "triage-bot"

_ids = count(1001)


def _an_id():
    return field(default_factory=lambda: next(_ids), kw_only=True)


@dataclass(eq=False)
class Comment:
    body: str
    author: str
    id: int = _an_id()


@dataclass(eq=False)
class Issue:
    repository: "Repo" = field(repr=False)
    number: int
    title: str
    body: str | None
    author: str
    labels: tuple = ()
    state: str = "open"
    comments: list = field(default_factory=list)
    id: int = _an_id()

    @property
    def url(self):
        return f"{self.repository.url}/issues/{self.number}"

    def comment(self, body, by="maintainer"):
        self.comments.append(Comment(body, by))
        return self.comments[-1]

    def close(self):
        self.state = "closed"


@dataclass(eq=False, kw_only=True)
class Pull(Issue):
    head_repository: "Repo" = field(repr=False)
    head: str
    base: str
    draft: bool = False
    merged: bool = False

    @property
    def url(self):
        return f"{self.repository.url}/pull/{self.number}"

    @property
    def head_sha(self):
        """The branch's tip. Like GitHub, this mirrors it at refs/pull/N/head."""
        ref = f"refs/pull/{self.number}/head"
        tip = self.head_repository.tip(self.head)
        if tip and self.repository.git.resolve(ref) != tip:
            self.repository.git.git("fetch", "-q", str(self.head_repository.path), f"+{tip}:{ref}")
        return tip or self.repository.git.resolve(ref)

    @property
    def files(self):
        """The paths under "Files changed"."""
        changes = f"refs/heads/{self.base}...{self.head_sha}"
        return self.repository.git.git("diff", "--name-only", changes).splitlines()

    @property
    def commits(self):
        """The SHAs under "Commits", oldest first."""
        own = f"refs/heads/{self.base}..{self.head_sha}"
        return self.repository.git.git("rev-list", "--reverse", "--topo-order", own).split()

    def snapshot(self):
        return self.repository.git.at(self.head_sha)


@dataclass(eq=False)
class Artifact:
    name: str
    archive: bytes = field(repr=False)
    expired: bool = False
    id: int = _an_id()


@dataclass(eq=False)
class Run:
    repository: "Repo" = field(repr=False)
    commit: str
    branch: str
    event: str = "push"
    workflow: str = "trunk"
    attempt: int = 1
    jobs: list = field(default_factory=list)
    artifacts: list = field(default_factory=list)
    id: int = _an_id()

    @property
    def url(self):
        return f"{self.repository.url}/actions/runs/{self.id}"

    @property
    def conclusion(self):
        latest = [job.conclusion for job in self.jobs if job.attempt == self.attempt]
        return None if None in latest else "failure" if "failure" in latest else "success"

    def add_job(self, log, *, name="test", labels=("ubuntu-latest",), conclusion="failure"):
        log = log.encode() if isinstance(log, str) else log
        self.jobs.append(Job(self, self.attempt, name, tuple(labels), conclusion, log))
        return self.jobs[-1]

    def add_artifact(self, name, files):
        self.artifacts.append(Artifact(name, zipped(files)))
        return self.artifacts[-1]


@dataclass(eq=False)
class Job:
    run: Run = field(repr=False)
    attempt: int
    name: str
    labels: tuple
    # None while it runs.
    conclusion: str | None
    # Bytes, a Response for the blob store to give, or None once it has expired.
    log: object = field(repr=False)
    # (started, completed) for each step, as ISO times.
    steps: tuple = ()
    id: int = _an_id()

    @property
    def url(self):
        return f"{self.run.url}/job/{self.id}"

    def expire_log(self):
        self.log = None

    def rerun(self, log, conclusion="success"):
        self.run.attempt += 1
        return self.run.add_job(log, name=self.name, labels=self.labels, conclusion=conclusion)


@dataclass(eq=False)
class Repo:
    name: str
    # A bare repository.
    path: Path
    default_branch: str = "main"
    parent: "Repo | None" = None
    private: bool = False
    archived: bool = False
    # What the token may do here; public things can be read regardless.
    permissions: set = field(default_factory=lambda: {"actions", "contents", "pull_requests"})
    # Pull requests too, since they share the numbers.
    issues: dict = field(default_factory=dict)
    runs: list = field(default_factory=list)
    id: int = _an_id()

    @property
    def owner(self):
        return self.name.partition("/")[0]

    @property
    def url(self):
        return f"{SITE}/{self.name}"

    @property
    def git(self):
        return Repository(self.path)

    @property
    def branches(self):
        listed = self.git.git(
            "for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads"
        )
        return dict(line.split() for line in listed.splitlines())

    @property
    def pulls(self):
        return [issue for issue in self.issues.values() if isinstance(issue, Pull)]

    def tip(self, branch=None):
        return self.git.resolve(f"refs/heads/{branch or self.default_branch}")

    def push(self, project, branch=None):
        """Set a branch to a tests.projects.Project's HEAD, as a person's push would."""
        git(
            project.path,
            "push",
            "-qf",
            str(self.path),
            f"HEAD:refs/heads/{branch or self.default_branch}",
        )

    def open_issue(self, title, body="", *, by="flaky-bot", labels=()):
        number = len(self.issues) + 1
        self.issues[number] = Issue(self, number, title, body, by, tuple(labels))
        return self.issues[number]

    def open_pull(
        self, head, title, body="", *, base=None, source=None, by="contributor", draft=False
    ):
        """From the branch `head` of this repository, or of its fork `source`."""
        number = len(self.issues) + 1
        branches = {"head": head, "base": base or self.default_branch}
        pull = Pull(
            self, number, title, body, by, head_repository=source or self, draft=draft, **branches
        )
        self.issues[number] = pull
        return pull

    def add_run(self, *, commit=None, branch=None, **about):
        self.runs.append(Run(self, commit or self.tip(), branch or self.default_branch, **about))
        return self.runs[-1]

    def add_job(self, log, *, commit=None, **about):
        """A job in a run of its own on the default branch; see Run.add_job."""
        return self.add_run(commit=commit).add_job(log, **about)


def zipped(files):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as output:
        for name, content in files.items():
            output.writestr(name, content)
    return archive.getvalue()
