"""A report's sentence inside a view. It marks its code spans, which JSON leaves out."""

from typing import Annotated

from pydantic import PlainSerializer

from triage.reports.document import plain

Prose = Annotated[str, PlainSerializer(plain, return_type=str)]
