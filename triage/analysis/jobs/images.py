"""Match container images against an allowlist. Their names come from logs, so are untrusted."""

import re
from collections.abc import Iterable

_PART = r"[a-z0-9]+(?:(?:\.|__?|-+)[a-z0-9]+)*"
_REFERENCE = re.compile(
    rf"{_PART}(?::\d+(?=/))?(?:/{_PART})*(?::\w[\w.-]{{0,127}})?(?:@sha256:[0-9a-f]{{64}})?",
    re.ASCII,
)
LONGEST_NAME = 500


def is_allowed(image: str, patterns: Iterable[str]) -> bool:
    """Return whether the image's name is well formed and matches one of the patterns."""
    well_formed = len(image) <= LONGEST_NAME and _REFERENCE.fullmatch(image)
    return bool(well_formed) and any(_matches(image, pattern) for pattern in patterns)


def _matches(image: str, pattern: str) -> bool:
    """Match one pattern. In the registry `*` matches no dot: `acme*/ci` is not `acme.evil/ci`."""
    cut = pattern.find("/") + 1
    first = re.escape(pattern[:cut]).replace(r"\*", "[^/:@.]*")
    rest = re.escape(pattern[cut:]).replace(r"\*", "[^/:@]*")
    return bool(re.fullmatch(first + rest, image))
