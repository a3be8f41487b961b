"""The records that go to a model's backend and come back from it."""

from dataclasses import dataclass, field

from triage.analysis.repair.model.usage import Usage


@dataclass(frozen=True)
class RefusedPatch:
    """An earlier patch, and the gate's reasons for refusing it."""

    patch: str
    reasons: tuple[str, ...]


@dataclass(frozen=True)
class ModelProposal:
    """A model's answer: a patch, or why there is none."""

    # A diff against main.
    patch: str | None = None
    # The model's own explanation: untrusted, and never one of the report's claims.
    note: str = ""
    usage: Usage = field(default_factory=Usage)
    model: str = ""
    # Why there is no patch. It may quote the provider or the model, so it is untrusted too.
    stopped: str | None = None
    # Asking again would not help.
    final: bool = False
