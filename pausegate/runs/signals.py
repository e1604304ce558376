"""Named signals. One ends a wait of its name, in the run or in a child, and never any other pause.

A signal that comes before its wait is held in the inbox, and the wait consumes it once.
"""

import logging
from dataclasses import dataclass
from datetime import timedelta

import msgspec
from sqlalchemy import bindparam, func, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.audit.log import append
from pausegate.directory.callers import Action, Caller
from pausegate.errors import (
    AmbiguousRun,
    InvalidSignal,
    PausegateError,
    PayloadTooLarge,
    PermissionDenied,
    RunNotFound,
    TooManySignals,
)
from pausegate.interpreter import values
from pausegate.interpreter.draft import plain
from pausegate.interpreter.flow import Flow
from pausegate.interpreter.messages import Event, EventKind, OpenPause
from pausegate.interpreter.nodes import Wait
from pausegate.interpreter.resume import Resume, reserved_writes
from pausegate.interpreter.schema import suggest
from pausegate.runs import inbox, lineage, pauses
from pausegate.runs.admission import check_body, has_right, only_one, require_live, require_right
from pausegate.runs.answers import Ticket, next_rest, once, request_key, still_running
from pausegate.runs.context import Context, Transaction, now
from pausegate.runs.inbox import RowStatus, Waiter
from pausegate.runs.rest import Rest
from pausegate.runs.run import Run, RunStatus, find_run, flow_of, new_id, of_flow
from pausegate.runs.turns import RawSignal
from pausegate.store import tables
from pausegate.store.prepared import Prepared, among

logger = logging.getLogger(__name__)

MAX_HELD = 100
_rows = tables.inbox.c


@dataclass(frozen=True)
class Addressee:
    """A run by its id, or a live run by its business key and, if several flows share that, its flow."""

    run_id: str | None = None
    business_key: str | None = None
    flow_name: str | None = None


async def send_signal(
    context: Context,
    caller: Caller,
    name: str,
    to: Addressee,
    resume: Resume,
    idempotency_key: str | None = None,
) -> Rest:
    caller.require(Action.SIGNAL)
    if caller.granted_signals and name not in caller.granted_signals:
        raise PermissionDenied(f"This key is not granted the signal '{name}'")
    key = request_key(idempotency_key, ["signal", caller.id, name], [vars(to), plain(resume)])

    async def attempt() -> Ticket:
        async with context.transaction() as tx:
            run = await tx.runs.get(await _find_addressee(tx.sql, caller, name, to))
            require_right(caller, run, Action.SIGNAL)
            require_live(run)
            if caller.id != run.started_by:
                await append(tx.sql, run.root_id, "signal_run", caller.id, run_id=run.id, signal=name)
            event = Event(new_id("sig"), EventKind.RESUME, data=plain(resume))
            await _deliver(tx, run, name, event, caller.id, Waiter(run.id, key))
        return Ticket.after(tx, run, event.id)

    ticket = await once(context, key, attempt)
    assert ticket is not None
    if not caller.may(Action.RESUME, Action.START, Action.READ_RUNS):
        return still_running(ticket)  # where the run goes, and what it holds, is not for this caller
    return await next_rest(context, ticket)


async def take_raw_signal(tx: Transaction, run: Run, signal: RawSignal) -> None:
    """Anyone in the namespace can send one, so it passes the same checks, and counts only once."""
    if await inbox.find_event(tx.sql, signal.id):
        return
    try:
        require_live(run)
        event = Event(signal.id, EventKind.RESUME, data=plain(_read_raw_body(signal)))
        await _deliver(tx, run, signal.name, event, None, None)
    except PausegateError as refusal:
        logger.warning("Signal %r was refused: %r", signal.name, refusal.message, extra={"run_id": run.id})


_HELD = Prepared(
    select(_rows.id, _rows.event, _rows.sent_by)
    .filter_by(status=RowStatus.HELD, signal=bindparam("name"))
    .where(among(_rows.run_id, "runs"), _rows.expires_at > bindparam("now"))
    .order_by(_rows.created_at)
)


async def take_held_signal(tx: Transaction, run: Run, pause: OpenPause) -> None:
    """End a wait that has just opened with the oldest signal that is held for it and that it accepts."""
    for row in await _HELD.rows(tx.sql, name=pause.signal, runs=lineage.run_ids(run.lineage), now=now()):
        data, settled = (
            values.decode_as(row["event"], Event).data,
            update(tables.inbox).filter_by(id=row["id"]),
        )
        try:
            await check_body(tx, run, pause.node_id, msgspec.convert(data, Resume))
        except (InvalidSignal, PayloadTooLarge) as refusal:
            await tx.sql.execute(settled.values(status=RowStatus.REFUSED, problem=refusal.message))
        else:
            await tx.sql.execute(settled.values(status=RowStatus.CONSUMED))
            await pauses.claim(tx, run, inbox.new_event(EventKind.RESUME, pause.id, data), row["sent_by"])
            return


async def _deliver(
    tx: Transaction,
    run: Run,
    name: str,
    event: Event,
    by: str | None,
    waiter: Waiter | None,
) -> None:
    resume = msgspec.convert(event.data, Resume)
    if waits := await pauses.open_under(tx.sql, run, tables.pauses.c.signal == name):
        pause = await only_one(tx.sql, waits if waiter else waits[:1])
        paused = await tx.runs.get(pause.run_id)
        await check_body(tx, paused, pause.node_id, resume)
        await pauses.claim(tx, paused, msgspec.structs.replace(event, target=pause.id), by, waiter)
        return

    await _check_early(tx, run, name, resume)
    held = select(func.count()).where(
        _rows.run_id == run.id, _rows.status == RowStatus.HELD, _rows.expires_at > now()
    )
    if (await tx.sql.execute(held)).scalar_one() >= MAX_HELD:
        raise TooManySignals(f"Run '{run.id}' already holds {MAX_HELD} signals")
    expires_at = now() + timedelta(hours=tx.context.settings.signal_hold_hours)
    answer = Rest(
        run_id=run.id,
        flow_name=run.flow_name,
        status=RunStatus(run.status),
        duration_ms=0,
        held_until=expires_at,
    ).as_json()
    columns = {"signal": name, "sent_by": by, "expires_at": expires_at, "answer": answer}
    await inbox.add_row(tx, run.id, event, RowStatus.HELD, waiter.request_key if waiter else None, **columns)


async def _check_early(tx: Transaction, run: Run, name: str, resume: Resume) -> None:
    """Refuse now what no wait of the run would take later."""
    flow = await flow_of(tx.sql, run)
    waits = _waits_by_signal(flow)
    if name not in waits and not flow.has_children:
        raise InvalidSignal(f"No wait of flow '{flow.name}' has the signal '{name}'; {suggest(name, waits)}")
    if faults := list(reserved_writes(resume)):
        raise InvalidSignal.of("The signal was refused", faults)
    for number, node_id in enumerate(waits.get(name, ()), 1):
        try:
            return await check_body(tx, run, node_id, resume)
        except InvalidSignal:
            if number == len(waits[name]):
                raise
    return None


def _waits_by_signal(flow: Flow) -> dict[str, list[str]]:
    waits: dict[str, list[str]] = {}
    for node in flow.nodes_by_id.values():
        if isinstance(node, Wait) and node.wait_event_config.signal_name:
            waits.setdefault(node.wait_event_config.signal_name, []).append(node.id)
    return waits


async def _find_addressee(sql: AsyncConnection, caller: Caller, name: str, to: Addressee) -> str:
    if to.run_id is not None:
        return of_flow(await find_run(sql, to.run_id), to.flow_name, to.run_id).id
    query = select(tables.runs).filter_by(business_key=to.business_key, completed_at=None)
    rows = await sql.execute(query if to.flow_name is None else query.filter_by(flow_name=to.flow_name))
    if not (found := [Run(**row) for row in rows.mappings()]):
        raise RunNotFound(f"No live run has the business key '{to.business_key}'")
    found = [run for run in found if has_right(caller, run)] or found[:1]
    if len(found) > 1:
        found = [run for run in found if name in _waits_by_signal(await flow_of(sql, run))] or found
    if len(found) > 1:
        flows = sorted(run.flow_name for run in found)
        raise AmbiguousRun("Runs of several flows have this business key: give flowName", flows=flows)
    return found[0].id


def _read_raw_body(signal: RawSignal) -> Resume:
    """A resume body, or the inputs by themselves."""
    try:
        values.check(signal.name)
        value = values.parse(signal.body or b"null")
        is_flat = not isinstance(value, dict) or value.keys() - set(Resume.__struct_encode_fields__)
        return Resume() if value is None else msgspec.convert({"inputs": value} if is_flat else value, Resume)
    except (values.BadValueError, msgspec.ValidationError) as error:
        raise InvalidSignal(f"The signal's argument must be one JSON object: {error}") from None
