"""What flows and the API ask of a record store."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol, Self

from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.interpreter.values import JsonObject
from pausegate.records.sources import Source

MAX_ROWS_READ = 50_000
MAX_ROWS_WRITTEN = 10_000
MAX_OFFSET = 2**31 - 1
MAX_SORT_FIELDS = 8

# The store writes these, whatever a caller sends.
STAMPS = ("created_at", "updated_at", "created_by")
BUILT_IN_FIELDS = ("id", *STAMPS)


@dataclass(frozen=True)
class Actor:
    """A user or a service key. The system needs no grant; its `user_id` only signs what it creates."""

    user_id: str | None
    is_system: bool = False


@dataclass(frozen=True)
class Change:
    """`record` is the whole record after the change, or the removed one. A create has no `previous`."""

    object_name: str
    operation: Literal["create", "update", "delete"]
    record: JsonObject
    previous: JsonObject | None


Right = Literal["read", "write"]


@dataclass(frozen=True)
class Shape:
    """What a declaration says about an object's records. Without `fields`, they may have any."""

    name: str
    fields: list[str] | None
    unique: list[str]
    source: Source | None

    @classmethod
    def of(cls, name: str, declaration: JsonObject) -> Self:
        source = declaration.get("source")
        return cls(
            name, declaration.get("fields"), declaration["unique"], source and Source.model_validate(source)
        )


class Sort(NamedTuple):
    field: str
    descending: bool = False


@dataclass(frozen=True)
class Query:
    """`fields` picks what comes back besides `id`. Records that `order` leaves tied come oldest first."""

    where: JsonObject = field(default_factory=dict)
    fields: Sequence[str] | None = None
    order: Sequence[Sort] = ()
    limit: int = MAX_ROWS_READ
    offset: int = 0


# Called with the object and the ids that a write has locked, before it changes any. It may refuse.
Guard = Callable[[str, Sequence[str]], Awaitable[None]]


class RecordStore(Protocol):
    """Works in the caller's transaction and never commits.

    A refusal is a `PausegateError`. It leaves nothing of the write behind, and the transaction usable.
    """

    async def shape(self, sql: AsyncConnection, actor: Actor, object_name: str, *rights: Right) -> Shape:
        """The object's declaration, for an actor who has these rights."""

    async def find(
        self, sql: AsyncConnection, actor: Actor, object_name: str, query: Query
    ) -> list[JsonObject]: ...

    async def count(self, sql: AsyncConnection, actor: Actor, object_name: str, where: JsonObject) -> int: ...

    async def create(
        self, sql: AsyncConnection, actor: Actor, object_name: str, fields: JsonObject
    ) -> Change: ...

    async def update(
        self,
        sql: AsyncConnection,
        actor: Actor,
        object_name: str,
        where: JsonObject,
        fields: JsonObject,
        guard: Guard | None = None,
    ) -> list[Change]:
        """Merge `fields` into every match. The filter holds at the moment of writing, so it can guard one."""

    async def delete(
        self,
        sql: AsyncConnection,
        actor: Actor,
        object_name: str,
        where: JsonObject,
        guard: Guard | None = None,
    ) -> list[Change]: ...

    async def with_declared_fields(
        self, sql: AsyncConnection, object_name: str, record: JsonObject
    ) -> JsonObject:
        """The record, with null for each declared field that it lacks."""

    async def expanded(
        self, sql: AsyncConnection, actor: Actor, object_name: str, record: JsonObject, lookups: Sequence[str]
    ) -> JsonObject:
        """The record, with each of these fields holding the record that it names, or null."""

    async def hold(self, sql: AsyncConnection, object_name: str, record_id: str) -> JsonObject | None:
        """The record as it is now. Nobody else can change it until the transaction ends."""
