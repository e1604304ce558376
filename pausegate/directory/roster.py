"""Users and groups as an operator writes them, in a file or through the API."""

from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import Field, model_validator
from sqlalchemy import ColumnElement, delete, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.audit.log import note_change
from pausegate.directory.callers import Role
from pausegate.directory.changes import Change, changing, claim_external_id
from pausegate.directory.tokens import require_active
from pausegate.errors import NotFound
from pausegate.interpreter.faults import Fault, repeats
from pausegate.interpreter.schema import Name, Strict, reject, suggest
from pausegate.interpreter.values import JsonObject
from pausegate.store.database import insert, upsert
from pausegate.store.tables import group_members, group_places, users

KINDS = ("position", "team", "department", "role")
MAX_NAME = 255

# A colon marks the ids that are not people: `position:finance`, `key:portal`.
UserId = Annotated[Name, Field(pattern=r"^[^\s:,]+$")]
Label = Annotated[str, Field(min_length=1, max_length=MAX_NAME)]


class Places(Strict):
    positions: list[Name] = Field(default_factory=list)
    teams: list[Name] = Field(default_factory=list)
    departments: list[Name] = Field(default_factory=list)
    roles: list[Role] = Field(default_factory=list)

    @property
    def places(self) -> list[str]:
        return sorted({f"{kind}:{name}" for kind in KINDS for name in getattr(self, f"{kind}s")})


class Profile(Places):
    name: str | None = None
    email: str | None = None
    manager: Name | None = None
    external_id: Label | None = Field(None, description="What the identity provider's tokens call them.")


class Person(Profile):
    id: UserId


class Group(Places):
    name: Label


class Roster(Strict):
    users: Annotated[list[Person], Field(min_length=1)]
    groups: list[Group] = Field(default_factory=list)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        known = {person.id for person in self.users}
        faults = [
            *_repeats("users", "id", [person.id for person in self.users]),
            *_repeats("users", "externalId", [person.external_id for person in self.users]),
            *_repeats("groups", "name", [group.name for group in self.groups]),
        ]
        for index, person in enumerate(self.users):
            if person.manager is not None and person.manager not in known:
                problem = f"there is no user '{person.manager}'; {suggest(person.manager, known)}"
                faults.append(Fault(("users", index, "manager"), problem))
        if faults:
            reject(faults)
        return self


def _repeats(part: str, key: str, values: Sequence[str | None]) -> list[Fault]:
    return list(repeats(((part, index, key), value or None) for index, value in enumerate(values)))


async def active_user_ids(sql: AsyncConnection) -> list[str]:
    return list(await sql.scalars(select(users.c.id).where(users.c.active).order_by(users.c.id)))


async def apply_roster(sql: AsyncConnection, roster: Roster, *, by: str) -> Change:
    """Replace the directory. Users who came from the identity provider stay, with their groups' places."""
    async with changing(sql, None, "apply_directory", by) as change:
        await sql.execute(update(users).values(places=[]))
        await sql.execute(update(users).filter_by(source="directory").values(active=False))
        await _save(sql, roster.users)
        before, after = await _places_of_groups(sql), {group.name: group.places for group in roster.groups}
        for name in sorted(before.keys() | after.keys()):
            if before.get(name) != after.get(name):
                await _set_group(sql, name, after.get(name), by)
    return change


async def save_person(sql: AsyncConnection, person: Person, *, by: str) -> Change:
    async with changing(sql, [person.id], "save_user", by) as change:
        if person.manager not in (None, person.id):
            await require_active(sql, person.manager or "")
        await _save(sql, [person])
    return change


async def deactivate(sql: AsyncConnection, user_id: str, *, by: str) -> Change:
    async with changing(sql, [user_id], "deactivate_user", by) as change:
        if not (
            await sql.execute(update(users).filter_by(id=user_id).values(active=False, places=[]))
        ).rowcount:
            raise NotFound(f"There is no user '{user_id}' in the directory")
    return change


async def map_group(sql: AsyncConnection, name: str, places: Places | None, *, by: str) -> Change:
    """Say what the members of an identity provider's group get. None takes it all away."""
    async with changing(sql, None, "map_group", by) as change:
        if places is None and name not in await _places_of_groups(sql):
            raise NotFound(f"The group '{name}' is mapped to nothing")
        await _set_group(sql, name, places.places if places else None, by)
    return change


async def _save(sql: AsyncConnection, people: Sequence[Person]) -> None:
    """SCIM has the last word on who its users are, and on whether they are active."""
    for person in people:
        await claim_external_id(sql, person.external_id, person.id)
    rows = [
        {
            "id": person.id,
            "name": person.name or person.id,
            "email": person.email,
            "manager": person.manager,
            "external_id": person.external_id,
            "places": person.places,
            "active": True,
            "roles": [],
            "source": "directory",
        }
        for person in people
    ]
    new = insert(sql, users)
    for columns, where in (
        (("name", "email", "manager", "active"), users.c.source != "scim"),
        (("external_id",), users.c.source == "directory"),
        (("places",), None),
    ):
        set_ = {name: new.excluded[name] for name in columns}
        await sql.execute(new.on_conflict_do_update(index_elements=["id"], set_=set_, where=where), rows)


async def _set_group(sql: AsyncConnection, name: str, places: list[str] | None, by: str) -> None:
    if places is None:
        await sql.execute(delete(group_places).filter_by(name=name))
    else:
        await sql.execute(upsert(sql, group_places), {"name": name, "places": places})
    await note_change(sql, "directory", "set_group", by, group=name, places=places)


async def _places_of_groups(sql: AsyncConnection) -> dict[str, list[str]]:
    return dict((await sql.execute(select(group_places).order_by(group_places.c.name))).all())


async def list_groups(sql: AsyncConnection) -> list[JsonObject]:
    return [{"name": name, **_by_kind(places)} for name, places in (await _places_of_groups(sql)).items()]


async def list_people(
    sql: AsyncConnection, *conditions: ColumnElement[bool], limit: int | None = None
) -> list[JsonObject]:
    """By id, each with the places that they were given themselves, and the groups that they are in."""
    page = select(users).where(*conditions).order_by(users.c.id).limit(limit)
    people = {
        row.id: {
            **{name: getattr(row, name) for name in ("id", "name", "email", "manager", "active", "source")},
            "externalId": row.external_id,
            **_by_kind(row.places),
            "groups": [],
        }
        for row in await sql.execute(page)
    }
    theirs = group_members.c.user_id.in_(page.with_only_columns(users.c.id))
    for member in await sql.execute(select(group_members).where(theirs).order_by(group_members.c.name)):
        people[member.user_id]["groups"].append(member.name)
    return list(people.values())


def _by_kind(places: Sequence[str]) -> JsonObject:
    pairs = [place.split(":", 1) for place in places]
    return {f"{kind}s": [name for its_kind, name in pairs if its_kind == kind] for kind in KINDS}
