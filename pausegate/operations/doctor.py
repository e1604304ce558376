"""Checks an installation as the process that runs the check is configured. It changes nothing."""

import os
from collections.abc import AsyncIterator, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from pydantic import ValidationError
from sqlalchemy import func, select, text
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.connections.definition import ENVIRONMENT_PREFIX
from pausegate.connections.store import Stored, find_connection
from pausegate.dispatch.credentials import CredentialsProblem, secrets_of
from pausegate.errors import PausegateError, StoreUnavailable
from pausegate.interpreter.flow import load_flow
from pausegate.interpreter.schema import suggest
from pausegate.operations.attention import count_attention
from pausegate.operations.readiness import is_queue_shared, missing_parts
from pausegate.runs.context import Context, now
from pausegate.settings import Settings
from pausegate.store import schema
from pausegate.store.database import describe
from pausegate.store.tables import connections, flow_revisions, flows

MAX_SKEW_SECONDS = 2
_OTHER_VARIABLES = ("SETUP", "URL", "TOKEN")


@dataclass(frozen=True)
class Check:
    verdict: Literal["ok", "warning", "failed"]
    subject: str
    detail: str = ""


def _unless(
    problem: object, subject: str, detail: str, verdict: Literal["warning", "failed"] = "failed"
) -> Check:
    return Check(verdict, subject, detail) if problem else Check("ok", subject)


async def examine(context: Context) -> AsyncIterator[Check]:
    for check in _settings(context.settings):
        yield check
    if context.settings.oidc_issuer:
        try:
            await context.issuer.metadata()
            yield Check("ok", "identity provider")
        except PausegateError as refusal:
            yield Check("failed", "identity provider", refusal.message)

    missing = await missing_parts(context)
    yield _unless(
        "temporal" in missing,
        "Temporal",
        f"It does not answer for the namespace '{context.temporal.namespace}'",
    )
    if "temporal" not in missing:
        yield _unless(
            "worker" in missing, "workers", f"None polls the task queue '{context.settings.task_queue}'"
        )
    try:
        await schema.require_current(context.database)
        yield Check("ok", "database")
        if "temporal" not in missing:
            yield _unless(
                await is_queue_shared(context), "task queue", "Another installation's workers poll it too"
            )
        async with context.database.snapshot() as sql:
            for checks in (_store(context, sql), _contents(context, sql)):
                async for check in checks:
                    yield check
    except PausegateError as refusal:
        cause = describe(refusal.__cause__) if isinstance(refusal, StoreUnavailable) else refusal.message
        yield Check("failed", "database", cause)


def _settings(settings: Settings) -> Iterator[Check]:
    known = [f"PAUSEGATE_{name.upper()}" for name in (*Settings.model_fields, *_OTHER_VARIABLES)]
    for name in sorted(os.environ):
        if name.startswith("PAUSEGATE_") and name not in known and not name.startswith(ENVIRONMENT_PREFIX):
            yield Check("failed", "settings", f"Nothing reads {name}; {suggest(name, known)}")
    yield _unless(
        not settings.signing_key,
        "signing key",
        "Without PAUSEGATE_SIGNING_KEY there are no receipts",
        "warning",
    )
    yield _unless(
        not settings.public_url, "public URL", "Without PAUSEGATE_PUBLIC_URL, mail has no links", "warning"
    )


async def _store(context: Context, sql: AsyncConnection) -> AsyncIterator[Check]:
    if context.database.is_postgres:
        guards = "SELECT count(*) = 1 FROM pg_trigger WHERE tgrelid = 'pausegate_audit'::regclass"
        guards += " AND tgenabled <> 'D' AND NOT tgisinternal"
        off = [
            name
            for name in ("fsync", "synchronous_commit")
            if await sql.scalar(select(func.current_setting(name))) == "off"
        ]
        yield _unless(
            off,
            "durability",
            f"With {' and '.join(off)} off, a power cut loses what was acknowledged",
            "warning",
        )
        skew = abs(((await sql.execute(select(func.clock_timestamp()))).scalar_one() - now()).total_seconds())
        yield _unless(skew > MAX_SKEW_SECONDS, "clock", f"It is {skew:.0f} s from the database's")
    else:
        guards = (
            "SELECT count(*) = 3 FROM sqlite_master WHERE type = 'trigger' AND tbl_name = 'pausegate_audit'"
        )
    yield _unless(
        not await sql.scalar(text(guards)), "audit log", "The triggers that keep it append-only are gone"
    )


async def _contents(context: Context, sql: AsyncConnection) -> AsyncIterator[Check]:
    admins = await context.directory.audience(sql, ["role:admin"])
    yield _unless(not admins, "directory", "No active user is an admin; see `pausegate directory apply`")

    stored = {
        name: await find_connection(sql, name)
        for name in (await sql.scalars(select(connections.c.name))).all()
    }
    problems = [
        f"{name}: {problem}"
        for name, each in stored.items()
        if each and (problem := _missing_secret(context.settings, each))
    ]
    yield _unless(problems, "connections", "; ".join(problems))

    current = (flow_revisions.c.flow_name == flows.c.name) & (flow_revisions.c.revision == flows.c.revision)
    query = (
        select(flows.c.name, flow_revisions.c.definition)
        .join(flow_revisions, current)
        .where(~flows.c.deleted)
    )
    definitions = dict((await sql.execute(query)).all())
    known = {"connection": stored, "flowName": definitions, "function": context.setup.functions}
    problems = [
        f"{name}: {problem}" for name in definitions for problem in _missing_parts(definitions[name], known)
    ]
    yield _unless(problems, "flows", "; ".join(problems))

    stuck = ", ".join(f"{count} {kind}" for kind, count in (await count_attention(sql)).items() if count)
    yield _unless(stuck, "runs", f"{stuck}; see `pausegate attention`", "warning")


def _missing_secret(settings: Settings, stored: Stored) -> str | None:
    try:
        if auth := stored.connection.auth:
            secrets_of(settings, stored, auth)
    except CredentialsProblem as problem:
        return str(problem)
    return None


def _missing_parts(definition: str, known: Mapping[str, Collection[str]]) -> Iterator[str]:
    try:
        flow = load_flow(definition.encode())
    except ValidationError:
        yield "it needs a node type or a release that this process lacks"
        return
    for node in flow.nodes_by_id.values():
        config = node.as_json().get("config", {})
        for key in known.keys() & config.keys():
            if isinstance(name := config[key], str) and "{" not in name and name not in known[key]:
                yield f"'{node.id}' names the {key.removesuffix('Name')} '{name}', which does not exist"
