"""Finds the user that an identity provider vouches for, and keeps their groups as its tokens say."""

from dataclasses import dataclass
from typing import Any, Self

from sqlalchemy import Row, delete, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.directory.callers import Caller
from pausegate.directory.changes import changing, free_id, lock_directory
from pausegate.directory.roster import MAX_NAME
from pausegate.errors import Unauthenticated
from pausegate.interpreter.values import JsonObject
from pausegate.settings import Settings
from pausegate.store.tables import group_members, group_places, users


@dataclass(frozen=True)
class Identity:
    subject: str
    name: str | None
    email: str | None
    groups: frozenset[str]
    issued_at: int

    @classmethod
    def of(cls, claims: JsonObject, settings: Settings) -> Self:
        def text(name: str) -> str | None:
            value = claims.get(name)
            return value if isinstance(value, str) and 0 < len(value) <= MAX_NAME else None

        if not (subject := text(settings.oidc_user_claim)):
            raise Unauthenticated(f"The token has no '{settings.oidc_user_claim}' to name its user")
        if settings.oidc_user_claim == "email" and claims.get("email_verified") is not True:
            raise Unauthenticated("The token's email is not verified")
        listed = claims.get(settings.oidc_groups_claim)
        groups = frozenset(
            name for name in (listed if isinstance(listed, list) else [listed]) if isinstance(name, str)
        )
        return cls(subject, text("name"), text("email"), groups, int(claims["iat"]))


async def known_caller(sql: AsyncConnection, identity: Identity) -> Caller | None:
    """None if the directory has to change first."""
    row = await _find(sql, identity)
    return _as_caller(row) if row and not _is_behind(row, identity) else None


async def admit(sql: AsyncConnection, identity: Identity) -> Caller:
    """A stranger is added only if one of their groups is mapped, and SCIM is not there to add them."""
    await lock_directory(sql)
    row, mapped = (
        await _find(sql, identity),
        identity.groups.intersection(await sql.scalars(select(group_places.c.name))),
    )
    if row is None and await sql.scalar(select(users.c.id).where(users.c.scim_name.is_not(None)).limit(1)):
        raise Unauthenticated("The token's user has not been provisioned")
    if not (row or mapped):
        raise Unauthenticated("The token's user is not in the directory, nor in a group that is mapped")
    user_id = row.id if row else await free_id(sql, identity.subject)
    async with changing(sql, [user_id], "sign_in", f"oidc:{identity.subject}"):
        if row is None:
            known = {
                "id": user_id,
                "name": identity.name or user_id,
                "email": identity.email,
                "external_id": identity.subject,
            }
            await sql.execute(
                users.insert(), known | {"source": "oidc", "active": True, "places": [], "roles": []}
            )
        if row is None or _is_behind(row, identity):
            await sql.execute(update(users).filter_by(id=user_id).values(groups_as_of=identity.issued_at))
            await sql.execute(delete(group_members).filter_by(user_id=user_id))
            if mapped:
                await sql.execute(
                    group_members.insert(), [{"name": name, "user_id": user_id} for name in mapped]
                )
    return _as_caller((await sql.execute(select(users).filter_by(id=user_id))).one())


async def _find(sql: AsyncConnection, identity: Identity) -> Row[Any] | None:
    """Never by id: whoever can choose their name at the provider could then be `admin`."""
    named = (users.c.external_id == identity.subject) | (users.c.scim_name == identity.subject.casefold())
    rows = (await sql.execute(select(users).where(named))).all()
    row = min(rows, key=lambda row: row.external_id != identity.subject, default=None)
    if row and not row.active:
        raise Unauthenticated("The token's user has been deactivated")
    return row


def _is_behind(row: Row[Any], identity: Identity) -> bool:
    """SCIM knows better than any token, and an older token must not bring back a group."""
    return bool(row.source != "scim" and identity.issued_at > (row.groups_as_of or 0))


def _as_caller(row: Row[Any]) -> Caller:
    return Caller.user(row.id, row.name, row.email, row.roles)
