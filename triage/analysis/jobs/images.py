"""Whether a container image is on an allowlist. A log names the image: trust none."""

import re
from collections.abc import Iterable

_PART = r"[a-z0-9]+(?:(?:\.|__?|-+)[a-z0-9]+)*"
_REFERENCE = re.compile(
    rf"{_PART}(?::\d+(?=/))?(?:/{_PART})*(?::\w[\w.-]{{0,127}})?(?:@sha256:[0-9a-f]{{64}})?",
    re.ASCII,
)
LONGEST_NAME = 500


def is_allowed(image: str, patterns: Iterable[str]) -> bool:
    well_formed = len(image) <= LONGEST_NAME and _REFERENCE.fullmatch(image)
    return bool(well_formed) and any(_matches(image, pattern) for pattern in patterns)


def _matches(image: str, pattern: str) -> bool:
    """In the first part `*` matches no dot, or `acme*/ci` would let in `acme.example.com/ci`."""
    cut = pattern.find("/") + 1
    first = re.escape(pattern[:cut]).replace(r"\*", "[^/:@.]*")
    rest = re.escape(pattern[cut:]).replace(r"\*", "[^/:@]*")
    return bool(re.fullmatch(first + rest, image))
