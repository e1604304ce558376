"""Saving and reading connections. A definition is stored without its secrets, so it is safe to show."""

from dataclasses import dataclass
from datetime import UTC, datetime

from sqlalchemy import delete, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.audit.log import note_change
from pausegate.connections.definition import SECRET_KEYS, Connection
from pausegate.connections.vault import seal, unseal
from pausegate.errors import NotFound, ValidationFailed
from pausegate.interpreter.hiding import HIDDEN
from pausegate.interpreter.values import JsonObject
from pausegate.settings import Settings
from pausegate.store.database import upsert
from pausegate.store.tables import connections, dispatches


@dataclass(frozen=True)
class Stored:
    connection: Connection
    sealed_secrets: str | None
    # What OAuth has issued.
    sealed_tokens: str | None


async def find_connection(sql: AsyncConnection, name: str) -> Stored | None:
    row = (await sql.execute(select(connections).filter_by(name=name))).first()
    return None if row is None else Stored(Connection.model_validate(row.definition), row.secrets, row.tokens)


async def list_connections(sql: AsyncConnection) -> list[JsonObject]:
    return list(await sql.scalars(select(connections.c.definition).order_by(connections.c.name)))


async def save_connection(
    sql: AsyncConnection, settings: Settings, connection: Connection, *, by: str
) -> JsonObject:
    """A secret given as it is shown, hidden, stays as it is, while the places that it goes to do."""
    lease = await sql.scalar(
        select(connections.c.renewing_until).filter_by(name=connection.name).with_for_update()
    )
    before, shown = await find_connection(sql, connection.name), connection.as_json()
    old = before.connection.as_json() if before else {}
    auth = shown.get("auth") or {}
    secrets = {key: auth[key] for key in SECRET_KEYS if isinstance(auth.get(key), str)}
    auth |= dict.fromkeys(secrets, HIDDEN)
    kept = unseal(settings, before.sealed_secrets) if before and secrets else {}
    is_same_client = _client(old) == _client(shown)
    for key in [key for key in secrets if secrets[key] == HIDDEN]:
        if not (is_same_client and _origin(old) == _origin(shown) and key in kept):
            raise ValidationFailed(
                f"auth.{key}: give the secret itself, since it is new or would go somewhere new"
            )
        secrets[key] = kept[key]

    # A refresh token that has been rotated is the only one that still works, and may be in use now.
    tokens, is_same_grant = None, is_same_client and secrets.get("refreshToken") == kept.get("refreshToken")
    if before and before.sealed_tokens and is_same_grant:
        tokens = seal(settings, _lasting(unseal(settings, before.sealed_tokens)))
    sealed = seal(settings, secrets) if secrets or "tokenUrl" in auth else None
    await sql.execute(
        upsert(sql, connections),
        {
            "name": connection.name,
            "definition": shown,
            "secrets": sealed,
            "tokens": tokens,
            "renewing_until": lease if is_same_client else None,
        },
    )
    if shown != old or secrets != kept:
        await note_change(
            sql, "connections", "save_connection", by, connection=shown, secrets_changed=secrets != kept
        )
    await _release_held(sql, connection.name)
    return shown


async def end_renewal(
    sql: AsyncConnection, settings: Settings, used: Connection, issued: JsonObject | None
) -> None:
    """Store what was issued, as far as it fits a connection that may have been saved again meanwhile."""
    this = connections.c.name == used.name
    now_saved = await sql.scalar(select(connections.c.definition).where(this).with_for_update())
    if not now_saved or _client(now_saved) != _client(used.as_json()):
        return
    saved = Connection.model_validate(now_saved)
    is_same_use = (saved.auth, saved.base_url) == (used.auth, used.base_url)
    tokens = {"tokens": seal(settings, issued if is_same_use else _lasting(issued))} if issued else {}
    await sql.execute(update(connections).where(this).values(renewing_until=None, **tokens))


async def delete_connection(sql: AsyncConnection, name: str, *, by: str) -> None:
    if not (await sql.execute(delete(connections).filter_by(name=name))).rowcount:
        raise NotFound(f"There is no connection '{name}'")
    await note_change(sql, "connections", "delete_connection", by, name=name)
    await _release_held(sql, name)


def _lasting(tokens: JsonObject) -> JsonObject:
    return {key: tokens[key] for key in ("refreshToken", "origin") if key in tokens}


def _client(definition: JsonObject) -> list[str | None]:
    auth = definition.get("auth") or {}
    return [auth.get("tokenUrl"), auth.get("clientId")]


def _origin(definition: JsonObject) -> str:
    return "/".join(definition.get("baseUrl", "").split("/")[:3])


async def _release_held(sql: AsyncConnection, name: str) -> None:
    """The change may have mended their credentials or raised their limit."""
    await sql.execute(
        update(dispatches).filter_by(status="held", connection=name).values(release_at=datetime.now(UTC))
    )
