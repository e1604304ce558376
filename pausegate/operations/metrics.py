"""Prometheus metrics. The gauges come from SQL, so any API process tells of the whole installation."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from prometheus_client import CollectorRegistry, Counter, Gauge, generate_latest
from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.dispatch.ledger import UNSETTLED, DispatchStatus
from pausegate.errors import StoreUnavailable
from pausegate.interpreter.messages import ALARMS, PauseKind
from pausegate.operations.attention import count_attention
from pausegate.operations.readiness import PARTS, missing_parts
from pausegate.runs.context import Context, now
from pausegate.runs.inbox import IS_UNAPPLIED
from pausegate.runs.pauses import PauseStatus
from pausegate.store.tables import dispatches, inbox, outbox, pauses

RECENT = timedelta(minutes=15)

_OF_PROCESS = CollectorRegistry()
REFUSALS = Counter("pausegate_refusals", "Calls that this process refused.", ["reason"], registry=_OF_PROCESS)


class _Scrape:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()

    def one(self, name: str, meaning: str, value: float) -> None:
        Gauge(f"pausegate_{name}", meaning, registry=self.registry).set(value)

    def each(self, name: str, meaning: str, label: str, values: Mapping[str, float]) -> None:
        gauge = Gauge(f"pausegate_{name}", meaning, [label], registry=self.registry)
        for key, value in values.items():
            gauge.labels(key).set(value)


async def exposition(context: Context) -> bytes:
    scrape, missing = _Scrape(), await missing_parts(context)
    try:
        if "database" not in missing:
            async with context.database.snapshot() as sql:
                await _measure(sql, scrape)
    except StoreUnavailable:
        missing.append("database")
    scrape.each(
        "ready", "Whether a run would find this part.", "part", {part: part not in missing for part in PARTS}
    )
    return generate_latest(scrape.registry) + generate_latest(_OF_PROCESS)


async def _measure(sql: AsyncConnection, scrape: _Scrape) -> None:
    kinds = dict.fromkeys((kind.value for kind in PauseKind if kind not in ALARMS), 0)
    is_open = (pauses.c.status == PauseStatus.OPEN) & pauses.c.kind.in_(kinds)
    rows = (
        await sql.execute(
            select(pauses.c.kind, func.count(), func.min(pauses.c.opened_at))
            .where(is_open)
            .group_by(pauses.c.kind)
        )
    ).all()
    scrape.each("open_pauses", "Pauses that are open.", "kind", kinds | {row[0]: row[1] for row in rows})
    scrape.each(
        "oldest_pause_seconds",
        "Age of the oldest open pause.",
        "kind",
        kinds | {row[0]: _age(row[2]) for row in rows},
    )

    unapplied = await sql.scalar(select(func.min(inbox.c.created_at)).where(IS_UNAPPLIED))
    scrape.one(
        "inbox_lag_seconds", "Age of the oldest accepted event that no run has taken.", _age(unapplied)
    )
    failing = await sql.scalar(select(func.count()).where(outbox.c.problem.is_not(None)))
    scrape.one("failing_notices", "Mails and webhook calls that are being tried again.", failing or 0)
    scrape.each("attention", "What needs an operator.", "kind", await count_attention(sql))

    counts = select(dispatches.c.status, func.count()).group_by(dispatches.c.status)
    unsettled = dict((await sql.execute(counts.where(dispatches.c.status.in_(UNSETTLED)))).all())
    scrape.each(
        "unsettled_dispatches", "Calls without an outcome.", "status", dict.fromkeys(UNSETTLED, 0) | unsettled
    )
    recent = dict((await sql.execute(counts.where(dispatches.c.created_at > now() - RECENT))).all())
    scrape.each(
        "recent_dispatches",
        "Calls asked for in the last 15 minutes.",
        "status",
        dict.fromkeys(DispatchStatus, 0) | recent,
    )


def _age(since: datetime | None) -> float:
    return max((now() - since).total_seconds(), 0) if since else 0
