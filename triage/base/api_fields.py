"""Annotations that say how a dataclass's field appears in the dashboard's JSON API."""

from typing import Annotated, TypeVar

from pydantic import Field, PlainSerializer

from triage.base.document import plain

T = TypeVar("T")

# A report's sentence. It marks its code spans, which JSON leaves out.
Prose = Annotated[str, PlainSerializer(plain, return_type=str)]
# Left out of the API, so it may change. Every other field must stay.
PageOnly = Annotated[T, Field(exclude=True)]
