"""What is wrong with a run's workflow. A finding holds until the run takes its next turn."""

from dataclasses import dataclass
from enum import StrEnum

from sqlalchemy import ColumnElement, select
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.store.tables import findings, runs


class FindingKind(StrEnum):
    LOST = "lost_in_temporal"
    CANNOT_REPLAY = "cannot_replay"


@dataclass(frozen=True)
class Finding:
    kind: FindingKind
    problem: str
    # Temporal has seen steps that the database has lost.
    is_ahead: bool = False


def is_current() -> ColumnElement[bool]:
    return (
        (findings.c.run_id == runs.c.id)
        & findings.c.head.is_not_distinct_from(runs.c.head)
        & runs.c.completed_at.is_(None)
    )


async def finding_of(sql: AsyncConnection, run_id: str) -> Finding | None:
    query = select(findings.c.kind, findings.c.problem, findings.c.is_ahead).where(
        is_current(), runs.c.id == run_id
    )
    row = (await sql.execute(query)).first()
    return Finding(*row) if row else None
