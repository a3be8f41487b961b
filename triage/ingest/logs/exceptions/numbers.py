"""Extract actual and expected values and tolerances from a failure's message."""

import math
import re
from typing import Any

from triage.ingest.logs.model import Numbers

_NUMBER = r"[-+]?(?:(?:\d++(?:\.\d*+)?|\.\d++)(?:[eE][-+]?\d++)?|inf|nan)"
# NumPy and PyTorch scalars show their type around the value.
_VALUE = r"(?:(?:np\.\w+|tensor|array)\()?<{}>(?:, [^()]{{0,80}})?\)?"
_ACTUAL, _EXPECTED = _VALUE.format("actual"), _VALUE.format("expected")
_UP_TO = r"(?:[^\n]{{0,200}}?\(up to <{}_allowed> allowed)?"

# A word without which the pattern is not worth compiling, and the pattern, in which <name> is a
# number that fills that field. The first to give a field wins.
_PATTERNS = (
    # torch.testing
    ("Expected", r"Expected <expected> but got <actual>"),
    (
        "bsolute",
        "(?:Greatest a|A)bsolute difference: <absolute_difference>" + _UP_TO.format("absolute"),
    ),
    (
        "elative",
        "(?:Greatest r|R)elative difference: <relative_difference>" + _UP_TO.format("relative"),
    ),
    ("With rtol", r"With rtol=<relative_allowed> and atol=<absolute_allowed>,"),
    (" vs. ", r"greatest difference was <absolute_difference> \(<actual> vs\. <expected>\)"),
    # numpy.testing
    ("tolerance", r"Not equal to tolerance rtol=<relative_allowed>, atol=<absolute_allowed>"),
    ("Max ", r"Max absolute difference(?: among violations)?: <absolute_difference>"),
    ("Max ", r"Max relative difference(?: among violations)?: <relative_difference>"),
    ("ACTUAL", rf"(?m)^ *ACTUAL: {_ACTUAL}$"),
    ("DESIRED", rf"(?m)^ *DESIRED: {_EXPECTED}$"),
    # pytest.approx
    ("Obtained", rf"Obtained: {_ACTUAL}\s+Expected: <expected> ± <absolute_allowed>"),
    ("±", rf"\Aassert {_ACTUAL} == <expected> ± <absolute_allowed>"),
    ("±", rf"\Aassert <expected> ± <absolute_allowed> == {_ACTUAL}"),
    # unittest, and plain assert
    ("delta", rf"\A{_ACTUAL} != {_EXPECTED} within <absolute_allowed> delta"),
    ("difference)", r" (?:delta|places) \(<absolute_difference> difference\)"),
    ("!=", rf"\A{_ACTUAL} != {_EXPECTED}(?= |\n|\Z)"),
    (" than ", rf"\A{_ACTUAL} not (?:less|greater) than(?: or equal to)? {_EXPECTED}(?= |\n|\Z)"),
    ("assert ", rf"(?m)^assert {_ACTUAL} (?:==|[<>]=?) {_EXPECTED}$"),
)
_SAMPLE = r"(?:Caused by [\w ]{1,20} at index |PYTORCH_OPINFO_SAMPLE_INPUT_INDEX=)([0-9]{1,9})"
_PLACES = r" within ([0-9]{1,2}) places"
_DECIMALS = r"not almost equal to ([0-9]{1,2}) decimals"
_BENCHMARK = (
    r"actual result <actual> is <percent>% (?:higher|lower) than expected <expected>"
    r" \D{0,4}?<margin>%"
)


def numbers_in(message: str) -> Numbers:
    """Return a message's values. Unless it says which is which, the left one is `actual`."""
    sample_index = sample_index_in(message)
    message = message[:20_000].strip().removeprefix("AssertionError: ")
    values: dict[str, float] = {}
    for word, pattern in _PATTERNS:
        if word in message:
            values = _find(pattern, message) | values
    if places := re.search(_PLACES, message):
        values.setdefault("absolute_allowed", float(f"0.5e-{places[1]}"))
    if decimals := re.search(_DECIMALS, message):
        values.setdefault("absolute_allowed", float(f"1.5e-{decimals[1]}"))
    if "actual result" in message and (benchmark := _find(_BENCHMARK, message)):
        values["relative_difference"] = round(abs(benchmark.pop("percent")) / 100, 10)
        values["relative_allowed"] = round(abs(benchmark.pop("margin")) / 100, 10)
        values |= benchmark
    if "absolute_allowed" in values and {"actual", "expected"} <= values.keys():
        values.setdefault("absolute_difference", abs(values["actual"] - values["expected"]))
    # JSON has no NaN or infinity, and no tolerance covers them.
    finite: dict[str, Any] = {name: value for name, value in values.items() if math.isfinite(value)}
    return Numbers(sample_index=sample_index, **finite)


def sample_index_in(message: str) -> int | None:
    """Return the index of the OpInfo sample input that failed."""
    found = re.search(_SAMPLE, message)
    return int(found[1]) if found else None


def _find(pattern: str, message: str) -> dict[str, float]:
    filled = re.sub(r"<([a-z_]+)>", lambda name: f"(?P<{name[1]}>{_NUMBER})", pattern)
    found = re.search(filled, message, re.ASCII)
    return {name: float(text) for name, text in found.groupdict().items() if text} if found else {}
