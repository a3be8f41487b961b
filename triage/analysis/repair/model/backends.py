"""Ask the configured model for one patch."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import PurePath

from triage.analysis.diagnosis.case import Case
from triage.analysis.diagnosis.cause import Cause
from triage.analysis.repair.model import command
from triage.analysis.repair.model.prompt import prompt_for
from triage.analysis.repair.model.proposal import ModelProposal, RefusedPatch
from triage.analysis.repair.model.usage import ModelBudget, Usage, tokens_in
from triage.base.errors import InputError
from triage.base.settings import ModelSettings

MOST_NOTE_CHARACTERS = 4000
MOST_REASON_CHARACTERS = 400


def propose(
    case: Case,
    cause: Cause,
    evidence: str,
    refusals: Sequence[RefusedPatch],
    settings: ModelSettings,
    spent: Usage,
    spent_today: Usage,
    findings: Sequence[str] = (),
) -> ModelProposal:
    """Make one attempt. Limits, outages and faulty settings come back in `stopped`.

    `spent` is this investigation's usage so far, and `spent_today` that of all of them.
    """
    budget = ModelBudget(settings, spent, spent_today)
    try:
        backend = backend_for(settings)
        prompt = prompt_for(case, cause, evidence, refusals, findings, settings.prompt_characters)
        if limit := budget.refuses(Usage(input_tokens=tokens_in(prompt))):
            proposal = ModelProposal(stopped=limit, final=True)
        else:
            proposal = backend(case, prompt, budget)
    except InputError as error:
        proposal = ModelProposal(stopped=str(error), final=True)
    if proposal.patch in {refusal.patch for refusal in refusals}:
        proposal = replace(proposal, patch=None, stopped="it repeated a patch that was refused")
    return replace(
        proposal,
        model=PurePath(settings.command[0]).name if settings.command else settings.name or "",
        note=proposal.note.strip()[:MOST_NOTE_CHARACTERS].encode(errors="replace").decode(),
        stopped=proposal.stopped and " ".join(proposal.stopped.split())[:MOST_REASON_CHARACTERS],
    )


def backend_for(settings: ModelSettings) -> Callable[[Case, str, ModelBudget], ModelProposal]:
    """Return the backend that the settings choose, or raise InputError.

    A backend answers a prompt within the budget, and makes its patch with `changes.patch_for`.
    """
    if bool(settings.name) == bool(settings.command):
        raise InputError("set exactly one of model.name and model.command in triage.toml")
    if settings.command:
        return command.ask
    if find_spec("pydantic_ai") is None:
        raise InputError("model.name needs pydantic-ai; install triage with its extra: [model]")
    from triage.analysis.repair.model import hosted

    return hosted.ask
