"""Pickle a call's arguments as text. Only the probe unpickles it; triage passes it on unread."""

from __future__ import annotations

import base64
import importlib
import io
import marshal
import pickle
import types
import zlib
from typing import Any

MOST_BYTES = 256 << 10


class _Bounded(io.BytesIO):
    def write(self, data: Any) -> int:
        if self.tell() + memoryview(data).nbytes > MOST_BYTES:
            raise pickle.PicklingError("too large")
        return super().write(data)


def pack(value: Any, made: dict[int, int]) -> tuple[str, set[int]]:
    """Return the text, and the earlier calls that it refers to.

    `made` maps an object's id to the call that made it. Each version of the code then makes the
    object in its own way.
    """
    used = set()

    class Packer(pickle.Pickler):
        def persistent_id(self, item: Any) -> Any:
            if id(item) in made:
                used.add(made[id(item)])
                return made[id(item)]
            is_local = type(item) is types.FunctionType and "<" in item.__qualname__
            if is_local and not item.__closure__:
                return marshal.dumps(item.__code__), item.__module__, item.__defaults__
            return None

    buffer = _Bounded()
    Packer(buffer, 4).dump(value)
    return base64.b64encode(zlib.compress(buffer.getvalue())).decode(), used


def unpack(text: str, made: Any) -> Any:
    """Read packed text back. `made[number]` is the object that an earlier call made."""

    class Unpacker(pickle.Unpickler):
        def persistent_load(self, key: Any) -> Any:
            if isinstance(key, int):
                return made[key]
            code, module, defaults = key
            names = vars(importlib.import_module(module))
            return types.FunctionType(marshal.loads(code), names, None, defaults)

    return Unpacker(io.BytesIO(zlib.decompress(base64.b64decode(text)))).load()
