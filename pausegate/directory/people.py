"""The directory's contract, and its built-in SQL implementation."""

from collections import defaultdict
from collections.abc import Collection
from typing import Protocol

from sqlalchemy import ColumnElement, func, select, true
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.store.tables import memberships, users

NAMES_PER_QUERY = 1000


class Directory(Protocol):
    async def manager_of(self, connection: AsyncConnection, user_id: str) -> str | None: ...

    async def names(self, connection: AsyncConnection, user_ids: Collection[str]) -> dict[str, str]:
        """Display names, of those who have left too."""

    async def audience(self, connection: AsyncConnection, names: Collection[str]) -> dict[str, str | None]:
        """The email of each active user that the names stand for, by user id. Unknown names are skipped.

        A name is a user's id or email, or `user:`, `position:`, `team:`, `department:` or `role:` and a name.
        """


class SqlDirectory:
    async def manager_of(self, connection: AsyncConnection, user_id: str) -> str | None:
        manager: str | None = await connection.scalar(select(users.c.manager).where(users.c.id == user_id))
        return manager

    async def names(self, connection: AsyncConnection, user_ids: Collection[str]) -> dict[str, str]:
        rows = await connection.execute(select(users.c.id, users.c.name).where(users.c.id.in_(user_ids)))
        return {row.id: row.name for row in rows}

    async def audience(self, connection: AsyncConnection, names: Collection[str]) -> dict[str, str | None]:
        by_kind: dict[str, list[str]] = defaultdict(list)
        for name in dict.fromkeys(names):
            kind, _, rest = name.partition(":") if ":" in name else ("", "", name)
            by_kind[kind].append(rest)
        people: dict[str, str | None] = {}
        for kind, listed in by_kind.items():
            for start in range(0, len(listed), NAMES_PER_QUERY):
                if (named := _named(kind, listed[start : start + NAMES_PER_QUERY])) is not None:
                    rows = await connection.execute(
                        select(users.c.id, users.c.email).where(users.c.active, named)
                    )
                    people |= {row.id: row.email for row in rows}
        return people


def _named(kind: str, names: list[str]) -> ColumnElement[bool] | None:
    match kind:
        case "" if emails := [name for name in names if "@" in name]:
            return users.c.id.in_(names) | func.lower(users.c.email).in_([email.lower() for email in emails])
        case "" | "user":
            return users.c.id.in_(names)
        case "role" if "member" in names:
            return true()
        case "position" | "team" | "department" | "role":
            held = (memberships.c.kind == kind) & memberships.c.name.in_(names)
            return users.c.id.in_(select(memberships.c.user_id).where(held))
    return None
