"""Publishing, switching and reading flows. A stored revision is never changed or removed."""

from dataclasses import dataclass
from datetime import UTC, datetime

from sqlalchemy import ColumnElement, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.errors import FlowNotFound, ValidationFailed
from pausegate.interpreter.flow import Flow, load_flow
from pausegate.interpreter.validation import InvalidFlowError, validate_flow
from pausegate.interpreter.values import Json, JsonObject, encode
from pausegate.store.database import insert
from pausegate.store.tables import flow_revisions, flows
from pausegate.views import View

HIDDEN = "[hidden]"


@dataclass(frozen=True)
class Published:
    flow: Flow
    revision: int
    enabled: bool

    @property
    def is_runnable(self) -> bool:
        return self.enabled and self.flow.status not in ("obsolete", "invalid")


class FlowStatus(View):
    name: str
    enabled: bool
    bound: bool
    status: str
    revision: int


def check_flow(data: Json) -> Flow:
    try:
        return validate_flow(data)
    except InvalidFlowError as error:
        raise ValidationFailed.of("The flow is not valid", error.faults) from None


async def publish(connection: AsyncConnection, flow: Flow, publisher: str) -> int:
    """Make `flow` the revision that new runs start on. An unchanged definition keeps its revision."""
    start = flow.start.config
    summary = {
        "status": flow.status,
        "deleted": False,
        "trigger_object": start.object_name if start.record_operations else None,
        "starts_by_itself": start.starts_by_itself,
    }
    first = {"name": flow.name, "revision": 0, "enabled": True, **summary}
    await connection.execute(insert(connection, flows).on_conflict_do_nothing(), first)
    named = flows.c.name == flow.name
    current = (await connection.execute(select(flows).where(named).with_for_update())).one()
    revision: int = current.revision
    definition = encode(flow.as_json())
    if not revision or definition != await definition_of(connection, flow.name, revision):
        revision += 1
        await connection.execute(
            flow_revisions.insert().values(
                flow_name=flow.name,
                revision=revision,
                definition=definition.decode(),
                published_by=publisher,
                published_at=datetime.now(UTC),
            )
        )
    await connection.execute(update(flows).where(named).values(revision=revision, **summary))
    return revision


async def delete(connection: AsyncConnection, name: str) -> None:
    await connection.execute(update(flows).where(flows.c.name == name).values(deleted=True, enabled=True))


async def toggle(connection: AsyncConnection, name: str, enabled: bool) -> None:
    live = (flows.c.name == name) & ~flows.c.deleted
    if not (await connection.execute(update(flows).where(live).values(enabled=enabled))).rowcount:
        raise _not_found(name)


async def current(connection: AsyncConnection, name: str) -> Published:
    for published in await find_current(connection, flows.c.name == name):
        return published
    raise _not_found(name)


async def watching(connection: AsyncConnection, object_name: str) -> list[Published]:
    """The flows that a write to this object may start."""
    found = await find_current(connection, flows.c.trigger_object == object_name)
    return [published for published in found if published.is_runnable]


async def find_current(connection: AsyncConnection, condition: ColumnElement[bool]) -> list[Published]:
    revisions = flow_revisions.c
    its_revision = (revisions.flow_name == flows.c.name) & (revisions.revision == flows.c.revision)
    query = (
        select(flows, revisions.definition)
        .join(flow_revisions, its_revision)
        .where(condition, ~flows.c.deleted)
    )
    rows = await connection.execute(query.order_by(flows.c.name))
    return [Published(load_flow(row.definition.encode()), row.revision, row.enabled) for row in rows]


async def definition_of(connection: AsyncConnection, name: str, revision: int) -> bytes:
    query = select(flow_revisions.c.definition).filter_by(flow_name=name, revision=revision)
    definition: str = (await connection.execute(query)).scalar_one()
    return definition.encode()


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
    shown |= dict.fromkeys(shown.keys() & {"secret", "signingSecret"}, HIDDEN)
    if shown.get("isInput") is False and "defaultValue" in shown:
        shown["defaultValue"] = HIDDEN
    if "url" in shown:
        shown["url"] = HIDDEN
    if isinstance(shown.get("headers"), dict):
        shown["headers"] = dict.fromkeys(shown["headers"], HIDDEN)
    return shown


def _not_found(name: str) -> FlowNotFound:
    return FlowNotFound(f"There is no flow '{name}'")
