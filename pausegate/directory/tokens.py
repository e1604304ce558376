"""Bearer tokens. Only their hashes are stored; 256 random bits need no slow hash."""

import hashlib
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Row, delete, select
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.audit.log import note_change
from pausegate.errors import NotFound, PermissionDenied, ValidationFailed
from pausegate.interpreter.values import JsonObject
from pausegate.store.tables import tokens, users

KEY_PREFIX = "key:"


@dataclass(frozen=True)
class Caller:
    """A user, or a service key, which has `granted_flows` and nothing else."""

    id: str
    name: str
    email: str | None = None
    is_admin: bool = False
    granted_flows: frozenset[str] | None = None
    may_submit_for_users: bool = False
    # A key that has these may send them to its flows, and do nothing else.
    only_signals: frozenset[str] = frozenset()

    def is_granted(self, flow_name: str) -> bool:
        return self.is_admin or flow_name in (self.granted_flows or ())

    def may_use(self, flow_name: str) -> bool:
        """Any user may read and start a flow; a key only those granted to it."""
        return self.granted_flows is None or flow_name in self.granted_flows

    def require_use(self, flow_name: str) -> None:
        if not self.may_use(flow_name):
            raise PermissionDenied(f"This key is not granted the flow '{flow_name}'")

    def require_admin(self, action: str) -> None:
        if not self.is_admin:
            raise PermissionDenied(f"Only an admin may {action}")

    def as_user(self) -> JsonObject:
        return {"id": self.id, "name": self.name, "email": self.email}


async def authenticate(connection: AsyncConnection, token: str) -> Caller | None:
    query = select(tokens, users).outerjoin(users, users.c.id == tokens.c.owner)
    row = (await connection.execute(query.where(tokens.c.sha256 == _hash(token), _is_in_force()))).first()
    if row and row.flows is not None:
        return _service(row)
    if row and row.active:
        return Caller(row.id, row.name, row.email, "admin" in row.roles)
    return None


async def find_key(connection: AsyncConnection, name: str) -> Caller | None:
    """The service of that name, with the grants of its newest key."""
    query = (
        select(tokens)
        .filter_by(owner=KEY_PREFIX + name, signals=None)
        .where(_is_in_force())
        .order_by(tokens.c.created_at.desc())
        .limit(1)
    )
    row = (await connection.execute(query)).first()
    return None if row is None else _service(row)


def _is_in_force() -> ColumnElement[bool]:
    return tokens.c.expires_at.is_(None) | (tokens.c.expires_at > datetime.now(UTC))


def _service(row: Row[Any]) -> Caller:
    return Caller(
        row.owner,
        row.owner,
        granted_flows=frozenset(row.flows),
        may_submit_for_users=row.may_submit_for_users,
        only_signals=frozenset(row.signals or ()),
    )


async def create_token(connection: AsyncConnection, user_id: str, days: int | None = None, *, by: str) -> str:
    if not await connection.scalar(select(users.c.active).where(users.c.id == user_id)):
        raise NotFound(f"There is no user '{user_id}' in the directory")
    return await _issue(connection, {"owner": user_id, "may_submit_for_users": False}, days, by)


async def create_key(
    connection: AsyncConnection,
    name: str,
    flow_names: Sequence[str],
    may_submit_for_users: bool = False,
    signals: Sequence[str] | None = None,
    days: int | None = None,
    *,
    by: str,
) -> str:
    if signals and may_submit_for_users:
        raise ValidationFailed("A key that only sends signals starts no runs, so it cannot submit for users")
    grants: JsonObject = {
        "owner": KEY_PREFIX + name,
        "flows": sorted(set(flow_names)),
        "may_submit_for_users": may_submit_for_users,
    }
    return await _issue(connection, grants | ({"signals": sorted(set(signals))} if signals else {}), days, by)


async def revoke_tokens(connection: AsyncConnection, owner: str, *, by: str) -> int:
    revoked = await connection.execute(delete(tokens).where(tokens.c.owner == owner))
    if not revoked.rowcount:
        raise NotFound(f"'{owner}' has no token")
    await note_change(connection, "keys", "revoke_tokens", by, owner=owner)
    return revoked.rowcount


async def _issue(connection: AsyncConnection, grants: JsonObject, days: int | None, by: str) -> str:
    token, moment = f"pgt_{secrets.token_urlsafe(32)}", datetime.now(UTC)
    life = {"created_at": moment, "expires_at": moment + timedelta(days) if days else None}
    await connection.execute(tokens.insert(), grants | life | {"sha256": _hash(token)})
    await note_change(connection, "keys", "create_token", by, grants=grants, days=days)
    return token


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
