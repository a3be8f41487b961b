"""The backend for a model behind an API, through pydantic-ai. Importing this takes seconds."""

import asyncio
import os
from dataclasses import dataclass, replace
from typing import Any

import pydantic_ai
from pydantic_ai import Agent, ModelRetry, NativeOutput, PromptedOutput, ToolOutput, UsageLimits
from pydantic_ai import exceptions as errors
from pydantic_ai.messages import ModelMessage, ModelMessagesTypeAdapter, ModelResponse
from pydantic_ai.models import Model, infer_model
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.usage import RunUsage

from triage.analysis.diagnosis.case import Case
from triage.analysis.repair.model.changes import Replacement, UnusableEdits, edited, patch_for
from triage.analysis.repair.model.proposal import ModelProposal
from triage.analysis.repair.model.tools import RepositoryTools
from triage.analysis.repair.model.usage import ModelBudget, Usage, tokens_in
from triage.base.errors import InputError
from triage.base.settings import ModelSettings

KEY_VARIABLE = "TRIAGE_MODEL_KEY"
CORRECTIONS = 2


@dataclass(frozen=True)
class ModelAnswer:
    """Why the edits remove the cause, and the edits. No edits if there is no sound fix."""

    explanation: str
    edits: list[Replacement]


class _LimitReached(Exception):
    pass


class _Metered(WrapperModel):
    """Checks the limits before each request; pydantic-ai's own act only once it is paid for."""

    def __init__(self, model: Model, budget: ModelBudget) -> None:
        super().__init__(model)
        self.budget = budget
        self.reported = RunUsage()
        self._guessed = Usage()

    def usage(self) -> Usage:
        own = self.reported
        cost = None if own.cost is None else float(own.cost)
        reported = Usage(own.requests, own.input_tokens, own.output_tokens, cost)
        return (reported + self._guessed).priced(self.budget.settings)

    async def request(self, messages: list[ModelMessage], *more: Any, **named: Any) -> Any:
        sent = tokens_in(ModelMessagesTypeAdapter.dump_json(messages))
        settings = self.budget.settings
        at_most = Usage(1, sent, settings.reply_tokens).priced(settings)
        if limit := self.budget.refuses(self.usage() + at_most):
            raise _LimitReached(limit)
        try:
            response: ModelResponse = await super().request(messages, *more, **named)
        except (asyncio.CancelledError, errors.ModelTimeoutError):
            # A request that we gave up on may be billed all the same.
            self._guessed += Usage(1, sent)
            raise
        # A server that reports no usage would otherwise never reach a limit.
        if not response.usage.total_tokens:
            self._guessed += Usage(0, sent, tokens_in(repr(response.parts)))
        return response


def ask(case: Case, prompt: str, budget: ModelBudget) -> ModelProposal:
    """Let the model read the source and answer with edits, within the budget."""
    # It would be printed in the middle of our progress.
    pydantic_ai.BANNER_ENABLED = False
    model = _Metered(connect(budget.settings), budget)
    try:
        proposal = asyncio.run(_converse(case, prompt, model))
    # Whatever a provider's client raises, the tokens so far have been paid for.
    except Exception as error:
        proposal = _stopped_by(error, budget.settings)
    return replace(proposal, usage=model.usage())


def connect(settings: ModelSettings) -> Model:
    """Return the configured model, or raise InputError."""
    assert settings.name
    try:
        if settings.url is None:
            return infer_model(settings.name)
        from pydantic_ai.models.openai import OpenAIChatModel
        from pydantic_ai.providers.openai import OpenAIProvider

        # Without a key of its own, the client would send OPENAI_API_KEY to this other server.
        provider = OpenAIProvider(settings.url, os.environ.get(KEY_VARIABLE) or "none")
        return OpenAIChatModel(settings.name, provider=provider)
    except (errors.UserError, ImportError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"cannot use model.name, see docs/repairs.md: {cause}") from None


async def _converse(case: Case, prompt: str, model: _Metered) -> ModelProposal:
    settings, reader = model.budget.settings, RepositoryTools(case.main)
    modes: dict[str, Any] = {"tool": ToolOutput, "native": NativeOutput, "prompted": PromptedOutput}
    agent: Agent[None, ModelAnswer] = Agent(
        model,
        output_type=modes[settings.output](ModelAnswer, name="answer"),
        tools=[reader.read_file, reader.search, reader.list_folder] if settings.tools else [],
        retries=CORRECTIONS,
        model_settings={"max_tokens": settings.reply_tokens},
    )

    def patch_of(answer: ModelAnswer) -> str:
        return patch_for(case, edited(case.main, answer.edits), settings)

    @agent.output_validator
    async def usable(answer: ModelAnswer) -> ModelAnswer:
        try:
            if answer.edits:
                patch_of(answer)
        except UnusableEdits as error:
            raise ModelRetry(str(error)) from None
        return answer

    limits = UsageLimits(request_limit=settings.requests)
    async with asyncio.timeout(settings.seconds), agent:
        answer = (await agent.run(prompt, usage=model.reported, usage_limits=limits)).output
    if not answer.edits:
        return ModelProposal(note=answer.explanation, stopped="it saw no sound fix", final=True)
    return ModelProposal(patch_of(answer), answer.explanation)


def _stopped_by(error: Exception, settings: ModelSettings) -> ModelProposal:
    match error:
        case _LimitReached():
            return ModelProposal(stopped=str(error), final=True)
        case errors.UsageLimitExceeded():
            return ModelProposal(
                stopped=f"no answer in {settings.requests} requests (model.requests)"
            )
        case TimeoutError():
            return ModelProposal(stopped=f"no answer in {settings.seconds:g} s (model.seconds)")
        case errors.ModelHTTPError(status_code=401 | 403):
            # Not the server's words, which may quote the key.
            return ModelProposal(
                stopped="the provider refused the key; see docs/repairs.md", final=True
            )
        case errors.ModelHTTPError(status_code=status):
            temporary = status in (408, 409, 429) or status >= 500
            reason = f"the provider answered with status {status}: {error.body}"
            return ModelProposal(stopped=reason, final=not temporary)
        case errors.OutputTokenLimitExceeded():
            return ModelProposal(stopped="its reply was cut short (model.reply_tokens)")
        case errors.UnexpectedModelBehavior():
            detail = error.__cause__ if isinstance(error.__cause__, ModelRetry) else error.message
            return ModelProposal(stopped=f"it gave no usable edit: {detail}")
    reason = f"the provider failed: {type(error).__name__}: {error}"
    return ModelProposal(stopped=reason, final=isinstance(error, errors.UserError))
