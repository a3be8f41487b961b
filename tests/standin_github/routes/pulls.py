"""Pull requests."""

from tests.standin_github.calls import found, invalid
from tests.standin_github.state import BOT
from tests.standin_github.web import Response


def list_pulls(call):
    state, head = call.request.query.get("state", "open"), call.request.query.get("head", "")
    pulls = [
        pull
        for pull in reversed(call.repo.pulls)
        if state in ("all", pull.state)
        # GitHub ignores a filter that lacks the owner.
        and (":" not in head or head == f"{pull.head_repository.owner}:{pull.head}")
    ]
    return call.listing(pulls, call.show.listed_pull)


def get_pull(call, pull_number):
    return Response(200, call.show.pull(_pull(call, pull_number)))


def create_pull(call):
    call.need("pull_requests")
    repo, wanted = call.repo, call.request.json
    owner, _, head = wanted["head"].rpartition(":")
    family = [repo, *(r for r in call.github.repositories.values() if r.parent is repo)]
    source = next((r for r in family if r.owner == (owner or repo.owner)), None)
    if source is None or source.tip(head) is None:
        raise invalid(resource="PullRequest", field="head", code="invalid")
    _check(call, wanted)
    same = [
        p
        for p in repo.pulls
        if (p.head_repository, p.head, p.base) == (source, head, wanted["base"])
    ]
    if any(pull.state == "open" for pull in same):
        raise invalid(message=f"A pull request already exists for {source.owner}:{head}.")
    if not source.git.git("rev-list", "-1", source.tip(head), f"^{repo.tip(wanted['base'])}"):
        raise invalid(message=f"No commits between {wanted['base']} and {head}")
    about = {"base": wanted["base"], "source": source, "draft": wanted.get("draft", False)}
    pull = repo.open_pull(head, wanted["title"], wanted.get("body"), by=BOT, **about)
    return Response(201, call.show.pull(pull))


def update_pull(call, pull_number):
    call.need("pull_requests")
    pull, wanted = _pull(call, pull_number), call.request.json
    _check(call, wanted)
    for name in wanted.keys() & {"title", "body", "base", "state"}:
        setattr(pull, name, wanted[name])
    return Response(200, call.show.pull(pull))


def _pull(call, number):
    return found(next((pull for pull in call.repo.pulls if pull.number == int(number)), None))


def _check(call, wanted):
    if "base" in wanted and call.repo.tip(wanted["base"]) is None:
        raise invalid(resource="PullRequest", field="base", code="invalid")
    if len(wanted.get("body") or "") > 65_536:
        raise invalid(field="body", message="body is too long (maximum is 65536 characters)")


ROUTES = {
    ("GET", "/pulls"): list_pulls,
    ("POST", "/pulls"): create_pull,
    ("GET", "/pulls/{pull_number}"): get_pull,
    ("PATCH", "/pulls/{pull_number}"): update_pull,
}
