"""Delivers queued mail and webhook calls at least once. Any number of workers may do so."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from sqlalchemy import delete, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.directory.people import Directory
from pausegate.errors import StoreUnavailable
from pausegate.notifications.carrier import Carrier, Parcel
from pausegate.notifications.lifecycle import LIFECYCLE, lifecycle_event
from pausegate.notifications.notice import EMAIL, WEBHOOK
from pausegate.settings import Settings
from pausegate.store.chores import poll
from pausegate.store.database import Database
from pausegate.store.tables import notifications, outbox

logger = logging.getLogger(__name__)

BATCH = 10
IDLE_SECONDS = 1
ATTEMPT_SECONDS = 20
LEASE = timedelta(minutes=1)
LONGEST_BACKOFF_SECONDS = 3600
MAX_ATTEMPTS = 35  # about a day

UNCLAIMED_LIFE = timedelta(days=1)
SWEEP_BATCH = 5000
SWEEP_SECONDS = 600


async def deliver_notifications(settings: Settings, database: Database, directory: Directory) -> None:
    """Runs until cancelled. Each channel has its own loop, so that a dead one holds up no other."""
    carriers = _carriers(settings)
    async with asyncio.TaskGroup() as group:
        for channel in (EMAIL, WEBHOOK, LIFECYCLE):
            if carrier := carriers.get(channel):
                group.create_task(_Lane(database, directory, channel, carrier).run())
            else:
                group.create_task(_sweep_unclaimed(database, channel))


def _carriers(settings: Settings) -> dict[str, Carrier]:
    # Imported here, so that a process loads only the libraries of the channels that it has.
    carriers: dict[str, Carrier] = {}
    if settings.smtp_url and settings.mail_from:
        from pausegate.notifications.mail import MailCarrier

        carriers[EMAIL] = MailCarrier(settings.smtp_url, settings.mail_from)
    if settings.notify_webhook_url and settings.notify_webhook_secret:
        from pausegate.notifications.webhook import WebhookCarrier, notice_event

        carriers[WEBHOOK] = WebhookCarrier(
            settings.notify_webhook_url, settings.notify_webhook_secret, notice_event
        )
    if settings.lifecycle_webhook_url and settings.lifecycle_webhook_secret:
        from pausegate.notifications.webhook import WebhookCarrier

        carriers[LIFECYCLE] = WebhookCarrier(
            settings.lifecycle_webhook_url, settings.lifecycle_webhook_secret, lifecycle_event
        )
    return carriers


@dataclass(frozen=True)
class _Lane:
    database: Database
    directory: Directory
    channel: str
    carrier: Carrier

    async def run(self) -> None:
        await poll(self._deliver_due, BATCH, IDLE_SECONDS)

    async def _deliver_due(self) -> int:
        parcels = await self._lease()
        await asyncio.gather(*map(self._deliver, parcels))
        return len(parcels)

    async def _lease(self) -> list[Parcel]:
        now = datetime.now(UTC)
        is_due = (outbox.c.channel == self.channel) & (outbox.c.due_at <= now)
        due = select(outbox.c.id).where(is_due).order_by(outbox.c.due_at).limit(BATCH)
        async with self.database.read() as sql:
            if await sql.scalar(due.limit(1)) is None:
                return []
        async with self.database.transaction() as sql:
            ids = list(await sql.scalars(due.with_for_update(skip_locked=True)))
            lease = update(outbox).values(due_at=now + LEASE, attempts=outbox.c.attempts + 1)
            await sql.execute(lease.where(outbox.c.id.in_(ids)))
            return await self._parcels(sql, ids)

    async def _parcels(self, sql: AsyncConnection, ids: list[str]) -> list[Parcel]:
        query = select(outbox.c.id.label("parcel"), outbox.c.attempts, outbox.c.user_id, notifications)
        found = await sql.execute(query.join_from(outbox, notifications).where(outbox.c.id.in_(ids)))
        rows = found.mappings().all()
        people = {id_ for row in rows for id_ in ([row["user_id"]] if row["user_id"] else row["recipients"])}
        addresses = await self.directory.audience(sql, [f"user:{id_}" for id_ in people])
        return [Parcel(row["parcel"], row["attempts"], row["user_id"], row, addresses) for row in rows]

    async def _deliver(self, parcel: Parcel) -> None:
        problem = await self._attempt(parcel)
        this = outbox.c.id == parcel.id
        is_over = problem is None or parcel.attempt >= MAX_ATTEMPTS
        if problem:
            what = f"{self.channel} {parcel.id}" + (f" to {parcel.user_id}" if parcel.user_id else "")
            if is_over:
                logger.error("Gave up on %s after %d attempts: %s", what, parcel.attempt, problem)
            else:
                logger.warning("Attempt %d at %s failed: %s", parcel.attempt, what, problem)

        # If this is not recorded, the lease runs out and the parcel goes again.
        with suppress(StoreUnavailable):
            async with self.database.transaction() as sql:
                if is_over:
                    await sql.execute(delete(outbox).where(this))
                else:
                    backoff = timedelta(seconds=min(2**parcel.attempt, LONGEST_BACKOFF_SECONDS))
                    still_ours = update(outbox).where(this, outbox.c.attempts == parcel.attempt)
                    await sql.execute(still_ours.values(due_at=datetime.now(UTC) + backoff, problem=problem))

    async def _attempt(self, parcel: Parcel) -> str | None:
        """Returns what went wrong, as one printable line."""
        try:
            async with asyncio.timeout(ATTEMPT_SECONDS):
                await self.carrier.carry(parcel)
        except TimeoutError:
            return f"no answer within {ATTEMPT_SECONDS} s"
        except Exception as error:
            return (str(error) or type(error).__name__).encode("unicode_escape").decode()[:500]
        return None


async def _sweep_unclaimed(database: Database, channel: str) -> None:
    """Drops what no worker has taken, so that a channel that is set up nowhere does not pile up."""
    # Every notice queues a webhook call, while a mail is one that somebody asked for.
    level = logging.WARNING if channel == EMAIL else logging.INFO
    while True:
        dropped = 0
        is_stale = (outbox.c.channel == channel) & (outbox.c.due_at < datetime.now(UTC) - UNCLAIMED_LIFE)
        stale = select(outbox.c.id).where(is_stale).limit(SWEEP_BATCH).with_for_update(skip_locked=True)
        with suppress(StoreUnavailable):
            async with database.transaction() as sql:
                dropped = (await sql.execute(delete(outbox).where(outbox.c.id.in_(stale)))).rowcount
        if dropped:
            logger.log(level, "Dropped %d queued for %s: no worker took them for a day", dropped, channel)
        await asyncio.sleep(SWEEP_SECONDS if dropped < SWEEP_BATCH else IDLE_SECONDS)
