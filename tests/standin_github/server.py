"""A stateful stand-in for GitHub: real HTTP over real bare repositories.

    upstream = github.add_repository("acme/widgets", project)
    fork = github.fork(upstream, "reviewer")
    job = upstream.add_job(log_text, labels=["linux.2xlarge"])
    issue = upstream.open_issue("DISABLED test_x (__main__.Suite)", f"See {job.url}")
    github.faults.fail_after_succeeding("POST", "/pulls$")
    ...
    assert [pull.files for pull in fork.pulls] == [["test/test_x.py"]]

A new endpoint is a function and a line in the ROUTES of a module under routes/.
"""

import base64
import json
import re
import threading

from tests.standin_github.blobs import BlobStore
from tests.standin_github.calls import Call, found
from tests.standin_github.faults import Faults
from tests.standin_github.routes import actions, issues, pulls, repositories, smart_http
from tests.standin_github.schema import published_schema
from tests.standin_github.state import Repo
from tests.standin_github.web import HttpError, Server
from triage.git import git

PREFIX = "/repos/{owner}/{repo}"
ROUTES = actions.ROUTES | issues.ROUTES | pulls.ROUTES | repositories.ROUTES

_API_PATH = re.compile(r"/(?:repos/(?P<name>[^/]+/[^/]+)|repositories/(?P<id>\d+))(?P<rest>/.*)?")
_GIT_PATH = re.compile(r"/(?P<name>[^/]+/[^/]+)\.git(?P<rest>/.*)")


class StandInGitHub(Server):
    token = "ghs_1_stand.in-token"

    def __init__(self, folder):
        self.blobs = BlobStore()
        self.faults = Faults()
        self.repositories = {}
        self.largest_page = 100
        self.largest_diff = 1 << 20
        self.configuration = folder / "triage.toml"
        self._folder = folder
        self._schema = published_schema()
        self._lock = threading.RLock()
        folder.mkdir(parents=True, exist_ok=True)
        self.configure()
        super().__init__(self._serve)

    def stop(self):
        super().stop()
        self.blobs.stop()

    def configure(self, toml="", *, hosts=(), scan_jobs=20):
        """Write the product's triage.toml. It allows only our blob store and `hosts`."""
        allowed = json.dumps([self.blobs.host, *hosts])
        self.configuration.write_text(
            f"{toml}\n[evidence]\nhosts = {allowed}\nscan_jobs = {scan_jobs}\n"
        )

    def add_repository(self, name, project=None, **about):
        """With the HEAD of a tests.projects.Project as its default branch."""
        repo = self.repositories[name.lower()] = Repo(name, self._folder / f"{name}.git", **about)
        git(
            self._folder,
            "init",
            "-q",
            "--bare",
            "--template=",
            "-b",
            repo.default_branch,
            str(repo.path),
        )
        if project is not None:
            repo.push(project)
        return repo

    def fork(self, parent, owner):
        """Like a real fork, it sees all its parent's objects, but its branch stays where it is."""
        name = f"{owner}/{parent.name.partition('/')[2]}"
        fork = self.add_repository(name, parent=parent, default_branch=parent.default_branch)
        (fork.path / "objects/info/alternates").write_text(f"{parent.path / 'objects'}\n")
        fork.git.git("update-ref", f"refs/heads/{fork.default_branch}", parent.tip())
        return fork

    @property
    def writes(self):
        """Every attempt to change something, pushes included, as "METHOD path"."""
        return [
            f"{request.method} {request.path}"
            for request, _ in self.exchanges
            if request.method != "GET" and not request.path.endswith("/git-upload-pack")
        ]

    def _serve(self, request):
        with self._lock:
            return self.faults.apply(request, lambda: self._route(request))

    def _route(self, request):
        credentials = request.headers["Authorization"]
        if link := _GIT_PATH.fullmatch(request.path):
            login = base64.b64encode(f"x-access-token:{self.token}".encode()).decode()
            if credentials not in (None, f"Basic {login}"):
                return smart_http.challenge()
            repo = self.repositories.get(link["name"].lower())
            return smart_http.serve_git(request, repo, link["rest"], credentials is not None)
        link = _API_PATH.fullmatch(request.path)
        for (method, template), route in ROUTES.items() if link else ():
            named = re.fullmatch(_pattern(template), link["rest"] or "")
            if named and method == request.method:
                try:
                    response = route(self._call(request, link), **named.groupdict())
                except HttpError as error:
                    response = error.response
                self._check(PREFIX + template, request, response)
                return response
        self.problems.append(f"unknown route: {request.method} {request.path}")
        raise HttpError(400, "The stand-in has no such route")

    def _call(self, request, link):
        credentials = request.headers["Authorization"]
        if credentials not in (None, f"Bearer {self.token}", f"token {self.token}"):
            raise HttpError(401, "Bad credentials")
        if request.headers["X-GitHub-Api-Version"] != "2022-11-28":
            self.problems.append(f"no API version in {request.method} {request.path}")
        by_id = {str(repo.id): repo for repo in self.repositories.values()}
        repo = found(by_id.get(link["id"]) or self.repositories.get((link["name"] or "").lower()))
        signed_in = credentials is not None
        return Call(
            self, request, found(repo if signed_in or not repo.private else None), signed_in
        )

    def _check(self, template, request, response):
        breaches = self._schema.breaches(template, request, response) if self._schema else ()
        self.problems += [f"{request.method} {request.path}: {breach}" for breach in breaches]


def _pattern(template):
    # Only a comparison, which names branches, may span several segments.
    return re.sub(
        r"\{(\w+)\}", lambda m: f"(?P<{m[1]}>{'.+' if m[1] == 'basehead' else '[^/]+'})", template
    )
