"""Search a commit's Python files with `git grep`, which spares reading each file."""

from collections.abc import Iterable

from triage.base.git import Snapshot


def lines_with(snapshot: Snapshot, texts: Iterable[str]) -> dict[str, list[str]]:
    """Return, for each file, its lines that hold one of the texts."""
    patterns = [text for text in texts if text.strip() and text.isprintable()]
    if not patterns:
        return {}
    # The negative flags override a user's git configuration, which would change the layout.
    flags = ("-zIF", "--full-name", "--no-color", "--no-line-number", "--no-column")
    output = snapshot.repository.git(
        *("grep", *flags, "-f", "-", snapshot.commit, "--", "*.py"),
        stdin="\n".join(patterns) + "\n",
        allowed=(0, 1),
    )
    found: dict[str, list[str]] = {}
    for entry in output.split("\n"):
        place, separator, line = entry.partition("\0")
        if separator:
            found.setdefault(place.partition(":")[2], []).append(line)
    return found
