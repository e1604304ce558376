"""Starting the children of `subflow` and `map`. Each is a run, and a workflow, of its own."""

from pausegate.errors import BusinessKeyInUse, FlowDisabled, FlowNotFound
from pausegate.flows import catalog
from pausegate.interpreter.beginning import Trigger
from pausegate.interpreter.failures import FailureKind
from pausegate.interpreter.messages import Event, EventKind, StartChild
from pausegate.runs import inbox, lineage
from pausegate.runs.context import Transaction
from pausegate.runs.lifecycle import report_of
from pausegate.runs.repair import revive
from pausegate.runs.run import Run, RunStatus
from pausegate.runs.start import Parentage, start_run

SKIPPED = {"skipped": True, "reason": "condition_not_met"}


async def start_child(tx: Transaction, parent: Run, ask: StartChild) -> None:
    try:
        child = await tx.runs.find(ask.id) if parent.has_children else None
        answer = await (_continue(tx, child) if child else _create(tx, parent, ask))
    except (FlowNotFound, FlowDisabled, BusinessKeyInUse) as refusal:
        answer = inbox.failure(ask.id, refusal.message)
    if answer:
        await inbox.post(tx, parent.id, answer)


async def _create(tx: Transaction, parent: Run, ask: StartChild) -> Event | None:
    if len(lineage.run_ids(parent.lineage)) > lineage.MAX_DEPTH:
        return inbox.failure(
            ask.id, f"subflows are nested more than {lineage.MAX_DEPTH} deep", FailureKind.NESTING
        )
    is_item = ask.index is not None
    child = await start_run(
        tx,
        await catalog.current(tx.sql, ask.flow_name),
        Trigger(ask.id, ask.params, parent.user, ask.subject, is_approved=ask.is_approved),
        {"type": "map" if is_item else "subflow"},
        parentage=Parentage(parent, lineage.under_node(parent.lineage, ask.node_id, is_item)),
        causes=parent.causes,
    )
    if child is None:
        return inbox.new_event(EventKind.RESULT, ask.id, {"output": SKIPPED})
    parent.has_children = True
    return None


async def _continue(tx: Transaction, child: Run) -> Event | None:
    """A retry never starts a second child: it takes this one's result, or has it go on."""
    ending = child.ending or {}
    if ending.get("status") == RunStatus.FAILED or ending.get("by_parent"):
        await revive(tx, child)
    return report_of(child) if child.is_over else None
