"""A connection's limits on calls and on amounts, over sliding periods and across all workers."""

import math
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal

from sqlalchemy import BigInteger, delete, func, literal, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.connections.definition import MAX_AMOUNT, Connection, Limit
from pausegate.dispatch.ledger import DispatchRow
from pausegate.interpreter.expressions import moment_after
from pausegate.interpreter.failures import GuardFailure
from pausegate.interpreter.idempotency import value_at
from pausegate.interpreter.messages import HttpRequest
from pausegate.runs.context import now
from pausegate.store.tables import connections, usage

SCALE = 10_000


@dataclass(frozen=True)
class OverLimit:
    problem: str
    # None if no wait would help.
    until: datetime | None


async def spend(
    sql: AsyncConnection, connection: Connection, row: DispatchRow, request: HttpRequest, is_blind: bool
) -> OverLimit | None:
    """Count the row's next attempt, unless that would pass a limit. A safe repeat moves its amount to now."""
    if not connection.limits:
        return None
    amount = _amount_of(connection, request) if request.is_write else 0
    await sql.execute(select(connections.c.name).filter_by(name=connection.name).with_for_update())
    for limit in connection.limits:
        if over := await _check(sql, connection.name, limit, amount, None if is_blind else row.id):
            return over
    if not is_blind:
        await refund(sql, row)
    oldest = now() - max(_period(limit) for limit in connection.limits)
    await sql.execute(delete(usage).where(usage.c.connection == connection.name, usage.c.at <= oldest))
    spent = {
        "dispatch_id": row.id,
        "attempt": row.attempts + 1,
        "connection": connection.name,
        "at": now(),
        "amount": amount,
    }
    await sql.execute(usage.insert(), spent)
    return None


async def refund(sql: AsyncConnection, row: DispatchRow) -> None:
    """Its amount no longer counts. Its calls do."""
    if row.connection:
        await sql.execute(update(usage).filter_by(dispatch_id=row.id).values(amount=0))


async def _check(
    sql: AsyncConnection, name: str, limit: Limit, amount: int, but_for: str | None
) -> OverLimit | None:
    period = _period(limit)
    recent = (usage.c.connection == name) & (usage.c.at > now() - period)
    newest_first, problem = usage.c.at.desc(), f"The connection '{name}' is at its limit for {limit.per}"
    if limit.calls and (
        at := await sql.scalar(
            select(usage.c.at).where(recent).order_by(newest_first).offset(limit.calls - 1).limit(1)
        )
    ):
        return OverLimit(problem, at + period)
    if not (limit.amount and amount):
        return None
    if (room := math.floor(limit.amount * SCALE) - amount) < 0:
        return OverLimit(
            f"Its amount alone is above the limit of the connection '{name}' for {limit.per}", None
        )
    # The newest entry that has to leave the period before the amount fits.
    totals = (
        select(usage.c.at, func.sum(usage.c.amount).over(order_by=newest_first).label("total"))
        .where(recent, usage.c.dispatch_id != (but_for or ""))
        .subquery()
    )
    at = await sql.scalar(select(func.max(totals.c.at)).where(totals.c.total > literal(room, BigInteger)))
    return OverLimit(problem, at + period) if at else None


def _period(limit: Limit) -> timedelta:
    moment = now()
    return moment_after(limit.per, moment) - moment


def _amount_of(connection: Connection, request: HttpRequest) -> int:
    """A write whose amount cannot be read is not sent, or a typo would lift the limit."""
    if not any(limit.amount for limit in connection.limits):
        return 0
    amount = request.amount
    if amount is None and connection.amount_path:
        amount = value_at(request.sent_body, connection.amount_path)
    with suppress(ArithmeticError, ValueError):
        return math.ceil(min(abs(Decimal(str(amount))), Decimal(MAX_AMOUNT + 1)) * SCALE)
    raise GuardFailure(
        f"the connection '{connection.name}' limits amounts: give the node an 'amount' that is a number"
    )
