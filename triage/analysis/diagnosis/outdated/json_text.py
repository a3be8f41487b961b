"""Change some values of a JSON file, and leave the rest of its text as it is."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from triage.analysis.diagnosis.findings import TextEdit

_FILLER = re.compile(r"[\s,:\ufeff]*")
_DECODER = json.JSONDecoder()


@dataclass(frozen=True)
class JsonNode:
    """A JSON value, and its span in the text."""

    value: Any
    start: int
    end: int
    # By key or by index.
    children: dict[Any, "JsonNode"]

    def walk(self) -> Iterator["JsonNode"]:
        yield self
        for child in self.children.values():
            yield from child.walk()


def parse(text: str) -> JsonNode | None:
    """Return the root of a JSON text, or None if it is not JSON."""
    try:
        json.loads(text.removeprefix("\ufeff"))
        return _node_at(text, 0)
    except (ValueError, RecursionError):
        return None


def _skipped(text: str, at: int) -> int:
    filler = _FILLER.match(text, at)
    return filler.end() if filler else at


def _node_at(text: str, at: int) -> JsonNode:
    start = _skipped(text, at)
    value, end = _DECODER.raw_decode(text, start)
    children: dict[Any, JsonNode] = {}
    at = start + 1
    while isinstance(value, dict | list) and (at := _skipped(text, at)) < end - 1:
        key, at = _DECODER.raw_decode(text, at) if isinstance(value, dict) else (len(children), at)
        children[key] = _node_at(text, at)
        at = children[key].end
    return JsonNode(value, start, end, children)


def edits_for(file: str, text: str, old: JsonNode, new: Any) -> Iterator[TextEdit]:
    """Yield the smallest edits that turn `old` into `new`; TypeError if JSON cannot hold it."""
    if old.value == new:
        return
    if type(old.value) is type(new) and isinstance(new, dict | list):
        items = new if isinstance(new, dict) else dict(enumerate(new))
        if items.keys() == old.children.keys():
            for key, child in old.children.items():
                yield from edits_for(file, text, child, items[key])
            return
    yield TextEdit(file, old.start, old.end, _like(text, old, new))


def _like(text: str, old: JsonNode, new: Any) -> str:
    written = text[old.start : old.end]
    step = re.search(r"\n([ \t]+)", text)
    compact = bool(re.search(r'":\S', text)) and '": ' not in text
    spread = step and ("\n" in written or not old.children)
    dumped = json.dumps(
        _in_order_of(old.value, new),
        indent=step[1] if step and spread else None,
        separators=(",", ":") if compact else None,
        ensure_ascii=text.isascii(),
    )
    line = text[text.rfind("\n", 0, old.start) + 1 : old.start]
    indent = line[: len(line) - len(line.lstrip(" \t"))]
    return dumped.replace("\n", ("\r\n" if "\r\n" in text else "\n") + indent)


def _in_order_of(old: Any, new: Any) -> Any:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    keys = [key for key in old if key in new] + [key for key in new if key not in old]
    if len(old) > 1 and list(old) == sorted(old):
        keys.sort(key=str)
    return {key: _in_order_of(old.get(key), new[key]) for key in keys}
