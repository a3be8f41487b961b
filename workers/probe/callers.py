"""Tell which calls are made for the project, as opposed to pytest or a library's own import."""

from __future__ import annotations

from collections.abc import Callable
from types import FrameType

# What these call is their own business, even if the project called them.
_BYSTANDERS = ("_pytest", "pluggy", "logging", "hypothesis", "freezegun", "importlib", "_frozen")
_DEEPEST = 30


def project_frame(frame: FrameType | None, in_tree: Callable[[str], object]) -> FrameType | None:
    """Return the nearest frame of the project, if `frame` is one or works for one."""
    for _ in range(_DEEPEST):
        if frame is None or in_tree(frame.f_code.co_filename):
            return frame
        if str(frame.f_globals.get("__name__")).startswith(_BYSTANDERS):
            break
        frame = frame.f_back
    return None
