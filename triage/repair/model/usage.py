"""What a model has cost, and whether it may be asked again."""

from dataclasses import dataclass

from triage.settings import ModelSettings

# Fewer than in most text, so that a guess errs towards stopping early.
CHARACTERS_PER_TOKEN = 3


@dataclass(frozen=True)
class Usage:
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


@dataclass(frozen=True)
class Allowance:
    settings: ModelSettings
    spent: Usage
    spent_today: Usage

    def refuses(self, more: Usage) -> str | None:
        """The limit that spending `more` would pass, and how to raise it."""
        for scope, key, spent in (
            ("an investigation", "investigation", self.spent + more),
            ("a day", "daily", self.spent_today + more),
        ):
            tokens, cost = (getattr(self.settings, f"{key}_{unit}") for unit in ("tokens", "cost"))
            if spent.tokens > tokens:
                return f"the limit of {tokens:,} tokens {scope} is reached (model.{key}_tokens)"
            if (spent.cost or 0) >= cost:
                return f"the limit of ${cost:,.2f} {scope} is reached (model.{key}_cost)"
        return None


def tokens_in(text: str | bytes) -> int:
    return -(-len(text) // CHARACTERS_PER_TOKEN)
