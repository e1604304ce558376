"""Sign-in links and browser sessions. As with tokens, only their hashes are stored."""

import secrets
from datetime import UTC, datetime, timedelta
from typing import Literal

from sqlalchemy import bindparam, delete, select
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.audit.log import note_change
from pausegate.directory.callers import Caller
from pausegate.directory.tokens import hash_of, require_active
from pausegate.store.tables import sessions, users

SESSION_LIFE = timedelta(hours=8)

# Only `pausegate dev` makes standing links, which work more than once.
Kind = Literal["session", "link", "standing_link"]

_HOLDER = (
    select(users.c.id, users.c.name, users.c.email, users.c.roles)
    .join(sessions)
    .where(sessions.c.sha256 == bindparam("hash"), sessions.c.expires_at > bindparam("now"), users.c.active)
)
_SIGNED_IN = _HOLDER.where(sessions.c.kind == "session")
_INVITED = _HOLDER.where(sessions.c.kind != "session")


def link_to(public_url: str, secret: str) -> str:
    return f"{public_url}/sign-in/link/{secret}"


async def create_link(
    sql: AsyncConnection, user_id: str, life: timedelta, kind: Kind = "link", *, by: str
) -> str:
    await require_active(sql, user_id)
    await sql.execute(delete(sessions).filter_by(user_id=user_id, kind="standing_link"))
    await note_change(sql, "keys", "create_link", by, owner=user_id)
    return await _issue(sql, user_id, kind, life)


async def open_session(sql: AsyncConnection, user_id: str) -> str:
    return await _issue(sql, user_id, "session", SESSION_LIFE)


async def use_link(sql: AsyncConnection, secret: str) -> str | None:
    """A session, unless the link is unknown, too old or used."""
    if not (caller := await holder_of(sql, secret, is_link=True)):
        return None
    this = {"sha256": hash_of(secret)}
    is_ours = (await sql.execute(delete(sessions).filter_by(**this, kind="link"))).rowcount
    if is_ours or await sql.scalar(select(sessions.c.kind).filter_by(**this, kind="standing_link")):
        return await open_session(sql, caller.id)
    return None


async def holder_of(sql: AsyncConnection, secret: str, *, is_link: bool = False) -> Caller | None:
    found = await sql.execute(
        _INVITED if is_link else _SIGNED_IN, {"hash": hash_of(secret), "now": datetime.now(UTC)}
    )
    return Caller.user(*row) if (row := found.first()) else None


async def close_session(sql: AsyncConnection, secret: str) -> None:
    await sql.execute(delete(sessions).filter_by(sha256=hash_of(secret), kind="session"))


async def _issue(sql: AsyncConnection, user_id: str, kind: Kind, life: timedelta) -> str:
    secret, now = secrets.token_urlsafe(32), datetime.now(UTC)
    await sql.execute(delete(sessions).where(sessions.c.user_id == user_id, sessions.c.expires_at < now))
    await sql.execute(
        sessions.insert(),
        {"sha256": hash_of(secret), "user_id": user_id, "kind": kind, "expires_at": now + life},
    )
    return secret
