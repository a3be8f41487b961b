"""The base of every table in triage.toml."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """A table of triage.toml: immutable, and unknown keys are errors."""

    model_config = ConfigDict(extra="forbid", frozen=True)
