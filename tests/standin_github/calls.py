"""What a route is given: the request, the repository that it names, and paging."""

from dataclasses import dataclass
from urllib.parse import urlencode

from tests.standin_github.payloads import Payloads
from tests.standin_github.state import Repo
from tests.standin_github.web import HttpError, Request, Response


@dataclass
class Call:
    github: object
    request: Request
    repo: Repo
    signed_in: bool

    @property
    def show(self):
        return Payloads(self.github.url)

    def need(self, permission, level="write"):
        if not self.signed_in and level == "write":
            raise HttpError(401, "Requires authentication")
        if not self.signed_in:
            raise HttpError(403, "Must have admin rights to Repository.")
        if permission not in self.repo.permissions:
            headers = {"X-Accepted-GitHub-Permissions": f"{permission}={level}"}
            raise HttpError(
                403, "Resource not accessible by personal access token", headers=headers
            )

    def page(self, items):
        """The requested part of `items`, and the headers that lead to the next."""
        query = self.request.query
        size = min(int(query.get("per_page", 30)), self.github.largest_page)
        number = int(query.get("page", 1))
        headers = {}
        if number * size < len(items):
            # Like GitHub's, the link goes by id and names no last page.
            path = f"/repositories/{self.repo.id}/{self.request.path.split('/', self._depth)[-1]}"
            following = f"{self.github.url}{path}?{urlencode(query | {'page': number + 1})}"
            headers["Link"] = f'<{following}>; rel="next"'
        return items[(number - 1) * size : number * size], headers

    def listing(self, items, render, key=None):
        page, headers = self.page(items)
        body = [render(item) for item in page]
        return Response(200, {"total_count": len(items), key: body} if key else body, headers)

    @property
    def _depth(self):
        return 4 if self.request.path.startswith("/repos/") else 3


def with_id(items, number):
    return found(next((item for item in items if item.id == int(number)), None))


def found(thing):
    if thing is None:
        raise HttpError(404, "Not Found")
    return thing


def invalid(**error):
    return HttpError(422, "Validation Failed", errors=[{"code": "custom"} | error])
