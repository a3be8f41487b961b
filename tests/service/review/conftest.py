# ruff: noqa: F401
from tests.service.reviews import review
