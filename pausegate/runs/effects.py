"""Carries out what a turn asked for, inside the checkpoint's transaction."""

from pausegate.approvals.closing import close_requests
from pausegate.dispatch.ledger import abandon, record_dispatch
from pausegate.interpreter.messages import (
    Close,
    Dispatch,
    Effect,
    EventKind,
    Notify,
    OpenPause,
    PauseKind,
    RecordCall,
    StartChild,
)
from pausegate.notifications.notice import Notice
from pausegate.runs import inbox, pauses
from pausegate.runs.children import start_child
from pausegate.runs.context import Transaction
from pausegate.runs.lifecycle import close_child
from pausegate.runs.pauses import PauseStatus
from pausegate.runs.record_calls import call_records
from pausegate.runs.run import Run
from pausegate.runs.signals import take_held_signal
from pausegate.store import tables


async def carry_out(tx: Transaction, run: Run, effects: list[Effect]) -> None:
    withdrawn = {effect.id for effect in effects if isinstance(effect, Close)}
    for effect in effects:
        match effect:
            case OpenPause():
                is_open = await pauses.open_pause(tx, run, effect)
                if is_open and effect.signal and effect.id not in withdrawn:
                    await take_held_signal(tx, run, effect)
            case Dispatch():
                await record_dispatch(tx, run.id, effect)
            case StartChild():
                await start_child(tx, run, effect)
            case RecordCall():
                await call_records(tx, run, effect)
            case Notify():
                await _notify(tx, run, effect)
            case Close():
                await _close(tx, run, effect.id)


async def _notify(tx: Transaction, run: Run, ask: Notify) -> None:
    if reached := await tx.context.notifier.send(tx.sql, Notice(ask.id, **ask.notice)):
        await inbox.post(tx, run.id, inbox.new_event(EventKind.RESULT, ask.id, {"delivered": reached}))
    else:
        named = ", ".join(ask.notice["recipients"][:10])
        await inbox.post(tx, run.id, inbox.failure(ask.id, f"nobody in the directory answers to: {named}"))


async def _close(tx: Transaction, run: Run, effect_id: str) -> None:
    """A record call or a notice has happened by now, so there is nothing of it to close."""
    match effect_id.partition("_")[0]:
        case "pause":
            live = (tables.pauses.c.id == effect_id) & tables.pauses.c.status.in_(pauses.LIVE)
            if (effect_id, PauseKind.APPROVAL) in await pauses.move(tx, PauseStatus.CLOSED, live):
                await close_requests(tx, run.id, None, "Closed with the block around it", pause_id=effect_id)
        case "dsp":
            if await abandon(tx, run.id, effect_id):
                await inbox.post(tx, run.id, inbox.failure(effect_id, "closed before it was sent"))
        case "run":
            if child := await tx.runs.find(effect_id):
                await close_child(tx, child)
