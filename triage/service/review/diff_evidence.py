"""Decide whether a diff shows, by itself, that a reviewer's request was met."""

import re

from triage.base.diffs import changed_lines

_CODE = r"`(?P<{}>[^`\n]+)`"
_OLD, _NEW = _CODE.format("old"), _CODE.format("new")
# The whole request must have one of these forms: any further word may ask for more.
_FORMS = (
    rf"(?:rename|change|replace) {_OLD} (?:to|with|by) {_NEW}",
    rf"use {_NEW} (?:here )?(?:instead of|rather than) {_OLD}",
    rf"(?:remove|drop|delete) (?:the )?{_OLD}",
    rf"(?:add|use) {_NEW}",
)
_FRAME = (
    r"(?:nit: *)?(?:(?:could|can) (?:you|we) )?(?:please,? )?(?:{})"
    r"(?: here)?(?: instead)?(?:,? please)?[.!?]*"
)


def _count(piece: str, patch: str, sign: str, ignoring: str = "") -> int:
    """Count a piece of code in a patch's added or removed lines, outside any `ignoring`."""
    rows = (text.replace(ignoring, "") for _, its, text in changed_lines(patch) if its == sign)
    # A comment that names it is not the thing itself.
    code = "\n".join(row if "#" in piece else row.partition("#")[0] for row in rows)
    start, end = (r"\b" * bool(re.match(r"\w", edge)) for edge in (piece[0], piece[-1]))
    return len(re.findall(start + re.escape(piece) + end, code))


def diff_shows(request: str, change: str, patch: str) -> bool:
    """Whether a request in plain words was met. `change` is the revision, `patch` the whole."""
    text = " ".join(request.split())
    matches = (re.fullmatch(_FRAME.format(form), text, re.IGNORECASE) for form in _FORMS)
    if (found := next(filter(None, matches), None)) is None:
        return False
    old, new = found.groupdict().get("old"), found.groupdict().get("new")
    if new and _count(new, change, "+") <= _count(new, change, "-"):
        return False
    if not old:
        return True
    ignoring = new if new and old in new else ""
    return _count(old, change, "-", ignoring) > 0 and _count(old, patch, "+", ignoring) == 0


def _rows(patch: str) -> set[str]:
    return {sign + text.rstrip() for _, sign, text in changed_lines(patch) if text.strip()}


def contains_change(patch: str, part: str) -> bool:
    """Whether a patch has every changed line of `part`."""
    return _rows(patch) >= _rows(part)


def shown_by(before: str, after: str) -> dict[str, list[str]]:
    """Return the lines that a revision put into the patch, and those that it took out."""
    old, new = _rows(before), _rows(after)
    return {"present": sorted(new - old), "absent": sorted(old - new)}


def quoted_in(request: str, patch: str) -> dict[str, list[str]]:
    """Return the lines of a patch that a request quotes, in the form of `shown_by`."""
    lines = [line.strip() for line in request.split("\n")]
    quoted = {*lines, *(line[1:].strip() for line in lines if line[:1] in ("+", "-"))}
    return {"present": sorted(row for row in _rows(patch) if row[1:].strip() in quoted)}


def still_shown(shown: dict[str, list[str]], patch: str) -> bool:
    """Whether a patch still agrees with a result of `shown_by`."""
    rows = _rows(patch)
    return rows.issuperset(shown.get("present", ())) and rows.isdisjoint(shown.get("absent", ()))
