# ruff: noqa: F401
from tests.service.conversations import conversation, either_way
