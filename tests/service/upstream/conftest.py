# ruff: noqa: F401
from tests.service.approvals import review_of
from tests.warm_database import shared_engine, warm_database
