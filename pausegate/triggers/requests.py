"""Runs that a team's own workflow asks for. Anyone in the namespace can, so all act as one key."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from pausegate.approvals.evidence import approvals_of
from pausegate.directory.callers import Action, Caller
from pausegate.directory.tokens import find_key
from pausegate.dispatch.outside_records import read_outside
from pausegate.errors import PermissionDenied, RecordNotFound, ValidationFailed
from pausegate.flows import catalog
from pausegate.interpreter import values
from pausegate.interpreter.beginning import Trigger
from pausegate.interpreter.flow import Flow
from pausegate.interpreter.messages import Subject
from pausegate.interpreter.schema import Name, Strict, checked
from pausegate.interpreter.values import JsonObject
from pausegate.records.contract import Actor, Query
from pausegate.runs.cancel import cancel_run
from pausegate.runs.context import Context
from pausegate.runs.lifecycle import settle
from pausegate.runs.run import find_run
from pausegate.runs.start import MAX_BUSINESS_KEY_LENGTH, require_submitter, start_run

# What a key must be granted to open approvals that no published flow describes.
APPROVAL_GRANT = "request_approval"


class RecordName(Strict):
    object: Name
    id: Annotated[str, Field(min_length=1, max_length=255)]


class Request(Strict):
    flow: Name | None = None
    params: JsonObject = Field(default_factory=dict)
    record: RecordName | None = None
    approval: JsonObject | None = None
    subject: JsonObject | None = None
    business_key: Annotated[str, Field(min_length=1, max_length=MAX_BUSINESS_KEY_LENGTH)] | None = None
    submitted_by: Name | None = None

    @model_validator(mode="after")
    def _asks_for_one_thing(self) -> Self:
        is_approval = self.approval is not None
        if (
            is_approval == (self.flow is not None)
            or is_approval != (self.subject is not None)
            or (is_approval and (self.params or self.record))
        ):
            raise ValueError("give either 'flow' with its 'params' and 'record', or 'approval' and 'subject'")
        return self


async def start_requested(context: Context, workflow_id: str, token: str, sent: bytes) -> JsonObject | None:
    """The outcome, if there is one yet. A repeat starts nothing."""
    run_id = _run_id(workflow_id, token)
    async with context.database.read() as sql:
        is_started, caller = (
            await find_run(sql, run_id),
            await find_key(sql, context.settings.workflow_key or ""),
        )
    if is_started:
        return await read_outcome(context, workflow_id, token)
    if caller is None:
        raise PermissionDenied(
            "Workflows start runs as the key that PAUSEGATE_WORKFLOW_KEY names, and there is none"
        )
    request = _read(sent)
    caller.require_use(request.flow or APPROVAL_GRANT, Action.START)
    subject = request.record and await _subject(context, caller, request.record)
    params = request.params if request.flow else {"subject": request.subject}
    how = {"type": "workflow", "workflowId": workflow_id, "submittedBy": request.submitted_by}
    async with context.transaction() as tx:
        await require_submitter(context, tx.sql, caller, request.submitted_by)
        if request.flow:
            published = await catalog.current(tx.sql, request.flow)
        else:
            published = await catalog.keep_unlisted(tx.sql, _approval_flow(request.approval or {}), caller.id)
        trigger = Trigger(run_id, params, caller.as_user(), subject or None)
        run = await start_run(tx, published, trigger, how, business_key=request.business_key)
        return None if run or await find_run(tx.sql, run_id) else {"status": "skipped"}


async def read_outcome(context: Context, workflow_id: str, token: str) -> JsonObject | None:
    async with context.database.snapshot() as sql:
        run = await find_run(sql, _run_id(workflow_id, token))
        if not (run and run.is_over and run.ending):
            return None
        shown = ("requestId", "runId", "nodeId", "status", "snapshotHash", "votes", "outputs")
        approvals = [{key: each[key] for key in shown} for each in await approvals_of(sql, run)]
    ending = {"output": run.ending.get("output") or {}, "error": run.ending.get("error")}
    return {"status": run.status, "runId": run.id, **ending, "approvals": approvals}


async def cancel_requested(context: Context, workflow_id: str, token: str) -> None:
    async with context.transaction() as tx:
        if (run := await tx.runs.find(_run_id(workflow_id, token))) and not run.is_over:
            await cancel_run(tx, run, run.started_by, "The workflow that asked for it was cancelled")
            await settle(tx, run)


def _run_id(workflow_id: str, token: str) -> str:
    return f"run_{values.fingerprint(['request', workflow_id, token])[:32]}"


def _read(sent: bytes) -> Request:
    try:
        request, faults = checked(Request, values.parse(sent))
    except values.BadValueError as error:
        raise ValidationFailed(f"The request is not valid: {error}") from None
    if request is None:
        raise ValidationFailed.of("The request is not valid", faults)
    return request


async def _subject(context: Context, caller: Caller, named: RecordName) -> Subject:
    store, actor = context.records, Actor(caller.id)
    async with context.database.read() as sql:
        is_outside = (await store.shape(sql, actor, named.object, "read")).source is not None
        found = (
            [] if is_outside else await store.find(sql, actor, named.object, Query({"id": named.id}, limit=1))
        )
        blank = await store.with_declared_fields(sql, named.object, {})
    if not (
        record := await read_outside(context, named.object, named.id)
        if is_outside
        else next(iter(found), None)
    ):
        raise RecordNotFound(f"'{named.object}' has no record '{named.id}'")
    return Subject(blank | record, named.object)


def _approval_flow(config: JsonObject) -> Flow:
    """One flow for each set of rules, which runs and receipts can name as they name any other."""
    if config.get("onEmptyApprovers") == "auto_approve":
        raise ValidationFailed(
            "A requested approval is decided by somebody: onEmptyApprovers cannot be auto_approve"
        )
    gate = {
        "id": "approval",
        "type": "approval",
        "label": "Approval",
        "config": config | {"subject": "{subject}"},
    }
    return catalog.check_flow(
        {
            "name": f"{APPROVAL_GRANT}_{values.fingerprint(config)[:20]}",
            "label": "Request",
            "type": "autolaunched",
            "variables": [{"name": "subject", "type": "object", "isInput": True}],
            "nodes": [{"id": "start", "type": "start", "label": "Start"}, gate],
            "edges": [{"id": "ask", "source": "start", "target": "approval"}],
        }
    )
