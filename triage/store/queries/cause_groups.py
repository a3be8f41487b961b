"""Tests grouped by the polluter, the culprit or the signature that they share."""

from dataclasses import dataclass

import sqlalchemy as sql
from sqlalchemy.orm import Session

from triage.store.tables.summaries import SummaryRow

PAGE_SIZE = 30
MOST_MEMBERS = 6


@dataclass(frozen=True)
class GroupMember:
    """One test of a group."""

    id: int
    name: str
    status: str


@dataclass(frozen=True)
class CauseGroup:
    """Tests that share a cause. `kind` is polluter, culprit or signature.

    /api/investigations?group=KEY lists its investigations, of which one may hold several tests.
    """

    key: str
    kind: str
    label: str
    tests: int
    # The first few.
    members: list[GroupMember]


@dataclass(frozen=True)
class CauseGroups:
    """One page of groups, the largest first. `total` counts the groups on all pages."""

    total: int
    # Tests with no failure on record.
    ungrouped: int
    groups: list[CauseGroup]


def cause_groups_page(session: Session, page: int) -> CauseGroups:
    row, size = SummaryRow, sql.func.count()
    largest = (
        sql.select(row.group_key, size)
        .where(row.group_key.is_not(None))
        .group_by(row.group_key)
        .order_by(size.desc(), sql.func.min(row.group_kind), sql.func.min(row.investigation_id))
    )
    sizes = dict(session.execute(largest.limit(PAGE_SIZE).offset((page - 1) * PAGE_SIZE)).all())
    place = sql.func.row_number().over(partition_by=row.group_key, order_by=row.investigation_id)
    ranked = sql.select(row.investigation_id, place.label("place")).where(row.group_key.in_(sizes))
    numbered = ranked.subquery()
    first = sql.select(numbered.c.investigation_id).where(numbered.c.place <= MOST_MEMBERS)
    members = sql.select(row).where(row.investigation_id.in_(first)).order_by(row.investigation_id)
    groups: dict[str | None, CauseGroup] = {}
    for each in session.scalars(members):
        key, kind, label = each.group_key or "", each.group_kind or "", each.group_label or ""
        group = groups.setdefault(key, CauseGroup(key, kind, label, sizes[key], []))
        group.members.append(GroupMember(each.investigation_id, each.name, each.status))
    total = session.scalar(sql.select(sql.func.count(row.group_key.distinct())))
    apart = session.scalar(sql.select(size).where(row.group_key.is_(None), row.state != "verify"))
    return CauseGroups(total or 0, apart or 0, [groups[key] for key in sizes])
