"""Events for the operator's lifecycle webhook. They travel through the outbox, and reach no inbox."""

from datetime import UTC, datetime

from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.interpreter.values import JsonObject
from pausegate.notifications.carrier import Parcel
from pausegate.store.database import insert
from pausegate.store.tables import notifications, outbox

LIFECYCLE = "lifecycle"


async def queue_event(sql: AsyncConnection, event_id: str, kind: str, data: JsonObject) -> None:
    now = datetime.now(UTC)
    row = {
        "id": event_id,
        "recipients": [],
        "topic": kind,
        "title": "",
        "message": "",
        "payload": data,
        "created_at": now,
    }
    if not (await sql.execute(insert(sql, notifications).on_conflict_do_nothing(), row)).rowcount:
        return
    await sql.execute(
        outbox.insert(),
        {"id": event_id, "notification_id": event_id, "channel": LIFECYCLE, "attempts": 0, "due_at": now},
    )


def lifecycle_event(parcel: Parcel) -> tuple[str, JsonObject]:
    return parcel.notification["topic"], parcel.notification["payload"]
