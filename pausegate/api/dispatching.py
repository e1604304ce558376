"""Routes for operators: dispatches, connections and brakes."""

from typing import Annotated, Any

from fastapi import Body, Query, Response
from pydantic import BeforeValidator, ConfigDict, Field, SkipValidation

from pausegate import errors
from pausegate.api.errors import Failure, documented
from pausegate.api.guard import Calling, Services, guarded_router
from pausegate.api.wire import PREFIX, Success, split_commas, success
from pausegate.connections import store
from pausegate.connections.definition import Connection
from pausegate.directory.callers import Action
from pausegate.dispatch import reading, resolving
from pausegate.dispatch.brakes import Brake
from pausegate.dispatch.ledger import DispatchStatus
from pausegate.dispatch.reading import DispatchFilter, DispatchPage, DispatchView
from pausegate.interpreter.faults import Fault
from pausegate.interpreter.schema import Strict, checked
from pausegate.operations import controls
from pausegate.views import Reason, View

router = guarded_router(PREFIX, "dispatch", *controls.OVERSEEING)
connections = guarded_router(PREFIX, "dispatch", Action.CONNECTIONS)

_FAILURES = documented(
    Failure, errors.PermissionDenied, errors.NotFound, errors.InvalidState, errors.NoEncryptionKey
)


class DispatchQuery(View):
    model_config = ConfigDict(extra="forbid")

    status: Annotated[list[DispatchStatus], BeforeValidator(split_commas)] = Field(
        [], description="Any of; comma-separated."
    )
    possible_duplicate: bool = Field(False, description="Only those that await reconciliation.")
    connection: str | None = None
    limit: int = Field(50, ge=1, le=100)
    cursor: str | None = None


class ResolveBody(Strict):
    outcome: resolving.Resolution
    reason: Reason
    downstream_id: Annotated[str, Field(max_length=500)] | None = None
    attempts: int | None = Field(
        None, description="As you read it. It is refused if there has been another since."
    )


class BrakeBody(Strict):
    reason: Reason


class Brakes(View):
    brakes: list[Brake]


class ConnectionList(View):
    connections: list[Connection]


class Removed(View):
    deleted: bool


@router.get("/dispatches", response_model=Success[DispatchPage], responses=_FAILURES)
async def list_dispatches(
    context: Services, caller: Calling, query: Annotated[DispatchQuery, Query()]
) -> Response:
    caller.require(Action.REPAIR, Action.AUDIT)
    wanted = DispatchFilter(
        query.status, query.possible_duplicate, query.connection, query.limit, query.cursor
    )
    async with context.database.snapshot() as sql:
        return success(await reading.list_dispatches(sql, wanted))


@router.get("/dispatches/{dispatch_id}", response_model=Success[DispatchView], responses=_FAILURES)
async def get_dispatch(context: Services, caller: Calling, dispatch_id: str) -> Response:
    return success(await controls.read_dispatch(context, caller, dispatch_id))


@router.post("/dispatches/{dispatch_id}/resolve", response_model=Success[DispatchView], responses=_FAILURES)
async def resolve_dispatch(
    context: Services, caller: Calling, dispatch_id: str, body: ResolveBody
) -> Response:
    """Settles a dispatch that is parked or held. `did_not_happen` sends it again."""
    return success(
        await controls.resolve_dispatch(
            context, caller, dispatch_id, body.outcome, body.reason, body.downstream_id, body.attempts
        )
    )


@connections.get("/connections", response_model=Success[ConnectionList], responses=_FAILURES)
async def list_connections(context: Services) -> Response:
    """Stored secrets show as `[hidden]`."""
    async with context.database.read() as sql:
        return success({"connections": await store.list_connections(sql)})


@connections.put("/connections/{name}", response_model=Success[Connection], responses=_FAILURES)
async def save_connection(
    context: Services, caller: Calling, name: str, body: Annotated[SkipValidation[Connection], Body()]
) -> Response:
    sent: Any = body
    connection, faults = checked(Connection, {"name": name} | sent if isinstance(sent, dict) else sent)
    if connection is None or connection.name != name:
        raise errors.ValidationFailed.of(
            "The connection is not valid", faults or [Fault(("name",), f"must be '{name}', as in the path")]
        )
    async with context.database.transaction() as sql:
        return success(await store.save_connection(sql, context.settings, connection, by=caller.id))


@connections.delete("/connections/{name}", response_model=Success[Removed], responses=_FAILURES)
async def delete_connection(context: Services, caller: Calling, name: str) -> Response:
    async with context.database.transaction() as sql:
        await store.delete_connection(sql, name, by=caller.id)
    return success(Removed(deleted=True))


@router.get("/brakes", response_model=Success[Brakes], responses=_FAILURES)
async def list_brakes(context: Services, caller: Calling) -> Response:
    return success(Brakes(brakes=await controls.list_brakes(context, caller)))


@router.put("/brakes/{target}", response_model=Success[Brake], responses=_FAILURES)
async def set_brake(context: Services, caller: Calling, target: str, body: BrakeBody) -> Response:
    """The target is `all`, `flow:<name>` or `connection:<name>`."""
    return success(await controls.set_brake(context, caller, target, body.reason))


@router.delete("/brakes/{target}", response_model=Success[Removed], responses=_FAILURES)
async def lift_brake(context: Services, caller: Calling, target: str) -> Response:
    await controls.lift_brake(context, caller, target)
    return success(Removed(deleted=True))
