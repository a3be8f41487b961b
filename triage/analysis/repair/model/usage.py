"""Count what a model has cost, and decide whether it may be asked again."""

from dataclasses import dataclass, replace

from triage.base.settings import ModelSettings

# Fewer than in most text, so that a guess errs towards stopping early.
CHARACTERS_PER_TOKEN = 3


@dataclass(frozen=True)
class Usage:
    """Requests, tokens and cost, added up."""

    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    # US dollars, for the requests whose price is known; None if none has one.
    cost: float | None = None

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        costs = [cost for cost in (self.cost, other.cost) if cost is not None]
        return Usage(
            self.requests + other.requests,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            sum(costs) if costs else None,
        )

    def priced(self, settings: ModelSettings) -> "Usage":
        """Return the usage with its cost by the configured prices, if there are any."""
        if (prices := settings.prices) is None:
            return self
        millionths = self.input_tokens * prices[0] + self.output_tokens * prices[1]
        return replace(self, cost=millionths / 1e6)


@dataclass(frozen=True)
class ModelBudget:
    """The limits on a model, and what this investigation and all of today's have spent."""

    settings: ModelSettings
    spent: Usage
    spent_today: Usage

    def refuses(self, more: Usage) -> str | None:
        """Name the limit that spending `more` would pass, and its setting."""
        own = _limit_passed(self.settings, "investigation", "an investigation", self.spent + more)
        return own or _daily_limit(self.settings, self.spent_today, more)


def used_up_today(settings: ModelSettings, spent_today: Usage) -> str | None:
    """Name the daily limit that leaves no room for another first request, if any."""
    # Limits that allow nothing at all are a way to do without a model.
    if not (settings.configured and spent_today.requests):
        return None
    first = Usage(1, settings.prompt_characters // CHARACTERS_PER_TOKEN, settings.reply_tokens)
    return _daily_limit(settings, spent_today, first.priced(settings))


def _daily_limit(settings: ModelSettings, spent: Usage, more: Usage) -> str | None:
    if settings.command and spent.requests >= settings.daily_commands:
        most = settings.daily_commands
        return f"the limit of {most} runs a day is reached (model.daily_commands)"
    return _limit_passed(settings, "daily", "a day", spent + more)


def _limit_passed(settings: ModelSettings, key: str, scope: str, spent: Usage) -> str | None:
    tokens, cost = (getattr(settings, f"{key}_{unit}") for unit in ("tokens", "cost"))
    if spent.tokens > tokens:
        return f"the limit of {tokens:,} tokens {scope} is reached (model.{key}_tokens)"
    if (spent.cost or 0) >= cost:
        return f"the limit of ${cost:,.2f} {scope} is reached (model.{key}_cost)"
    return None


def tokens_in(text: str | bytes) -> int:
    """Estimate the tokens of a text."""
    return -(-len(text) // CHARACTERS_PER_TOKEN)
