"""Signed webhook deliveries for every event, recorded and, if a test wishes, posted."""

import hashlib
import hmac
import json
import queue
import threading
import uuid
from dataclasses import dataclass, field
from functools import cached_property
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit

from tests.standin_github.comments import Inline, Review
from tests.standin_github.pulls import Pull


@dataclass(eq=False)
class Delivery:
    event: str
    payload: dict = field(repr=False)
    secret: str = field(repr=False)
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    # Of each attempt: the status, or None where nobody answered.
    answers: list = field(default_factory=list)

    @property
    def action(self):
        return self.payload.get("action")

    @cached_property
    def body(self):
        return json.dumps(self.payload).encode()

    @property
    def headers(self):
        signature = hmac.new(self.secret.encode(), self.body, hashlib.sha256).hexdigest()
        return {
            "Content-Type": "application/json",
            "User-Agent": "GitHub-Hookshot/standin",
            "X-GitHub-Event": self.event,
            "X-GitHub-Delivery": self.id,
            "X-Hub-Signature-256": f"sha256={signature}",
        }

    def send(self, url):
        """Post it now, under the same id each time, and give the status or None."""
        target = urlsplit(url)
        assert target.hostname in ("127.0.0.1", "localhost", "::1"), "deliveries stay on loopback"
        connection = HTTPConnection(target.hostname, target.port, timeout=60)
        try:
            connection.request("POST", target.path, self.body, self.headers)
            status = connection.getresponse().status
        except (OSError, HTTPException):
            status = None
        finally:
            connection.close()
        self.answers.append(status)
        return status


class Webhooks:
    secret = "stand-in-webhook-secret"

    def __init__(self, hub):
        self.deliveries = []
        self._hub = hub
        self._url = None
        self._queue = queue.Queue()
        self._sender = None

    def send_to(self, url):
        """Post each later delivery there in the background, once, as GitHub does. None stops it."""
        self._url = url
        if url and not self._sender:
            self._sender = threading.Thread(target=self._send, daemon=True)
            self._sender.start()

    def flush(self):
        """Wait until every pending delivery has been posted."""
        self._queue.join()

    def stop(self):
        self._url = None
        self._queue.put(None)

    def emit(self, event, repo, by, **payload):
        if not repo.hooked:
            return
        show = self._hub.show
        payload |= {"repository": show.repository(repo), "sender": show.user(by)}
        delivery = Delivery(event, payload, self.secret)
        self.deliveries.append(delivery)
        if self._url:
            self._queue.put(delivery)

    def about_issue(self, issue, action, by, label=None, **more):
        show, repo = self._hub.show, issue.repository
        if label:
            more["label"] = show.label(repo, label)
        if isinstance(issue, Pull):
            more |= {"number": issue.number, "pull_request": show.delivered_pull(issue)}
            self.emit("pull_request", repo, by, action=action, **more)
        else:
            self.emit("issues", repo, by, action=action, issue=show.issue(issue), **more)

    def about_comment(self, comment, action, by, **more):
        show, issue = self._hub.show, comment.issue
        if isinstance(comment, Review):
            review = show.review(comment) | {"state": comment.state.lower()}
            more["review"] = review | {"body": comment.body or None}
        else:
            more["comment"] = show.comment(comment)
        if isinstance(comment, Review | Inline):
            more["pull_request"] = show.listed_pull(issue)
        else:
            more["issue"] = show.issue(issue)
        self.emit(comment.event, issue.repository, by, action=action, **more)

    def about_thread(self, first, action, by):
        show, pull = self._hub.show, first.issue
        comments = [show.comment(comment) for comment in (first, *first.replies)]
        thread = {"node_id": f"T_{first.id}", "comments": comments}
        about = {"action": action, "thread": thread, "pull_request": show.listed_pull(pull)}
        self.emit("pull_request_review_thread", pull.repository, by, **about)

    def about_job(self, job):
        show, repo, by = self._hub.show, job.run.repository, "github-actions[bot]"
        action = "completed" if job.conclusion else "in_progress"
        self.emit("workflow_job", repo, by, action=action, workflow_job=show.job(job))
        if job.run.conclusion:
            self.emit("workflow_run", repo, by, action="completed", workflow_run=show.run(job.run))

    def _send(self):
        while delivery := self._queue.get():
            try:
                if url := self._url:
                    delivery.send(url)
            finally:
                self._queue.task_done()
        self._queue.task_done()
