"""Convert dataclasses to and from JSON. Defaults are left out, so a new field changes no digest."""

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
    """Return a value as plain JSON data, without the fields that have their defaults."""
    kind: Any = type(value)
    plain = _adapter(kind).dump_python(value, exclude_defaults=True)
    # Use the standard encoder, which keeps the stray bytes that a source file may hold.
    return json.loads(json.dumps(plain))


def load(kind: type[T], value: object) -> T:
    """Validate JSON data as an instance of `kind`."""
    key: Any = kind
    loaded: T = _adapter(key).validate_python(value)
    return loaded


def digest(*values: object) -> str:
    """Return a short, stable hash of the values' JSON."""
    text = json.dumps([dump(value) for value in values], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:24]
