"""Text helpers that every layer shares."""

import re

_ESCAPE = re.compile(r"\x1b(?:\[[0-9;:?]*+[@-~]|\][^\x07\x1b]*+(?:\x07|\x1b\\)?)?")
# Control characters, and those that reverse the direction of text.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Log text with nothing left that a terminal would act on."""
    return _UNPRINTABLE.sub("", _ESCAPE.sub("", text))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def short_name(test: str) -> str:
    """A node id without its file."""
    return test.partition("::")[2].replace("::", ".", 1) or test
