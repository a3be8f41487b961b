"""Normalise an issue's JSON, from GitHub's REST API or from `gh issue view --json`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from triage.base.errors import InputError

_ISSUE_URL = re.compile(
    r"https?://(?:www\.)?([\w.:-]+)(?:(?:/api/v3)?/repos)?/([\w.-]+/[\w.-]+)/issues/(\d{1,12})\b",
    re.ASCII,
)
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


@dataclass(frozen=True)
class IssueFields:
    """An issue's fields, with line ends normalised and values of the wrong type dropped."""

    title: str
    body: str
    labels: frozenset[str]
    # Newest first.
    comments: tuple[str, ...]
    number: int | None
    url: str | None
    repository: str | None
    site: str | None


def fields_of(raw: Mapping[str, Any], comments: Sequence[Mapping[str, Any]] = ()) -> IssueFields:
    """Extract the fields from an issue's JSON. Only the title is required."""
    if not isinstance(raw.get("title"), str):
        raise InputError("the JSON has no title, so is not an issue; save its title and body")
    addresses = (_ISSUE_URL.match(_text(raw.get(key)).strip()) for key in ("html_url", "url"))
    address = next(filter(None, addresses), None)
    labels = (
        each.get("name") if isinstance(each, Mapping) else each for each in _list(raw, "labels")
    )
    entries = [each for each in comments or _list(raw, "comments") if isinstance(each, Mapping)]
    entries.sort(key=lambda each: _text(each.get("created_at") or each.get("createdAt")))
    return IssueFields(
        title=_text(raw["title"]).strip(),
        body=_text(raw.get("body")),
        labels=frozenset(_text(label).lower() for label in labels),
        comments=tuple(_text(each.get("body")) for each in reversed(entries)),
        number=_number(raw.get("number")) or (int(address[3]) if address else None),
        url=address[0] if address else None,
        repository=address[2] if address else None,
        site=address[1].lower() if address else None,
    )


def _text(value: object) -> str:
    if not isinstance(value, str):
        return ""
    return _UNSTORABLE.sub("\ufffd", re.sub(r"\r\r?\n|\r", "\n", value).replace("\ufeff", ""))


def _list(raw: Mapping[str, Any], key: str) -> list[Any]:
    value = raw.get(key)
    return value if isinstance(value, list) else []


def _number(value: object) -> int | None:
    digits = re.fullmatch(r"\s*#?([0-9]{1,12})(?:\.0)?\s*", str(value))
    return int(digits[1]) if digits else None
