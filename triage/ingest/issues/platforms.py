"""The `Platforms:` line, as upstream reads it, and the hardware that an issue points to."""

from collections.abc import Iterable

from triage.base.devices import Family

KNOWN = (
    *("asan", "dynamo", "inductor", "linux", "mac", "macos"),
    *("rocm", "slow", "win", "windows", "xpu"),
)
_HEADING = "platforms:"
_FAMILIES: tuple[Family, ...] = ("cuda", "rocm", "xpu", "mps")


def written_platforms(body: str) -> list[str]:
    """Every value on every `Platforms:` line, valid or not, even inside a code block."""
    lines = (line.strip().lower() for line in body.split("\n"))
    return split_values(
        ",".join(line.removeprefix(_HEADING) for line in lines if line.startswith(_HEADING))
    )


def split_values(text: str) -> list[str]:
    return list(dict.fromkeys(filter(None, (value.strip() for value in text.lower().split(",")))))


def known_platforms(values: Iterable[str]) -> tuple[str, ...]:
    """Upstream drops the rest; none left means all."""
    return tuple(value for value in dict.fromkeys(values) if value in KNOWN)


def family_meant(values: list[str], labels: Iterable[str]) -> Family | None:
    """The one device family that the platforms name or, failing that, the labels."""
    if len(values) == 1 and values[0] in _FAMILIES:
        return values[0]
    labelled = [family for family in ("rocm", "xpu") if f"module: {family}" in labels]
    return next((family for family in _FAMILIES if [family] == labelled), None)
