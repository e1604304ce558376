"""Who is calling, and changing who may. Pending approval seats follow each change."""

from collections.abc import Awaitable, Callable
from typing import Any

from pausegate.approvals.reseating import follow_directory
from pausegate.directory import federation
from pausegate.directory.callers import Caller
from pausegate.directory.changes import Change
from pausegate.directory.federation import Identity
from pausegate.directory.tokens import TOKEN_PREFIX, authenticate
from pausegate.errors import Unauthenticated
from pausegate.interpreter.values import JsonObject
from pausegate.runs.context import Context


async def identify(context: Context, token: str) -> Caller:
    if context.settings.oidc_audience and not token.startswith(TOKEN_PREFIX):
        return await caller_for(context, await context.issuer.claims(token, context.settings.oidc_audience))
    async with context.database.read() as sql:
        if caller := await authenticate(sql, token):
            return caller
    raise Unauthenticated("The token is unknown, has expired or has been revoked")


async def caller_for(context: Context, claims: JsonObject) -> Caller:
    """The claims have been verified."""
    identity = Identity.of(claims, context.settings)
    async with context.database.read() as sql:
        if known := await federation.known_caller(sql, identity):
            return known
    async with context.database.transaction() as sql:
        caller = await federation.admit(sql, identity)
    await follow_directory(context)
    return caller


async def change_directory(
    context: Context, action: Callable[..., Awaitable[Change]], *arguments: Any, by: str
) -> Change:
    async with context.database.transaction() as sql:
        change = await action(sql, *arguments, by=by)
    await follow_directory(context)
    return change
