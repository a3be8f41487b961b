"""Turn PyTorch's published lists of disabled tests and jobs back into their issues."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from triage.ingest.issues.model import Issue
from triage.ingest.issues.parser import parse_issue


def is_published_list(document: Mapping[str, Any]) -> bool:
    return bool(document) and all(
        isinstance(entry, list) and _url(entry) for entry in document.values()
    )


def published_issues(document: Mapping[str, Any]) -> list[Issue]:
    """Return a list's issues, merging the entries that share one.

    An entry is `[number, url, platforms]`, CI's `[url, platforms]`, or a job's six values.
    """
    issues: dict[str | None, Issue] = {}
    for name, entry in document.items():
        platforms = entry[-1] if isinstance(entry[-1], list) else []
        body = "Platforms: " + ", ".join(map(str, platforms)) if platforms else ""
        issue = parse_issue({"title": f"DISABLED {name}", "body": body, "html_url": _url(entry)})
        if first := issues.get(_url(entry)):
            issue = replace(
                first,
                tests=first.tests + issue.tests,
                warnings=tuple(dict.fromkeys(first.warnings + issue.warnings)),
                family=first.family if first.family == issue.family else None,
            )
        issues[_url(entry)] = issue
    return list(issues.values())


def _url(entry: list[Any]) -> str | None:
    return next((value for value in entry if isinstance(value, str) and "/issues/" in value), None)
