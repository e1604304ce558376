"""The directory's contract, and its built-in SQL implementation."""

from collections import defaultdict
from collections.abc import Collection
from typing import Protocol

from more_itertools import sliced
from sqlalchemy import Text, bindparam, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.errors import ValidationFailed
from pausegate.store.prepared import Prepared, Row, among
from pausegate.store.tables import memberships, users

NAMES_PER_QUERY = 1000

_NAMES = Prepared(select(users.c.id, users.c.name).where(among(users.c.id, "names")))
_active = select(users.c.id, users.c.email).where(users.c.active)
_EVERYONE, _BY_ID = Prepared(_active), Prepared(_active.where(among(users.c.id, "names")))
_BY_ID_OR_EMAIL = Prepared(
    _active.where(among(users.c.id, "names") | among(func.lower(users.c.email, type_=Text), "emails"))
)
_holders = (
    select(memberships.c.user_id).filter_by(kind=bindparam("kind")).where(among(memberships.c.name, "names"))
)
_BY_PLACE = Prepared(_active.where(users.c.id.in_(_holders)))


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
        return {row["id"]: row["name"] for row in await _NAMES.rows(connection, names=list(user_ids))}

    async def audience(self, connection: AsyncConnection, names: Collection[str]) -> dict[str, str | None]:
        by_kind: dict[str, list[str]] = defaultdict(list)
        for name in dict.fromkeys(names):
            kind, _, rest = name.partition(":") if ":" in name else ("", "", name)
            by_kind[kind].append(rest)
        people: dict[str, str | None] = {}
        for kind, listed in by_kind.items():
            for some in sliced(listed, NAMES_PER_QUERY):
                rows = await _named(connection, kind, some)
                people |= {row["id"]: row["email"] for row in rows}
        return people


async def _named(sql: AsyncConnection, kind: str, names: list[str]) -> list[Row]:
    match kind:
        case "" if emails := [name.lower() for name in names if "@" in name]:
            return await _BY_ID_OR_EMAIL.rows(sql, names=names, emails=emails)
        case "" | "user":
            return await _BY_ID.rows(sql, names=names)
        case "role" if "member" in names:
            return await _EVERYONE.rows(sql)
        case "position" | "team" | "department" | "role":
            return await _BY_PLACE.rows(sql, kind=kind, names=names)
    return []


async def require_active(directory: Directory, sql: AsyncConnection, user_id: str) -> None:
    if not await directory.audience(sql, [f"user:{user_id}"]):
        raise ValidationFailed(f"There is no active user '{user_id}'")
