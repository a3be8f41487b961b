"""Fill two JSON fields that early releases did not store, so that no code has to allow for that."""

from collections.abc import Callable
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

Json = dict[str, Any]
# How much of a long card name nvidia-smi's narrow table shows before its "...".
_CUT_LENGTH = 15


def _fill_excerpts(sighting: Json) -> bool:
    """The failing statements stand in for their functions, which would need a checkout to read."""
    expected = sighting["expected"]
    if sighting.get("excerpts") or not expected["sites"]:
        return False
    sighting["excerpts"] = [
        {
            "file": site["file"],
            "commit": expected["commit"],
            "first_line": site["first_line"],
            "lines": [site["statement"]],
        }
        for site in expected["sites"]
    ]
    return True


def _fill_device_as_logged(request: Json) -> bool:
    """Mark a card name that the log cut short. `device` is part of a digest, and stays as it is."""
    ci = request.get("evidence", {}).get("environment", {})
    is_cut = ci.get("family") == "cuda" and len(ci.get("device") or "") == _CUT_LENGTH
    if not is_cut or ci.get("device_as_logged"):
        return False
    ci["device_as_logged"] = ci["device"] + "..."
    return True


def _rewrite(table_name: str, column: str, fill: Callable[[Json], bool], **where: str) -> None:
    """Store each value that `fill` changes. Rows are read one at a time, since they are large."""
    keys: list[Any] = [sa.column(key) for key in ("investigation_id", "round", *where)]
    table, connection = sa.table(table_name, sa.column(column, sa.JSON), *keys), op.get_bind()
    for key in connection.execute(sa.select(*keys).filter_by(**where)).mappings().all():
        value = connection.execute(sa.select(table.c[column]).filter_by(**key)).scalar_one()
        if fill(value):
            connection.execute(table.update().filter_by(**key).values({column: value}))


def upgrade() -> None:
    _rewrite("failures", "sighting", _fill_excerpts)
    _rewrite("facts", "value", _fill_device_as_logged, name="request")
