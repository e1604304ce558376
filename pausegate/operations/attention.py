"""The runs that will not go on by themselves, or are late. All of it comes from SQL."""

from datetime import timedelta
from typing import Any, Literal, get_args

from sqlalchemy import ColumnElement, Select, and_, exists, func, literal, select
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.approvals.requests import Status
from pausegate.directory.callers import Action, Caller
from pausegate.dispatch.ledger import DispatchStatus
from pausegate.runs.context import Context, now
from pausegate.runs.findings import is_current
from pausegate.runs.inbox import IS_UNAPPLIED
from pausegate.runs.pauses import PauseStatus
from pausegate.runs.run import RunStatus
from pausegate.store.tables import (
    approval_requests,
    dismissals,
    dispatches,
    findings,
    inbox,
    pauses,
    runs,
)
from pausegate.views import Timestamp, View

Kind = Literal[
    "failed_after_decision",
    "unknown_outcome",
    "cannot_send",
    "no_approver",
    "overdue",
    "not_applied",
    "timer_late",
    "cannot_replay",
    "lost_in_temporal",
]

# A restart takes less, so what is later than this is stuck.
PATIENCE = timedelta(seconds=60)


class Item(View):
    kind: Kind
    run_id: str
    flow_name: str
    since: Timestamp
    problem: str
    node_id: str | None = None
    request_id: str | None = None
    dispatch_id: str | None = None


class Attention(View):
    counts: dict[str, int]
    items: list[Item]


async def needs_attention(context: Context, caller: Caller, only: Kind | None, limit: int) -> Attention:
    """Counts every kind, and lists the oldest `limit` of each."""
    caller.require_use(None, Action.READ_RUNS)
    async with context.database.snapshot() as sql:
        attention = Attention(counts=await count_attention(sql), items=[])
        for kind in get_args(Kind):
            if attention.counts[kind] and only in (None, kind):
                query = _query_for(kind).add_columns(runs.c.id.label("run_id"), runs.c.flow_name)
                rows = (await sql.execute(query.order_by("since").limit(limit))).mappings()
                attention.items += [_item(kind, dict(row)) for row in rows]
    return attention


async def count_attention(sql: AsyncConnection) -> dict[str, int]:
    counts = (
        select(func.count()).select_from(_query_for(kind).subquery()).scalar_subquery()
        for kind in get_args(Kind)
    )
    return dict(zip(get_args(Kind), (await sql.execute(select(*counts))).one(), strict=True))


def failed_after_decision() -> ColumnElement[bool]:
    requests = approval_requests.c
    return and_(
        runs.c.status == RunStatus.FAILED,
        runs.c.parent_id.is_(None),
        exists().where(
            requests.root_id == runs.c.id, requests.status.in_([Status.APPROVED, Status.REJECTED])
        ),
        ~exists().where(dismissals.c.run_id == runs.c.id, dismissals.c.failed_at == runs.c.completed_at),
    )


def _item(kind: Kind, row: dict[str, Any]) -> Item:
    return Item.model_validate(
        row | {"kind": kind, "problem": row.get("ending", {}).get("error") or row.get("problem") or ""}
    )


def _query_for(kind: Kind) -> Select[*tuple[Any, ...]]:
    requests, late = approval_requests.c, now() - PATIENCE
    pending = select(
        requests.created_at.label("since"), requests.node_id, requests.id.label("request_id")
    ).where(requests.run_id == runs.c.id, requests.status == Status.PENDING)
    write = dispatches.c
    calls = select(
        func.coalesce(write.attempted_at, write.created_at).label("since"),
        write.node_id,
        write.id.label("dispatch_id"),
        write.problem,
    ).where(write.run_id == runs.c.id)
    match kind:
        case "failed_after_decision":
            return select(runs.c.completed_at.label("since"), runs.c.ending).where(failed_after_decision())
        case "unknown_outcome":
            return calls.where(write.status == DispatchStatus.UNKNOWN)
        case "cannot_send":
            return calls.where(
                write.status == DispatchStatus.HELD,
                write.release_at.is_(None),
                write.brake.is_(None),
            )
        case "no_approver":
            return pending.add_columns(_says("Those who are asked cannot approve it by themselves")).where(
                requests.needs_admin
            )
        case "overdue":
            return pending.add_columns(_says("It has been escalated, and is still not decided")).where(
                requests.is_overdue
            )
        case "not_applied":
            return (
                select(
                    func.min(inbox.c.created_at).label("since"),
                    _says("It has not taken what was accepted for it"),
                )
                .where(
                    inbox.c.run_id == runs.c.id,
                    runs.c.completed_at.is_(None),
                    IS_UNAPPLIED,
                    inbox.c.created_at < late,
                )
                .group_by(runs.c.id)
            )
        case "timer_late":
            return select(
                pauses.c.due_at.label("since"), pauses.c.node_id, _says("Its timer has not fired")
            ).where(pauses.c.run_id == runs.c.id, pauses.c.status == PauseStatus.OPEN, pauses.c.due_at < late)
        case _:
            return select(findings.c.found_at.label("since"), findings.c.problem).where(
                is_current(), findings.c.kind == kind
            )


def _says(problem: str) -> Any:
    return literal(problem).label("problem")
