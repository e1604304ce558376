"""Every change to users and groups: places follow, leavers lose access, and it is audited."""

import re
from collections import defaultdict
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import count
from typing import Any

from sqlalchemy import ColumnElement, bindparam, delete, select, true, update
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.audit.log import note_change
from pausegate.errors import InvalidState
from pausegate.interpreter.values import JsonObject
from pausegate.store.database import take_lock
from pausegate.store.tables import group_members, group_places, memberships, sessions, tokens, users

# With more users than this, going through all is cheaper than naming them.
NAMED_AT_ONCE = 1000


@dataclass
class Change:
    leavers: list[str] = field(default_factory=list)


async def lock_directory(sql: AsyncConnection) -> None:
    await take_lock(sql, "directory")


@asynccontextmanager
async def changing(
    sql: AsyncConnection, user_ids: Collection[str] | None, action: str, by: str
) -> AsyncIterator[Change]:
    """The block may change these users and the groups that they are in. None stands for everyone."""

    def theirs(column: ColumnElement[Any]) -> ColumnElement[bool]:
        return true() if user_ids is None or len(user_ids) > NAMED_AT_ONCE else column.in_(user_ids)

    await lock_directory(sql)
    change, before = Change(), await _standing(sql, theirs(users.c.id))
    yield change
    after = await _standing(sql, theirs(users.c.id))
    changed = {name: after.get(name) for name in before | after if before.get(name) != after.get(name)}
    change.leavers = sorted(before.keys() - after.keys())
    if changed:
        await _store_places(sql, changed)
        await note_change(sql, "directory", action, by, users=changed)
    for owner in (tokens.c.owner, sessions.c.user_id) if change.leavers else ():
        await sql.execute(
            delete(owner.table).where(owner == bindparam("leaver")),
            [{"leaver": name} for name in change.leavers],
        )


async def _standing(sql: AsyncConnection, which: ColumnElement[bool]) -> dict[str, JsonObject]:
    """The active users, each with their own places and those of their groups."""
    granted: dict[str, set[str]] = defaultdict(set)
    of_groups = (
        select(users.c.id, group_places.c.places)
        .join_from(users, group_members)
        .join(group_places, group_places.c.name == group_members.c.name)
    )
    for user_id, places in await sql.execute(of_groups.where(which)):
        granted[user_id].update(places)
    shown = (users.c[name] for name in ("id", "name", "email", "manager", "external_id", "places"))
    return {
        row["id"]: {**row, "places": sorted({*row["places"], *granted[row["id"]]})}
        for row in (await sql.execute(select(*shown).where(which, users.c.active))).mappings()
    }


async def _store_places(sql: AsyncConnection, people: dict[str, JsonObject | None]) -> None:
    held = {
        name: [place.split(":", 1) for place in person["places"]] if person else []
        for name, person in people.items()
    }
    await sql.execute(
        delete(memberships).filter_by(user_id=bindparam("user")), [{"user": name} for name in held]
    )
    await sql.execute(
        update(users).filter_by(id=bindparam("user")).values(unsettled_since=datetime.now(UTC)),
        [{"user": user, "roles": [name for kind, name in held[user] if kind == "role"]} for user in held],
    )
    if rows := [{"kind": kind, "name": name, "user_id": user} for user in held for kind, name in held[user]]:
        await sql.execute(memberships.insert(), rows)


async def free_id(sql: AsyncConnection, wanted: str) -> str:
    """An id that nobody has ever had, so that a newcomer inherits no leaver's requests."""
    stem = re.sub(r"[\s:,/?#%\\]|^\.", "_", wanted)[:120]
    for number in count(1):
        user_id = stem if number == 1 else f"{stem}-{number}"
        if not await sql.scalar(select(users.c.id).filter_by(id=user_id)):
            break
    return user_id


async def claim_external_id(sql: AsyncConnection, external_id: str | None, user_id: str) -> None:
    """A leaver keeps theirs until another user is given it, so that their tokens stay refused."""
    others = (users.c.external_id == external_id) & (users.c.id != user_id)
    if external_id:
        await sql.execute(
            update(users).where(others, ~users.c.active, users.c.scim.is_(None)).values(external_id=None)
        )
        if other := await sql.scalar(select(users.c.id).where(others)):
            raise InvalidState(f"The user '{other}' already has the externalId '{external_id}'")
