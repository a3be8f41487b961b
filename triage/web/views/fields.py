"""Annotations that say how a view's field appears in the API, whose bodies the views are."""

from typing import Annotated, TypeVar

from pydantic import Field, PlainSerializer

from triage.base.document import plain

T = TypeVar("T")

# A report's sentence. It marks its code spans, which JSON leaves out.
Prose = Annotated[str, PlainSerializer(plain, return_type=str)]
# Presentation, which may change with the page. Any other field is kept for ever.
PageOnly = Annotated[T, Field(exclude=True)]
