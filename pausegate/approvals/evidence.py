"""A run's receipt: what was asked, who decided, and what was sent, for the run and its children."""

import asyncio
from collections import defaultdict

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.approvals.requests import Request, columns, find_requests
from pausegate.audit.log import as_json
from pausegate.audit.signing import Signer
from pausegate.directory.callers import Action, Caller
from pausegate.dispatch.reading import evidence_of_dispatches
from pausegate.flows.catalog import definition_of
from pausegate.interpreter.hiding import without_fields, without_traces
from pausegate.interpreter.values import JsonObject, content_hash, decode, timestamp
from pausegate.runs.context import Context, now
from pausegate.runs.run import Run, family_below, find_run, of_flow
from pausegate.runs.start import start_event
from pausegate.store.tables import audit, receipts, runs

VOTES = ("approve", "reject", "revise", "recall", "expire")


async def signed_receipt(context: Context, caller: Caller, flow_name: str, run_id: str) -> JsonObject:
    caller.require(Action.AUDIT)
    async with context.database.snapshot() as sql:
        imported: JsonObject | None = await sql.scalar(
            select(receipts.c.document).filter_by(run_id=run_id, flow_name=flow_name)
        )
        if imported:
            return imported
        signer = Signer(context.settings.signing_key)
        receipt = await receipt_of(sql, of_flow(await find_run(sql, run_id), flow_name, run_id))
    async with context.database.transaction() as sql:
        await signer.register(sql, caller.id)
    return await asyncio.to_thread(signer.sign, "receipt", receipt)


async def receipt_of(sql: AsyncConnection, run: Run) -> JsonObject:
    below = family_below(run)
    family = [
        Run(**row)
        for row in (await sql.execute(select(runs).where(below).order_by(runs.c.started_at))).mappings()
    ]
    hidden = {name for each in family for name in each.hidden_fields}
    trail = await _audit_rows(sql, run)
    return {
        "kind": "pausegate-receipt",
        "format": 1,
        "issuedAt": timestamp(now()),
        **await _run(sql, run, hidden),
        "children": [await _run(sql, child, hidden) for child in family if child.id != run.id],
        "approvals": await _approvals(sql, run, trail),
        "dispatches": await evidence_of_dispatches(sql, below),
        "audit": trail,
    }


async def approvals_of(sql: AsyncConnection, run: Run) -> list[JsonObject]:
    """Each round of the run and its children, oldest first."""
    return await _approvals(sql, run, await _audit_rows(sql, run))


async def _approvals(sql: AsyncConnection, run: Run, trail: list[JsonObject]) -> list[JsonObject]:
    by_request: dict[str | None, list[JsonObject]] = defaultdict(list)
    for row in trail:
        by_request[row["request_id"]].append(row)
    requests = await find_requests(
        sql, columns.root_id == run.root_id, columns.run_id.in_(select(runs.c.id).where(family_below(run)))
    )
    return [_approval(request, by_request[request.id]) for request in reversed(requests)]


async def _audit_rows(sql: AsyncConnection, run: Run) -> list[JsonObject]:
    query = select(audit).where(
        audit.c.chain == run.root_id, audit.c.run_id.in_(select(runs.c.id).where(family_below(run)))
    )
    return [as_json(row) for row in (await sql.execute(query.order_by(audit.c.number))).mappings()]


async def _run(sql: AsyncConnection, run: Run, hidden: set[str]) -> JsonObject:
    trigger = (await start_event(sql, run.id)).data
    definition = decode(await definition_of(sql, run.flow_name, run.flow_revision))
    return {
        "run": {
            "id": run.id,
            "parentRunId": run.parent_id,
            "businessKey": run.business_key,
            "status": run.status,
            "startedAt": timestamp(run.started_at),
            "completedAt": run.completed_at and timestamp(run.completed_at),
        },
        "flow": {
            "name": run.flow_name,
            "version": run.flow_version,
            "revision": run.flow_revision,
            "hash": content_hash(definition),
        },
        "trigger": run.trigger,
        "inputs": (without_traces if run.parent_id else without_fields)(trigger.get("params", {}), hidden),
        "record": without_fields(trigger.get("subject", {}).get("record"), hidden),
    }


def _approval(request: Request, rows: list[JsonObject]) -> JsonObject:
    return {
        "requestId": request.id,
        "runId": request.run_id,
        "nodeId": request.node_id,
        "round": request.round,
        "status": request.status,
        "submitter": request.submitter_id,
        "openedAt": timestamp(request.created_at),
        "snapshot": request.payload,
        "snapshotHash": request.payload_hash,
        "outputs": request.outputs,
        "votes": [
            {
                "voter": row["actor_id"],
                "onBehalfOf": row["detail"].get("on_behalf_of"),
                "viaOverride": row["detail"].get("via_override", False),
                "decision": row["action"],
                "at": row["created_at"],
                "comment": row["comment"],
            }
            for row in rows
            if row["action"] in VOTES
        ],
    }
