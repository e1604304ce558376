"""Publishing, switching and reading flows. A stored revision is never changed or removed."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from sqlalchemy import ColumnElement, bindparam, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.audit.log import note_change
from pausegate.errors import FlowNotFound, ValidationFailed
from pausegate.interpreter.flow import Flow, load_flow
from pausegate.interpreter.hiding import HIDDEN
from pausegate.interpreter.validation import InvalidFlowError, validate_flow
from pausegate.interpreter.values import Json, JsonObject, content_hash, encode
from pausegate.store.database import insert, take_lock
from pausegate.store.prepared import Prepared, Row
from pausegate.store.tables import flow_revisions, flows
from pausegate.views import View


@dataclass(frozen=True)
class Published:
    flow: Flow
    revision: int
    enabled: bool
    fired_through: datetime | None
    # Names the catalog in which it was found, whatever this machine's clock says.
    publication: str | None = None

    @property
    def is_runnable(self) -> bool:
        return self.enabled and self.flow.status not in ("obsolete", "invalid")


class FlowStatus(View):
    name: str
    enabled: bool
    bound: bool
    status: str
    revision: int


_any = flow_revisions.alias().c
_last_published = (
    select(_any.published_at).where(_any.revision > 0).order_by(_any.published_at.desc()).limit(1)
)
# One statement, or a publication in between would give a parent the children of its next version.
_current = (
    select(flows.c.revision, flows.c.enabled, flows.c.fired_through, flow_revisions.c.definition)
    .add_columns(_last_published.label("publication"))
    .join(
        flow_revisions,
        (flow_revisions.c.flow_name == flows.c.name) & (flow_revisions.c.revision == flows.c.revision),
    )
    .where(~flows.c.deleted)
    .order_by(flows.c.name)
)
_NAMED = Prepared(_current.where(flows.c.name == bindparam("flow")))
_WATCHING = Prepared(_current.where(flows.c.trigger_object == bindparam("object")))
_DEFINITION = Prepared(
    select(flow_revisions.c.definition).filter_by(flow_name=bindparam("flow"), revision=bindparam("number"))
)


def check_flow(data: Json) -> Flow:
    try:
        return validate_flow(data)
    except InvalidFlowError as error:
        raise ValidationFailed.of("The flow is not valid", error.faults) from None


async def publish(connection: AsyncConnection, flow: Flow, publisher: str) -> int:
    """Make `flow` the revision that new runs start on. An unchanged definition keeps its revision."""
    await take_lock(connection, "publishing")
    start = flow.start.config
    summary: JsonObject = {
        "status": flow.status,
        "deleted": False,
        "trigger_object": start.object_name if start.record_operations else None,
        "starts_by_itself": start.starts_by_itself,
    }
    first = {"name": flow.name, "revision": 0, "enabled": True, **summary}
    await connection.execute(insert(connection, flows).on_conflict_do_nothing(), first)
    this = flows.c.name == flow.name
    current = (await connection.execute(select(flows).where(this).with_for_update())).one()
    revision: int = current.revision
    definition = encode(flow.as_json())
    before = await find_current(connection, this)
    if start.timetable and not any(
        each.is_runnable and each.flow.start.config.timetable == start.timetable for each in before
    ):
        summary["fired_through"] = datetime.now(UTC)
    if not revision or definition != await definition_of(connection, flow.name, revision):
        revision += 1
        # With the lock, this puts publications in the order of their commits.
        last, moment = await connection.scalar(_last_published), datetime.now(UTC)
        await connection.execute(
            flow_revisions.insert().values(
                flow_name=flow.name,
                revision=revision,
                definition=definition.decode(),
                published_by=publisher,
                published_at=max(moment, last + timedelta(microseconds=1)) if last else moment,
            )
        )
    if revision != current.revision or current.deleted:
        await note_change(
            connection,
            "flows",
            "publish_flow",
            publisher,
            flow=flow.name,
            revision=revision,
            hash=content_hash(flow.as_json()),
        )
    await connection.execute(update(flows).where(this).values(revision=revision, **summary))
    return revision


async def keep_unlisted(connection: AsyncConnection, flow: Flow, by: str) -> Published:
    """Store a flow that only its maker starts. It counts as deleted, so no route lists or triggers it."""
    row = {
        "name": flow.name,
        "revision": 0,
        "status": flow.status,
        "enabled": True,
        "deleted": True,
        "starts_by_itself": False,
    }
    await connection.execute(insert(connection, flows).on_conflict_do_nothing(), row)
    revision = {
        "flow_name": flow.name,
        "revision": 0,
        "definition": encode(flow.as_json()).decode(),
        "published_by": by,
    }
    await connection.execute(
        insert(connection, flow_revisions).on_conflict_do_nothing(),
        revision | {"published_at": datetime.now(UTC)},
    )
    return Published(flow, 0, True, None)


async def delete(connection: AsyncConnection, name: str, by: str) -> None:
    live = update(flows).where(flows.c.name == name, ~flows.c.deleted)
    if (await connection.execute(live.values(deleted=True, enabled=True))).rowcount:
        await note_change(connection, "flows", "delete_flow", by, flow=name)


async def toggle(connection: AsyncConnection, name: str, enabled: bool, by: str) -> None:
    published = await current(connection, name)
    change: JsonObject = {"enabled": enabled}
    if published.fired_through and not published.enabled:
        change["fired_through"] = datetime.now(UTC)  # what fell due while it was off is never caught up
    await connection.execute(update(flows).where(flows.c.name == name), change)
    await note_change(connection, "flows", "toggle_flow", by, flow=name, enabled=enabled)


async def note_fired(connection: AsyncConnection, name: str, through: datetime) -> None:
    behind = (flows.c.name == name) & (flows.c.fired_through < through)
    await connection.execute(update(flows).where(behind).values(fired_through=through))


async def ever_scheduled(connection: AsyncConnection) -> dict[str, tuple[int, bool]]:
    """The revision (0 once deleted) and the switch of each flow that has, or had, a schedule."""
    rows = await connection.execute(select(flows).where(flows.c.fired_through.is_not(None)))
    return {row.name: (0 if row.deleted else row.revision, row.enabled) for row in rows}


async def named(connection: AsyncConnection, names: list[str]) -> list[Published]:
    return await find_current(connection, flows.c.name.in_(names))


async def current(connection: AsyncConnection, name: str) -> Published:
    if row := await _NAMED.first(connection, flow=name):
        return _published(row)
    raise _not_found(name)


async def watching(connection: AsyncConnection, object_name: str) -> list[Published]:
    """The flows that a write to this object may start."""
    found = map(_published, await _WATCHING.rows(connection, object=object_name))
    return [published for published in found if published.is_runnable]


async def find_current(connection: AsyncConnection, condition: ColumnElement[bool]) -> list[Published]:
    return [_published(dict(row)) for row in (await connection.execute(_current.where(condition))).mappings()]


def _published(row: Row) -> Published:
    flow = load_flow(row["definition"].encode())
    return Published(
        flow, row["revision"], row["enabled"], row["fired_through"], row["publication"].isoformat()
    )


async def latest_publication(connection: AsyncConnection) -> str:
    moment: datetime = (await connection.execute(_last_published)).scalar_one()
    return moment.isoformat()


async def definition_of(connection: AsyncConnection, name: str, revision: int) -> bytes:
    [definition] = await _DEFINITION.column(connection, flow=name, number=revision)
    return str.encode(definition)


async def require_known(connection: AsyncConnection, name: str) -> None:
    """Raise unless the flow exists or once did."""
    if not await connection.scalar(select(flows.c.name).where(flows.c.name == name)):
        raise _not_found(name)


async def statuses(connection: AsyncConnection) -> list[FlowStatus]:
    rows = await connection.execute(select(flows).where(~flows.c.deleted).order_by(flows.c.name))
    return [
        FlowStatus(
            name=row.name,
            enabled=row.enabled,
            bound=row.starts_by_itself and row.enabled,
            status=row.status,
            revision=row.revision,
        )
        for row in rows
    ]


def without_secrets(value: Json) -> Json:
    """For those who may run a flow but not edit it. URLs, headers and constants often hold credentials."""
    if isinstance(value, list):
        return [without_secrets(item) for item in value]
    if not isinstance(value, dict):
        return value
    shown: JsonObject = {key: without_secrets(item) for key, item in value.items()}
    shown |= dict.fromkeys(shown.keys() & {"secret", "signingSecret", "url", "query"}, HIDDEN)
    if shown.get("isInput") is False and "defaultValue" in shown:
        shown["defaultValue"] = HIDDEN
    if isinstance(shown.get("headers"), dict):
        shown["headers"] = dict.fromkeys(shown["headers"], HIDDEN)
    return shown


def _not_found(name: str) -> FlowNotFound:
    return FlowNotFound(f"There is no flow '{name}'")
