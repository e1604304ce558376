"""The directory as SCIM sees it. A resource is kept as it was sent, and what matters is copied out."""

import secrets
from datetime import UTC, datetime
from typing import Any

from scim2_models import (
    InvalidValueException,
    NotFoundException,
    NotImplementedException,
    Resource,
    ResourceType,
    ScimFilter,
    SearchRequest,
    UniquenessException,
)
from scim2_models.path import CompareOperator, Comparison
from scim2_server.service import ScimService
from scim2_server.storage import AsyncScimStorage, SearchPage
from sqlalchemy import ColumnElement, Row, Table, delete, func, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.directory.changes import NAMED_AT_ONCE, changing, free_id
from pausegate.directory.roster import MAX_NAME
from pausegate.interpreter.values import JsonObject, fingerprint, timestamp
from pausegate.store.database import upsert
from pausegate.store.tables import group_members, scim_groups, users

ENTERPRISE = "urn:ietf:params:scim:schemas:extension:enterprise:2.0:User"
_TABLES = {"User": users, "Group": scim_groups}


class DirectoryStorage(AsyncScimStorage):
    def __init__(self, sql: AsyncConnection, service: ScimService, by: str) -> None:
        self._sql, self._service, self._by = sql, service, by

    async def get(
        self, resource_type: ResourceType, resource_id: str, *, response_parameters: Any = None
    ) -> Resource[Any]:
        return await self._resource(resource_type, await self._row(resource_type, resource_id))

    async def search(
        self, resource_types: list[ResourceType], search_request: SearchRequest[Any], *, position: Any = None
    ) -> SearchPage:
        if len(resource_types) != 1:
            raise NotImplementedException(detail="Search /Users or /Groups")
        kind, wanted, first = (
            resource_types[0],
            search_request.filter,
            min(search_request.start_index_0 or 0, 2**31),
        )
        table = _table(kind)
        query = (
            select(table).where(table.c.scim.is_not(None), *_narrowing(table, wanted)).order_by(table.c.id)
        )
        if wanted is None:
            total = await self._sql.scalar(select(func.count()).select_from(query.subquery()))
            rows = await self._sql.execute(query.offset(first).limit(search_request.count))
            return SearchPage(total, [await self._resource(kind, row) for row in rows])
        candidates = [await self._resource(kind, row) for row in await self._sql.execute(query)]
        found = [resource for resource in candidates if wanted.match(resource)]
        return SearchPage(len(found), found[first:][: search_request.count])

    async def create(self, resource_type: ResourceType, resource: Resource[Any]) -> Resource[Any]:
        document = _document(resource)
        if resource_type.name == "Group":
            resource_id = secrets.token_hex(16)
        else:
            # Someone who has signed in before, is in the directory file, or comes back.
            same = select(users.c.id).where(
                users.c.external_id == document.get("externalId", ""), users.c.scim.is_(None)
            )
            unlinked = select(users.c.id).filter_by(
                id=document["userName"], source="directory", external_id=None, active=True
            )
            signed_in = (
                select(users.c.id)
                .filter_by(external_id=document["userName"], scim=None)
                .where(users.c.source != "scim")
            )
            resource_id = (
                await self._sql.scalar(same)
                or await self._sql.scalar(signed_in)
                or await self._sql.scalar(unlinked)
                or await free_id(self._sql, document["userName"])
            )
        return await self._save(resource_type, resource_id, document, None)

    async def update(
        self, resource_type: ResourceType, resource: Resource[Any], *, expected_version: str | None = None
    ) -> Resource[Any]:
        before = await self._row(resource_type, str(resource.id))
        return await self._save(resource_type, before.id, _document(resource), before)

    async def delete(
        self, resource_type: ResourceType, resource_id: str, *, expected_version: str | None = None
    ) -> None:
        sql, row = self._sql, await self._row(resource_type, resource_id)
        if resource_type.name == "Group":
            await self._set_members(row.name, row.name, [])
            await sql.execute(delete(scim_groups).filter_by(id=row.id))
            return
        async with changing(sql, [row.id], "deactivate_user", self._by):
            await sql.execute(update(users).filter_by(id=row.id).values(active=False, scim=None, places=[]))
            await sql.execute(delete(group_members).filter_by(user_id=row.id))

    async def _row(self, kind: ResourceType, resource_id: str) -> Row[Any]:
        table = _table(kind)
        query = select(table).where(table.c.id == resource_id, table.c.scim.is_not(None))
        if row := (await self._sql.execute(query)).first():
            return row
        raise NotFoundException(detail=f"There is no {kind.name} '{resource_id}'")

    async def _resource(self, kind: ResourceType, row: Row[Any]) -> Resource[Any]:
        if kind.name == "User":
            more: JsonObject = {} if row.active else {"active": False}
        else:
            members = [{"value": name, "$ref": f"Users/{name}"} for name in await self._members(row.name)]
            more = {"members": members or None}
        return self._service.get_model(kind).model_validate(row.scim | more)

    async def _save(
        self, kind: ResourceType, resource_id: str, document: JsonObject, before: Row[Any] | None
    ) -> Resource[Any]:
        table, name = _table(kind), document.get("userName" if kind.name == "User" else "displayName")
        if not name or max(len(name), len(document.get("externalId", ""))) > MAX_NAME:
            raise InvalidValueException(
                detail=f"A name is required, and may have {MAX_NAME} characters, as may externalId"
            )
        clash = table.c.scim_name == name.casefold()
        if table is users:  # a deleted user keeps the name until now, so that their tokens stay refused
            await self._sql.execute(update(users).where(clash, users.c.scim.is_(None)).values(scim_name=None))
        if table is users and document.get("externalId"):
            clash |= users.c.external_id == document["externalId"]
        if await self._sql.scalar(select(table.c.id).where(clash, table.c.id != resource_id)):
            raise UniquenessException(detail=f"Another {kind.name} has this name or externalId")

        now = timestamp(datetime.now(UTC))
        meta = {
            "resourceType": kind.name,
            "created": before.scim["meta"]["created"] if before else now,
            "lastModified": now,
        }
        document |= {"id": resource_id, "meta": meta | {"version": f'W/"{fingerprint(document)[:16]}"'}}
        members = [member.get("value") for member in document.pop("members", ())]
        row = {"id": resource_id, "scim_name": name.casefold(), "scim": document}
        if table is users:
            await self._save_user(row, document)
        else:
            await self._sql.execute(upsert(self._sql, scim_groups), row | {"name": name})
            await self._set_members(before.name if before else name, name, members)
        return await self.get(kind, resource_id)

    async def _save_user(self, row: JsonObject, document: JsonObject) -> None:
        sql, names = self._sql, document.get("name", {})
        emails = sorted(document.get("emails", ()), key=lambda email: not email.get("primary"))
        parts = " ".join(filter(None, map(names.get, ("givenName", "familyName"))))
        row |= {
            "name": document.get("displayName") or names.get("formatted") or parts or document["userName"],
            "email": emails[0].get("value") if emails else None,
            "manager": document.get(ENTERPRISE, {}).get("manager", {}).get("value"),
            "external_id": document.get("externalId") or None,
            "active": document.get("active", True),
            "source": "scim",
        }
        async with changing(sql, [row["id"]], "save_user", self._by):
            source = await sql.scalar(select(users.c.source).filter_by(id=row["id"]))
            if source is None:
                await sql.execute(users.insert(), row | {"places": [], "roles": []})
            else:
                await sql.execute(update(users).filter_by(id=row["id"]), row)
            if source != "scim":  # no token will ever take back the groups that one gave
                await sql.execute(delete(group_members).filter_by(user_id=row["id"]))

    async def _members(self, name: str) -> list[str]:
        query = (
            select(users.c.id)
            .join(group_members)
            .where(group_members.c.name == name, users.c.source == "scim")
        )
        return list(await self._sql.scalars(query.order_by(users.c.id)))

    async def _set_members(self, old_name: str, name: str, wanted: list[str]) -> None:
        """A member who is no user, such as a nested group, gets nothing."""
        sql, before = self._sql, set(await self._members(old_name))
        kept = before.intersection(wanted) if name == old_name else set()
        leaving, joining = list(before - kept), list(set(wanted) - kept)
        async with changing(sql, [*leaving, *joining], "change_group", self._by):
            for first in range(0, max(len(leaving), len(joining)), NAMED_AT_ONCE):
                part = slice(first, first + NAMED_AT_ONCE)
                await sql.execute(
                    delete(group_members)
                    .filter_by(name=old_name)
                    .where(group_members.c.user_id.in_(leaving[part]))
                )
                known = await sql.scalars(
                    select(users.c.id).where(users.c.id.in_(joining[part]), users.c.scim.is_not(None))
                )
                if rows := [{"name": name, "user_id": user_id} for user_id in known]:
                    await sql.execute(group_members.insert(), rows)


def _table(kind: ResourceType) -> Table:
    return _TABLES[str(kind.name)]


def _document(resource: Resource[Any]) -> JsonObject:
    document: JsonObject = resource.model_dump(scim_ctx=None, by_alias=True, exclude_none=True, mode="json")
    return {key: value for key, value in document.items() if key not in ("password", "groups", "meta")}


def _narrowing(table: Table, wanted: ScimFilter[Any] | None) -> list[ColumnElement[bool]]:
    """Providers look each resource up by its name or externalId, which must not read them all."""
    test = wanted and wanted.ast
    if (
        isinstance(test, Comparison)
        and test.op == CompareOperator.eq
        and isinstance(test.value, str)
        and test.value.isprintable()
    ):
        match str(test.attr_path).lower():
            case "username" if table is users:
                return [users.c.scim_name == test.value.casefold()]
            case "externalid" if table is users:
                return [users.c.external_id == test.value]
            case "displayname" if table is scim_groups:
                return [scim_groups.c.scim_name == test.value.casefold()]
    return []
