"""The stand-in's state as GitHub's JSON, with every field that the published schema requires."""

import zlib

from tests.standin_github.state import SITE, Pull

WHEN = "2026-03-02T09:00:00Z"
_TIMES = {"created_at": WHEN, "updated_at": WHEN}
_USER_LINKS = """
    avatar events followers following gists organizations received_events repos starred
    subscriptions
"""
_REPOSITORY_LINKS = """
    archive assignees blobs branches collaborators comments commits compare contents contributors
    deployments downloads events forks git git_commits git_refs git_tags hooks issue_comment
    issue_events issues keys labels languages merges milestones mirror notifications pulls releases
    ssh stargazers statuses subscribers subscription svn tags teams trees
"""
_REPOSITORY_COUNTS = """
    forks forks_count network_count open_issues open_issues_count size stargazers_count
    subscribers_count watchers watchers_count
"""
_REPOSITORY_FLAGS = "disabled has_discussions has_downloads has_pages has_projects has_wiki"
_PULL_LINKS = "comments commits html issue review_comment review_comments self statuses"


def _each(names, value):
    return dict.fromkeys(names.split(), value)


def _links(url, names):
    return {"url": url} | {f"{name}_url": f"{url}/{name}" for name in names.split()}


def _identity(number):
    return {"id": number, "node_id": f"N_{number}"}


class Payloads:
    def __init__(self, api):
        self._api = api

    def _path(self, repo):
        return f"{self._api}/repos/{repo.name}"

    def user(self, login):
        return {
            **_identity(zlib.crc32(login.encode())),
            **_links(f"{self._api}/users/{login}", _USER_LINKS),
            "login": login,
            "gravatar_id": "",
            "html_url": f"{SITE}/{login}",
            "site_admin": False,
            "type": "Bot" if login.endswith("[bot]") else "User",
        }

    def repository(self, repo):
        return {
            **_identity(repo.id),
            **_links(self._path(repo), _REPOSITORY_LINKS),
            **_each(_REPOSITORY_COUNTS, 0),
            **_each(_REPOSITORY_FLAGS, False),
            **_each("description homepage language license", None),
            **_TIMES,
            "name": repo.name.partition("/")[2],
            "full_name": repo.name,
            "owner": self.user(repo.owner),
            "html_url": repo.url,
            "clone_url": f"{self._api}/{repo.name}.git",
            "default_branch": repo.default_branch,
            "fork": repo.parent is not None,
            "private": repo.private,
            "archived": repo.archived,
            "has_issues": True,
            "pushed_at": WHEN,
        }

    def _topic(self, issue):
        """What an issue and a pull request have in common."""
        return {
            **_identity(issue.id),
            **_each("assignee milestone", None),
            **_TIMES,
            "number": issue.number,
            "title": issue.title,
            "body": issue.body or None,
            "state": issue.state,
            "closed_at": WHEN if issue.state == "closed" else None,
            "user": self.user(issue.author),
            "author_association": "NONE",
            "html_url": issue.url,
            "labels": [self._label(issue.repository, name) for name in issue.labels],
            "locked": False,
            "comments": len(issue.comments),
        }

    def _label(self, repo, name):
        return {
            **_identity(zlib.crc32(name.encode())),
            **_each("archived_at archived_by", None),
            "url": f"{self._path(repo)}/labels/{name}",
            "name": name,
            "description": "",
            "color": "ededed",
            "default": False,
        }

    def issue(self, issue):
        path = self._path(issue.repository)
        body = self._topic(issue) | _links(
            f"{path}/issues/{issue.number}", "comments events labels"
        )
        if isinstance(issue, Pull):
            body["pull_request"] = _links(f"{path}/pulls/{issue.number}", "diff html patch")
        return body | {"repository_url": path}

    def comment(self, issue, comment):
        path = self._path(issue.repository)
        return {
            **_identity(comment.id),
            **_TIMES,
            "url": f"{path}/issues/comments/{comment.id}",
            "html_url": f"{issue.url}#issuecomment-{comment.id}",
            "issue_url": f"{path}/issues/{issue.number}",
            "user": self.user(comment.author),
            "author_association": "NONE",
            "body": comment.body,
        }

    def listed_pull(self, pull):
        url = f"{self._path(pull.repository)}/pulls/{pull.number}"
        body = {
            **_links(url, f"{_PULL_LINKS.replace('self', '')} diff patch"),
            **self._topic(pull),
            **_each("auto_merge merge_commit_sha", None),
            "_links": _each(_PULL_LINKS, {"href": url}),
            "draft": pull.draft,
            "merged_at": WHEN if pull.merged else None,
            "head": self._end(pull.head_repository, pull.head, pull.head_sha),
            "base": self._end(pull.repository, pull.base, pull.repository.tip(pull.base)),
        }
        del body["comments"]
        return body

    def pull(self, pull):
        return self.listed_pull(pull) | {
            **_each("additions deletions review_comments", 0),
            **_each("mergeable merged_by", None),
            "changed_files": len(pull.files),
            "commits": len(pull.commits),
            "comments": len(pull.comments),
            "mergeable_state": "unknown",
            "merged": pull.merged,
            "maintainer_can_modify": False,
        }

    def _end(self, repo, branch, sha):
        return {
            "label": f"{repo.owner}:{branch}",
            "ref": branch,
            "sha": sha,
            "repo": self.repository(repo),
            "user": self.user(repo.owner),
        }

    def commit(self, repo, sha):
        tree, parents, message = repo.git.git("show", "-s", "--format=%T%n%P%n%B", sha).split(
            "\n", 2
        )
        path = self._path(repo)
        return {
            **_links(f"{path}/commits/{sha}", "comments html"),
            **_each("author committer", None),
            "sha": sha,
            "node_id": f"C_{sha}",
            "parents": [{"sha": p, "url": f"{path}/commits/{p}"} for p in parents.split()],
            "commit": {
                **_each("author committer", None),
                "url": f"{path}/git/commits/{sha}",
                "message": message.rstrip("\n"),
                "comment_count": 0,
                "tree": {"sha": tree, "url": f"{path}/git/trees/{tree}"},
            },
        }

    def comparison(self, repo, base, fork_point, ahead, behind, page):
        statuses = [["identical", "behind"], ["ahead", "diverged"]]
        return {
            **_links(f"{self._path(repo)}/compare", "diff html patch permalink"),
            "base_commit": self.commit(repo, base),
            "merge_base_commit": self.commit(repo, fork_point),
            "status": statuses[bool(ahead)][bool(behind)],
            "ahead_by": ahead,
            "behind_by": behind,
            "total_commits": ahead,
            "commits": [self.commit(repo, sha) for sha in page],
        }

    def ref(self, repo, name, sha):
        path = self._path(repo)
        target = {"type": "commit", "sha": sha, "url": f"{path}/git/commits/{sha}"}
        return {"ref": name, "node_id": f"R_{sha}", "url": f"{path}/git/{name}", "object": target}

    def _progress(self, run, conclusion):
        return {
            "head_sha": run.commit,
            "head_branch": run.branch,
            "status": "completed" if conclusion else "in_progress",
            "conclusion": conclusion,
        }

    def run(self, run):
        url = f"{self._path(run.repository)}/actions/runs/{run.id}"
        return {
            **_identity(run.id),
            **_links(url, "artifacts cancel check_suite jobs logs rerun workflow"),
            **self._progress(run, run.conclusion),
            **_each("repository head_repository", self.repository(run.repository)),
            **_each("name display_title", run.workflow),
            **_each("run_number workflow_id", 1),
            **_TIMES,
            "html_url": run.url,
            "event": run.event,
            "run_attempt": run.attempt,
            "path": f".github/workflows/{run.workflow}.yml",
            "head_commit": None,
            "pull_requests": [],
        }

    def job(self, job):
        path = self._path(job.run.repository)
        step = {"name": "Step", "status": "completed", "conclusion": "success"}
        return {
            **_identity(job.id),
            **self._progress(job.run, job.conclusion),
            **_each("runner_id runner_name runner_group_id runner_group_name", None),
            **_each("created_at started_at", WHEN),
            "completed_at": WHEN if job.conclusion else None,
            "url": f"{path}/actions/jobs/{job.id}",
            "html_url": job.url,
            "check_run_url": f"{path}/check-runs/{job.id}",
            "run_id": job.run.id,
            "run_url": f"{path}/actions/runs/{job.run.id}",
            "run_attempt": job.attempt,
            "name": job.name,
            "workflow_name": job.run.workflow,
            "labels": list(job.labels),
            "steps": [
                step | {"number": number, "started_at": started, "completed_at": completed}
                for number, (started, completed) in enumerate(job.steps, 1)
            ],
        }

    def artifact(self, repo, artifact):
        url = f"{self._path(repo)}/actions/artifacts/{artifact.id}"
        return {
            **_identity(artifact.id),
            **_TIMES,
            "url": url,
            "archive_download_url": f"{url}/zip",
            "name": artifact.name,
            "size_in_bytes": len(artifact.archive),
            "expired": artifact.expired,
            "expires_at": WHEN,
        }
