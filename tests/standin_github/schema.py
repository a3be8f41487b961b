"""Checks one exchange against GitHub's published OpenAPI description."""

import json
import os
from functools import cache
from pathlib import Path

from jsonschema import Draft4Validator

# Any route can give these, though the description lists them only here and there.
_UNIVERSAL_STATUSES = {304, 401, 403, 404, 429, 500, 502, 503}
# Answers that GitHub is known to give and the description omits.
_OMITTED = {
    ("/repos/{owner}/{repo}/actions/jobs/{job_id}/logs", 410),
    ("/repos/{owner}/{repo}/actions/workflows/{workflow_id}/dispatches", 422),
    ("/repos/{owner}/{repo}/pulls/{pull_number}/comments/{comment_id}/replies", 422),
    ("/repos/{owner}/{repo}/pulls/comments/{comment_id}", 422),
}
# The description forbids these nulls, which GitHub gives for an outdated or a file's comment.
_NULLABLE = ("line", "original_line")
# A long list's items are all made alike, and checking each would be most of a test's time.
_ITEMS_CHECKED = 3


def schema_file():
    default = Path(__file__).parents[2] / ".cache/github-schema.json"
    return Path(os.environ.get("GITHUB_SCHEMA") or default)


def published_schema():
    """None where .ci/fetch-github-schema has not been run."""
    return _load(schema_file()) if schema_file().exists() else None


@cache
def _load(path):
    return Schema(json.loads(path.read_bytes(), object_hook=_without_nullable))


def _without_nullable(node):
    """OpenAPI 3.0 says "nullable" where JSON Schema wants a union."""
    if node.get("nullable") is not True:
        return node
    return {"anyOf": [{"type": "null"}, {k: v for k, v in node.items() if k != "nullable"}]}


def _sample(body):
    if isinstance(body, list):
        return [
            _sample(item) for item in body[: _ITEMS_CHECKED - 1] + body[_ITEMS_CHECKED - 1 :][-1:]
        ]
    if isinstance(body, dict):
        # It also forbids a search result's null body.
        nullable = ("body",) if "score" in body else _NULLABLE
        return {k: _sample(v) for k, v in body.items() if v is not None or k not in nullable}
    return body


class Schema:
    def __init__(self, document):
        self._document = document
        self._validator = Draft4Validator(document)

    def describes(self, method, template):
        return method.lower() in self._document["paths"].get(template, {})

    def breaches(self, template, request, response):
        if not self.describes(request.method, template):
            return ["GitHub has no such route"]
        operation = self._document["paths"][template][request.method.lower()]
        found = list(self._in_query(operation, request.query))
        if request.body:
            found += self._in_body("request", operation["requestBody"], request.json, closed=True)
        described = operation["responses"].get(str(response.status))
        if described is None:
            if (
                response.status not in _UNIVERSAL_STATUSES
                and (template, response.status) not in _OMITTED
            ):
                found.append(f"GitHub does not answer {response.status}")
        elif not isinstance(response.body, bytes):
            found += self._in_body("response", self._resolved(described), _sample(response.body))
        return found

    def _in_query(self, operation, query):
        parameters = map(self._resolved, operation.get("parameters", ()))
        known = {p["name"]: p["schema"] for p in parameters if p["in"] == "query"}
        # The cursor in GitHub's own links is not described.
        known["after"] = {}
        for name, value in query.items():
            if name not in known or value not in known[name].get("enum", [value]):
                yield f"query: {name}={value} is not accepted"

    def _in_body(self, side, described, body, closed=False):
        schema = described.get("content", {}).get("application/json", {}).get("schema", {})
        if closed and "properties" in schema:
            # GitHub ignores a misspelt field, so only this check would notice one.
            schema = schema | {"additionalProperties": False}
        errors = self._validator.evolve(schema=schema).iter_errors(body)
        return [f"{side}: {error.json_path}: {error.message[:200]}" for error in errors]

    def _resolved(self, node):
        if "$ref" not in node:
            return node
        kind, name = node["$ref"].split("/")[2:]
        return self._document["components"][kind][name]
