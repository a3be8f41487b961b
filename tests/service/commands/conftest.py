# ruff: noqa: F401
from tests.service.approvals import review_of
from tests.service.conversations import conversation, either_way
from tests.service.reviews import review
from tests.warm_database import shared_engine, warm_database
