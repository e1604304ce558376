"""Votes. The vote, its audit row and the event that moves the run commit together or not at all."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from pausegate.approvals.attachments import hashes_of
from pausegate.approvals.case import Case
from pausegate.approvals.closing import decide
from pausegate.approvals.deleting import close_orphan
from pausegate.approvals.drift import find_drift
from pausegate.approvals.handover import reseat
from pausegate.approvals.requests import Status
from pausegate.approvals.rights import seat_or_override
from pausegate.approvals.seats import SeatStatus, tally
from pausegate.approvals.telling import tell_submitter
from pausegate.directory.callers import Caller
from pausegate.errors import InvalidState, PayloadChanged, ValidationFailed
from pausegate.interpreter.faults import Fault
from pausegate.interpreter.nodes.approval_config import DecisionOutput
from pausegate.interpreter.nodes.screen_fields import is_blank
from pausegate.interpreter.schema import suggest
from pausegate.interpreter.values import Json, JsonObject, is_number

Decision = Literal["approve", "reject"]


@dataclass(frozen=True)
class Ballot:
    decision: Decision
    comment: str | None = None
    outputs: JsonObject = field(default_factory=dict)
    attachments: Sequence[str] = ()
    # The hash of the snapshot that the voter saw.
    payload_hash: str | None = None
    # What the voter took it for, if they say.
    is_override: bool | None = None


async def vote(case: Case, caller: Caller, ballot: Ballot) -> JsonObject:
    request, approves = case.request, ballot.decision == "approve"
    seat = await seat_or_override(case, caller, ballot.comment)
    if ballot.is_override not in (None, seat is None):
        raise InvalidState("Who is asked has changed since you read this request; look at it again")
    if ballot.payload_hash not in (None, request.payload_hash):
        raise PayloadChanged("payloadHash is not that of this request's snapshot; read it again")
    if faults := list(_output_faults(request.rules.decision_outputs, ballot, request.outputs)):
        raise ValidationFailed.of("The decision outputs were refused", faults)
    attached = await hashes_of(case, ballot.attachments)
    if approves:
        await _require_unchanged(case, caller)

    await case.audit(
        ballot.decision,
        caller.id,
        ballot.comment,
        via_override=seat is None,
        on_behalf_of=seat.holder if seat and seat.holder != caller.id else None,
        payload_hash=request.payload_hash,
        outputs=ballot.outputs or None,
        attachments=attached,
    )
    if ballot.outputs:
        await case.change(outputs=request.outputs | ballot.outputs)
    if seat:
        seat.status, seat.voter = SeatStatus.APPROVED if approves else SeatStatus.REJECTED, caller.id
    if approves and seat and not tally(request.rules, case.seats).is_met:
        await case.save_seats()
    else:
        await decide(case, status := Status.APPROVED if approves else Status.REJECTED, caller.id)
        await tell_submitter(case, status, status.capitalize(), ballot.comment)
    for other in await Case.pending(case.tx, run_id=request.run_id) if request.distinct_from else ():
        if other.request.node_id in request.distinct_from:
            await reseat(other)
    return {"finalized": not case.is_pending, "decision": ballot.decision}


async def _require_unchanged(case: Case, caller: Caller) -> None:
    drift = await find_drift(case.tx, case.run)
    if drift and drift.live is None:
        await close_orphan(case, None)
        raise InvalidState("The request's record has been deleted")
    if drift and drift.concerns(case.request):
        case.moved = await drift.take_in(caller.id, is_awaited=True)
        raise PayloadChanged("The record has changed since this request was opened, so it is put up anew")


def _output_faults(
    declared: Sequence[DecisionOutput], ballot: Ballot, earlier: JsonObject
) -> Iterator[Fault]:
    keys = [output.key for output in declared]
    for key in ballot.outputs.keys() - set(keys):
        yield Fault(
            ("outputs", key), f"is not a decision output of this step; {suggest(key, keys)}", "unknown_field"
        )
    for output in declared:
        value = (earlier | ballot.outputs).get(output.key)
        if is_blank(value):
            if output.required and ballot.decision == "approve":
                yield Fault(("outputs", output.key), "is required to approve", "required")
        elif not all(
            _fits(output.type, item)
            for item in (value if output.multiple and isinstance(value, list) else [value])
        ):
            yield Fault(("outputs", output.key), f"must be of type {output.type}")


def _fits(kind: str | None, value: Json) -> bool:
    if kind == "number":
        return is_number(value)
    return kind is None or isinstance(value, bool if kind == "boolean" else str)
