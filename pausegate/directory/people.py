"""The directory's contract, and its built-in SQL implementation."""

from collections.abc import Collection
from typing import Protocol

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.store.tables import memberships, users


class Directory(Protocol):
    async def holders(self, connection: AsyncConnection, position: str) -> list[str]:
        """The active users who hold a position now."""

    async def positions_of(self, connection: AsyncConnection, user_id: str) -> list[str]: ...

    async def names(self, connection: AsyncConnection, user_ids: Collection[str]) -> dict[str, str]:
        """Display names, of those who have left too."""


class SqlDirectory:
    async def holders(self, connection: AsyncConnection, position: str) -> list[str]:
        held = (memberships.c.kind == "position") & (memberships.c.name == position)
        query = select(memberships.c.user_id).where(held).order_by(memberships.c.user_id)
        return list(await connection.scalars(query))

    async def positions_of(self, connection: AsyncConnection, user_id: str) -> list[str]:
        held = (memberships.c.kind == "position") & (memberships.c.user_id == user_id)
        return list(await connection.scalars(select(memberships.c.name).where(held)))

    async def names(self, connection: AsyncConnection, user_ids: Collection[str]) -> dict[str, str]:
        rows = await connection.execute(select(users.c.id, users.c.name).where(users.c.id.in_(user_ids)))
        return {row.id: row.name for row in rows}
