"""The backend for a coding agent's command. A runner starts it, and returns what it changed."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from triage.analysis.diagnosis.case import Case
from triage.analysis.jobs.agent import RunAgent
from triage.analysis.repair.model.changes import UnusableEdits, patch_for
from triage.analysis.repair.model.proposal import ModelProposal
from triage.analysis.repair.model.usage import ModelBudget, Usage, tokens_in

CLOSING = "\nEdit the files in the current folder, commit nothing, and end with your explanation.\n"


def ask(case: Case, prompt: str, budget: ModelBudget) -> ModelProposal:
    """Have the agent edit a checkout, and make a patch of its changes."""
    settings = budget.settings
    work = case.run(
        RunAgent(
            case.plain.commit,
            prompt + CLOSING,
            settings.command,
            settings.variables,
            settings.readable,
            settings.seconds,
            attempt=budget.spent.requests,
        )
    )
    if not work.started:
        return ModelProposal(stopped=work.problem, final=True)
    note, usage = read_output(work.output, prompt)
    if work.problem:
        return ModelProposal(None, note, usage, stopped=work.problem)
    try:
        return ModelProposal(patch_for(case, work.files, settings), note, usage)
    except UnusableEdits as error:
        reason = f"it gave no usable edit: {error}"
        return ModelProposal(None, note, usage, stopped=reason, final=not work.files)


def read_output(output: str, prompt: str) -> tuple[str, Usage]:
    """Read the explanation and the usage, from Claude Code's or Codex's JSON, or from text."""
    note, usage = output[-4000:], Usage(requests=1)
    for event in _events(output):
        said = event.get("result") or _table(event, "item").get("text")
        note = said if isinstance(said, str) else note
        counts = _table(event, "usage")
        cached = ("cache_creation_input_tokens", "cache_read_input_tokens")
        sent = sum(int(_amount(counts, key) or 0) for key in ("input_tokens", *cached))
        received = int(_amount(counts, "output_tokens") or 0)
        usage += Usage(0, sent, received, _amount(event, "total_cost_usd"))
    if not usage.tokens:
        usage += Usage(0, tokens_in(prompt), tokens_in(note))
    return note, usage


def _events(output: str) -> Iterator[dict[str, Any]]:
    for texts in ([output], output.split("\n")):
        values = []
        for text in texts:
            with suppress(ValueError, RecursionError):
                values.append(json.loads(text))
        if values:
            yield from (value for value in values if isinstance(value, dict))
            return


def _table(event: dict[str, Any], key: str) -> dict[str, Any]:
    value = event.get(key)
    return value if isinstance(value, dict) else {}


def _amount(table: dict[str, Any], key: str) -> float | None:
    """Read a figure, unless it is negative or endless, which would undo the limits."""
    value = table.get(key)
    return value if isinstance(value, int | float) and 0 <= value < 1e12 else None
