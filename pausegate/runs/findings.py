"""What is wrong with a run's workflow. A finding holds until the run takes its next turn."""

from enum import StrEnum

from sqlalchemy import ColumnElement, select
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.store.tables import findings, runs

AHEAD_OF_DATABASE = "Its workflow has finished in Temporal: the database may have been restored"


class Finding(StrEnum):
    LOST = "lost_in_temporal"
    CANNOT_REPLAY = "cannot_replay"


def is_current() -> ColumnElement[bool]:
    return (
        (findings.c.run_id == runs.c.id)
        & findings.c.head.is_not_distinct_from(runs.c.head)
        & runs.c.completed_at.is_(None)
    )


async def problem_found(sql: AsyncConnection, run_id: str) -> str | None:
    problem: str | None = await sql.scalar(
        select(findings.c.problem).where(is_current(), runs.c.id == run_id)
    )
    return problem
