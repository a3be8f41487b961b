"""A step's header in text copied from a job's web page, which has none of the `##[` marks."""

import re
from itertools import islice

from triage.ingest.logs.formats.ci_steps import begin_step
from triage.ingest.logs.runs.state import ParserState

_MOST_LINES = 300
_ENTRY = re.compile(r" +[A-Za-z_]\w*:(?: |$)| *env:$")


def on_copied_step(log: ParserState) -> None:
    """At the header's `shell:` line, which stands between the script and the variables."""
    script: list[str] = []
    for line in islice(log.scanner.backwards(), _MOST_LINES):
        if line.number < log.output_from:
            break
        script.insert(0, line.text)
        if line.text.startswith("Run "):
            break
    shell = log.scanner.read().text
    margin = shell[: shell.index("shell: ")] if "shell: " in shell else ""
    variables = log.scanner.read_until(lambda text: not _ENTRY.match(text), _MOST_LINES)
    title = script.pop(0) if script and script[0].startswith("Run ") else None
    lines = [f"##[group]{title}", *script] if title else []
    lines += [shell, *(line.text for line in variables)]
    begin_step(log, "".join(f"\n{text.removeprefix(margin)}" for text in lines).encode())
    log.output_from = log.scanner.number
    log.job.marks_lost = True
