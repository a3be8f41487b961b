"""Dataclasses to JSON values and back. Defaults are left out, so new fields change no digest."""

import hashlib
import json
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter

T = TypeVar("T")


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def dump(value: object) -> Any:
    kind: Any = type(value)
    plain = _adapter(kind).dump_python(value, exclude_defaults=True)
    # Through the standard encoder, which keeps the stray bytes that a source file may hold.
    return json.loads(json.dumps(plain))


def load(kind: type[T], value: object) -> T:
    key: Any = kind
    loaded: T = _adapter(key).validate_python(value)
    return loaded


def digest(*values: object) -> str:
    text = json.dumps([dump(value) for value in values], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:24]
