"""The directory file, and making the store agree with it."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator
from sqlalchemy import delete, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.audit.log import note_change
from pausegate.interpreter.schema import Fault, Name, Strict, reject, suggest
from pausegate.interpreter.values import JsonObject
from pausegate.store.database import upsert
from pausegate.store.tables import memberships, tokens, users


class Person(Strict):
    # A colon marks the ids that are not people: `position:finance`, `key:portal`.
    id: Annotated[Name, Field(pattern=r"^[^\s:,]+$")]
    name: str | None = None
    email: str | None = None
    manager: Name | None = None
    positions: list[Name] = Field(default_factory=list)
    teams: list[Name] = Field(default_factory=list)
    departments: list[Name] = Field(default_factory=list)
    roles: list[Literal["admin"]] = Field(default_factory=list)


class Roster(Strict):
    users: Annotated[list[Person], Field(min_length=1)]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        first_index = {person.id: index for index, person in reversed(list(enumerate(self.users)))}
        faults = []
        for index, person in enumerate(self.users):
            if first_index[person.id] != index:
                faults.append(Fault(("users", index, "id"), f"'{person.id}' is used more than once"))
            if person.manager is not None and person.manager not in first_index:
                problem = f"there is no user '{person.manager}'; {suggest(person.manager, first_index)}"
                faults.append(Fault(("users", index, "manager"), problem))
        if faults:
            reject(faults)
        return self


async def active_user_ids(connection: AsyncConnection) -> list[str]:
    return list(await connection.scalars(select(users.c.id).where(users.c.active).order_by(users.c.id)))


async def apply_roster(connection: AsyncConnection, roster: Roster, *, by: str) -> list[str]:
    """Replace the directory. Returns who was left out: they lose their tokens and places."""
    leavers = sorted(set(await active_user_ids(connection)) - {person.id for person in roster.users})
    before = await _as_stored(connection)
    await connection.execute(update(users).values(active=False))
    await connection.execute(
        upsert(connection, users),
        [
            {
                "id": person.id,
                "name": person.name or person.id,
                "email": person.email,
                "manager": person.manager,
                "roles": person.roles,
                "active": True,
            }
            for person in roster.users
        ],
    )
    await connection.execute(
        delete(tokens).where(tokens.c.owner.in_(select(users.c.id).where(~users.c.active)))
    )
    await connection.execute(delete(memberships))
    places = [
        {"kind": kind, "name": name, "user_id": person.id}
        for person in roster.users
        for kind, names in (
            ("position", person.positions),
            ("team", person.teams),
            ("department", person.departments),
        )
        for name in set(names)
    ]
    if places:
        await connection.execute(memberships.insert(), places)
    after = await _as_stored(connection)
    if changed := {name: after.get(name) for name in before | after if before.get(name) != after.get(name)}:
        await note_change(connection, "directory", "apply_directory", by, users=changed)
    return leavers


async def _as_stored(connection: AsyncConnection) -> dict[str, JsonObject]:
    active = (await connection.execute(select(users).where(users.c.active))).mappings()
    people = {row["id"]: {**row, "places": []} for row in active}
    for place in await connection.execute(
        select(memberships).order_by(memberships.c.kind, memberships.c.name)
    ):
        people[place.user_id]["places"].append(f"{place.kind}:{place.name}")
    return people
