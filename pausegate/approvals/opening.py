"""Opening a round: the request, its hashed snapshot and its slate are stored before anyone is asked."""

from pausegate.approvals.case import Case, barred_from
from pausegate.approvals.closing import decide, mirror_status
from pausegate.approvals.deadlines import set_timer, start_clock
from pausegate.approvals.drift import find_drift
from pausegate.approvals.locks import pending_on
from pausegate.approvals.payloads import differences, payload_of
from pausegate.approvals.requests import Request, Status, columns, find_requests, round_before
from pausegate.approvals.seats import Seat, SeatStatus, pending_holders, seats_of
from pausegate.approvals.slate import Slate
from pausegate.approvals.telling import ask_newcomers, tell_submitter
from pausegate.audit.log import append
from pausegate.dispatch.outside_records import reread
from pausegate.errors import PausegateError
from pausegate.interpreter.expressions import Scope
from pausegate.interpreter.failures import GuardFailure, NodeFailure
from pausegate.interpreter.flow import Flow
from pausegate.interpreter.messages import EventKind, Subject
from pausegate.interpreter.recall import place_of
from pausegate.interpreter.values import JsonObject, content_hash
from pausegate.runs import inbox, pauses
from pausegate.runs.announcing import announce
from pausegate.runs.context import Context, Transaction, now
from pausegate.runs.lifecycle import settle
from pausegate.runs.pauses import Pause, PauseStatus
from pausegate.runs.rerunning import current_trigger, first_trigger
from pausegate.runs.run import Run, find_run, flow_of, new_id
from pausegate.runs.stored_state import load_state
from pausegate.store import tables
from pausegate.store.prepared import adding, changing


async def open_request(context: Context, run_id: str, pause_id: str) -> bool:
    """For what the checkpoint has left. A repeat does nothing. True if there may be a timer to start."""
    async with context.database.read() as sql:
        known = await find_run(sql, run_id)
        about = known.outside_record if known and not known.ending else None
    await reread(context, [about] if about else [])
    async with context.transaction() as tx:
        run = await tx.runs.find(run_id)
        if run is None or not await open_round(tx, run, pause_id):
            return True  # the first attempt's answer may have been lost
        return any(pause.due_at for pause in (await settle(tx, run)).pauses)


async def open_round(tx: Transaction, run: Run, pause_id: str) -> bool:
    """False if the pause is not about to open, or the run starts over. The caller settles the run."""
    pause = await pauses.find_pause(tx.sql, pause_id)
    if not pause or (pause.run_id, pause.status) != (run.id, PauseStatus.OPENING):
        return False
    drift = await find_drift(tx, run)
    if drift and drift.edits:
        await drift.take_in()
        return False
    await changing(tables.pauses).run(tx.sql, {"row": pause.id, "status": PauseStatus.OPEN})
    try:
        if drift and drift.live is None:
            raise GuardFailure(f"record '{drift.record_id}' of '{drift.object_name}' no longer exists")
        trigger = drift.trigger if drift and drift.owner is run else await current_trigger(tx, run)
        subject = trigger.subject or Subject({})
        await _open(tx, run, pause, (drift and drift.live) or subject.record, subject.revision)
    except NodeFailure as failure:
        await pauses.claim(tx, run, inbox.failure(pause.id, str(failure), failure.kind), None)
    return True


async def _open(tx: Transaction, run: Run, pause: Pause, record: JsonObject, revision: int) -> None:
    flow = await flow_of(tx.sql, run)
    if (about := run.stored_record) and await tx.sql.scalar(
        pending_on(about[0], [about[1]], run.root_id).limit(1)
    ):
        raise NodeFailure(f"record '{about[1]}' of '{about[0]}' already has a pending request")
    request = _first_round(flow, run, pause, record, revision)
    previous = await round_before(tx.sql, request)
    is_drift = previous is not None and await _follow(tx, request, previous)
    start_clock(request)
    seats = await _slate(tx, run, request, record)
    if previous and is_drift:
        seats = await _keep_escalation(tx, request, previous) or seats
    if seats is None:
        await append(
            tx.sql,
            run.root_id,
            "auto_approve",
            None,
            run_id=run.id,
            node_id=pause.node_id,
            payload=request.payload,
            comment="There was nobody to ask",
        )
        approved = inbox.new_event(
            EventKind.DECISION, pause.id, {"decision": "approve", "autoApproved": True}
        )
        await pauses.claim(tx, run, approved, None)
        return

    case = Case(tx, run, request, seats)
    try:
        await mirror_status(case)
    except PausegateError as refusal:
        raise NodeFailure(f"approvalStatusField: {refusal}") from None
    await adding(tables.approval_requests).run(tx.sql, request.as_row())
    await case.save_seats()
    await case.audit(
        "submit",
        request.submitter_id,
        payload_hash=request.payload_hash,
        approvers=pending_holders(seats),
        started_by=run.started_by,
    )
    await announce(
        tx,
        "approval.requested",
        run,
        requestId=request.id,
        nodeId=request.node_id,
        approvers=pending_holders(seats),
    )
    if request.revisions > request.rules.max_revisions:
        await case.audit("reject", None, "It has changed more often than maxRevisions allows")
        await decide(case, Status.REJECTED, None, autoRejected=True)
        await tell_submitter(case, "rejected", "Rejected after too many changes")
        return
    await ask_newcomers(case)
    if request.next_due:
        await set_timer(case)


def _first_round(flow: Flow, run: Run, pause: Pause, record: JsonObject, revision: int) -> Request:
    node, (object_name, record_id) = flow.approvals[pause.node_id], run.stored_record or (None, None)
    rules = node.config
    payload = payload_of(rules, pause.detail, record)
    submitters = [name for name in (run.submitted_by, run.started_by) if name]
    return Request(
        id=new_id("areq"),
        pause_id=pause.id,
        run_id=run.id,
        root_id=run.root_id,
        flow_name=flow.name,
        flow_label=flow.label,
        node_id=node.id,
        node_label=node.label,
        region=pause.detail["region"],
        config=rules.as_json(),
        can_revise=any(edge.label == "revise" for edge in flow.edges_from[node.id]),
        submitter_id=next(iter(submitters), None),
        barred=submitters if rules.exclude_submitter else [],
        # Both ways round, since stages on parallel branches can be decided in either order.
        distinct_from=[
            name
            for name, other in flow.approvals.items()
            if name in rules.distinct_from or node.id in other.config.distinct_from
        ],
        object_name=object_name,
        record_id=record_id,
        lock_record=rules.lock_record and record_id is not None and not run.outside_record,
        watched=flow.names_watched(node),
        record_revision=revision,
        round=1,
        revisions=0,
        previous_id=None,
        changes=None,
        payload=payload,
        payload_hash=content_hash(payload),
        outputs={},
        status=Status.PENDING,
        created_at=now(),
        clock_from=now(),
    )


async def _follow(tx: Transaction, request: Request, previous: Request) -> bool:
    """Whether the round opens because somebody changed the values unasked."""
    request.previous_id, request.round = previous.id, previous.round + 1
    request.changes = differences(request.rules, previous.payload, request.payload)
    is_drift = previous.status == Status.SUPERSEDED
    if previous.status == Status.APPROVED and place_of(previous.pause_id) == place_of(request.pause_id):
        sent_back = [
            columns.root_id == request.root_id,
            columns.status == Status.RETURNED,
            columns.completed_at > previous.created_at,
        ]
        is_drift = not await find_requests(tx.sql, *sent_back, limit=1)
    if is_drift or previous.status == Status.RETURNED:
        request.revisions = previous.revisions + 1
    if is_drift:
        request.clock_from = previous.clock_from
    return is_drift


async def _keep_escalation(tx: Transaction, request: Request, previous: Request) -> list[Seat] | None:
    """A deadline that has fired does not fire again. Returns the seats, if it has moved them."""
    escalation = request.rules.active_escalation
    if not escalation or previous.escalate_at or escalation.action not in ("notify", "reassign"):
        return None
    request.escalate_at, request.is_overdue = None, True
    held = (await seats_of(tx.sql, [previous.id]))[previous.id] if escalation.action == "reassign" else []
    return [
        Seat(seat.holder, seat.claims)
        for seat in held
        if seat.status in (SeatStatus.APPROVED, SeatStatus.UNUSED)
    ]


async def _slate(tx: Transaction, run: Run, request: Request, record: JsonObject) -> list[Seat] | None:
    rules, variables = request.rules, {}
    if any(
        approver.type == "expression" for approver in (*rules.approvers, *(rules.fallback_approvers or ()))
    ):
        original = (await first_trigger(tx, run)).subject
        variables = (await load_state(tx.sql, run.id, ["variables"]))["variables"]
        variables |= {"current": record, "trigger": original.record if original else {}}
    barred = await barred_from(tx.sql, request)
    return await Slate(
        tx, rules, barred, record, request.submitter_id, Scope(variables, now(), run.user)
    ).resolve()
