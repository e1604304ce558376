"""Bearer tokens. Only their hashes are stored; 256 random bits need no slow hash."""

import hashlib
import secrets
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from sqlalchemy import bindparam, delete, select
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.audit.log import note_change
from pausegate.directory.callers import EVERYDAY, INSTALLATION_WIDE, MOVING_RUNS, Action, Caller
from pausegate.errors import NotFound, ValidationFailed
from pausegate.interpreter.values import JsonObject, timestamp
from pausegate.store.prepared import Prepared
from pausegate.store.tables import sessions, tokens, users

KEY_PREFIX = "key:"
TOKEN_PREFIX = "pgt_"

_IS_IN_FORCE = tokens.c.expires_at.is_(None) | (tokens.c.expires_at > bindparam("now"))
_HOLDER = Prepared(
    select(tokens.c.owner, tokens.c.grants, users.c.name, users.c.email, users.c.roles, users.c.active)
    .outerjoin(users, users.c.id == tokens.c.owner)
    .where(tokens.c.sha256 == bindparam("hash"), _IS_IN_FORCE)
)


@dataclass(frozen=True)
class Scope:
    """What a key is granted."""

    flows: Collection[str] = ()
    actions: Collection[Action] = ()
    signals: Collection[str] = ()
    may_submit_for_users: bool = False

    def as_grants(self) -> JsonObject:
        actions = set(self.actions or ([Action.SIGNAL] if self.signals else EVERYDAY))
        if not self.flows and actions & MOVING_RUNS:
            raise ValidationFailed("Name with --flow the flows that it may start, resume or signal")
        if self.flows and (wide := sorted(actions & INSTALLATION_WIDE)):
            raise ValidationFailed(
                f"'{wide[0]}' covers every flow, so it needs a key of its own, without --flow"
            )
        if self.signals and (Action.SIGNAL not in actions or Action.RESUME in actions):
            raise ValidationFailed(
                "--signal goes with the action 'signal', and not with 'resume', which ends any wait"
            )
        if self.may_submit_for_users and actions.isdisjoint([Action.START, Action.RECORDS]):
            raise ValidationFailed("This key starts no runs, so it cannot submit for users")
        return {
            "actions": sorted(actions),
            "flows": sorted(set(self.flows)),
            "signals": sorted(set(self.signals)),
            "maySubmitForUsers": self.may_submit_for_users,
        }


async def authenticate(sql: AsyncConnection, token: str) -> Caller | None:
    row = await _HOLDER.first(sql, hash=hash_of(token), now=datetime.now(UTC))
    if row and row["grants"] is not None:
        return _service(row["owner"], row["grants"])
    return (
        Caller.user(row["owner"], row["name"], row["email"], row["roles"]) if row and row["active"] else None
    )


async def find_key(sql: AsyncConnection, name: str) -> Caller | None:
    """The service of that name, with the grants of its newest key."""
    newest = select(tokens).filter_by(owner=KEY_PREFIX + name).order_by(tokens.c.created_at.desc()).limit(1)
    row = (await sql.execute(newest.where(_IS_IN_FORCE), {"now": datetime.now(UTC)})).first()
    return None if row is None else _service(row.owner, row.grants)


async def list_keys(sql: AsyncConnection) -> list[JsonObject]:
    query = select(tokens).where(tokens.c.grants.is_not(None)).order_by(tokens.c.owner, tokens.c.created_at)
    return [
        {
            "name": row.owner.removeprefix(KEY_PREFIX),
            **row.grants,
            "createdAt": timestamp(row.created_at),
            "expiresAt": row.expires_at and timestamp(row.expires_at),
        }
        for row in await sql.execute(query)
    ]


def _service(owner: str, grants: JsonObject) -> Caller:
    return Caller(
        owner,
        owner,
        actions=frozenset(action for action in Action if action in grants["actions"]),
        granted_flows=frozenset(grants["flows"]),
        granted_signals=frozenset(grants["signals"]),
        may_submit_for_users=grants["maySubmitForUsers"],
    )


async def require_active(sql: AsyncConnection, user_id: str) -> None:
    if not await sql.scalar(select(users.c.active).where(users.c.id == user_id)):
        raise NotFound(f"There is no user '{user_id}' in the directory")


async def create_token(sql: AsyncConnection, user_id: str, days: int | None = None, *, by: str) -> str:
    await require_active(sql, user_id)
    return await _issue(sql, user_id, None, days, by)


async def create_key(
    sql: AsyncConnection, name: str, scope: Scope, days: int | None = None, *, by: str
) -> str:
    return await _issue(sql, KEY_PREFIX + name, scope.as_grants(), days, by)


async def revoke_tokens(sql: AsyncConnection, owner: str, *, by: str) -> int:
    """A user's sign-in links and sessions too."""
    revoked = sum(
        [
            (await sql.execute(delete(column.table).where(column == owner))).rowcount
            for column in (tokens.c.owner, sessions.c.user_id)
        ]
    )
    if not revoked:
        raise NotFound(f"'{owner}' has no token")
    await note_change(sql, "keys", "revoke_tokens", by, owner=owner)
    return revoked


async def _issue(
    sql: AsyncConnection, owner: str, grants: JsonObject | None, days: int | None, by: str
) -> str:
    token, moment = TOKEN_PREFIX + secrets.token_urlsafe(32), datetime.now(UTC)
    life = {"created_at": moment, "expires_at": moment + timedelta(days) if days else None}
    await sql.execute(tokens.insert(), {"sha256": hash_of(token), "owner": owner, "grants": grants, **life})
    await note_change(sql, "keys", "create_token", by, owner=owner, grants=grants, days=days)
    return token


def hash_of(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
