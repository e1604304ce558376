"""Starting the children of `subflow` and `map`. Each is a run, and a workflow, of its own."""

from msgspec.structs import replace

from pausegate.errors import PausegateError, RecordNotFound
from pausegate.flows import catalog
from pausegate.flows.revisions import as_published_by
from pausegate.interpreter.beginning import Trigger
from pausegate.interpreter.dependence import Passed, with_inherited
from pausegate.interpreter.failures import FailureKind
from pausegate.interpreter.messages import Event, EventKind, StartChild
from pausegate.interpreter.values import JsonObject, fingerprint, is_same
from pausegate.records.contract import Actor, Query
from pausegate.runs import inbox, lineage
from pausegate.runs.context import Transaction
from pausegate.runs.lifecycle import report_of
from pausegate.runs.repair import revive
from pausegate.runs.rerunning import current_trigger, first_trigger, run_anew
from pausegate.runs.run import Run, RunStatus, flow_of
from pausegate.runs.start import Parentage, start_run
from pausegate.runs.stored_state import load_origin

SKIPPED = {"skipped": True, "reason": "condition_not_met"}


async def start_child(tx: Transaction, parent: Run, ask: StartChild) -> None:
    try:
        child = await tx.runs.find(ask.id) if parent.has_children else None
        answer = await (_continue(tx, parent, child, ask) if child else _create(tx, parent, ask))
    except PausegateError as refusal:
        answer = inbox.failure(ask.id, refusal.message)
    if answer:
        await inbox.post(tx, parent.id, answer)


async def _create(tx: Transaction, parent: Run, ask: StartChild) -> Event | None:
    if len(lineage.run_ids(parent.lineage)) > lineage.MAX_DEPTH:
        return inbox.failure(
            ask.id, f"subflows are nested more than {lineage.MAX_DEPTH} deep", FailureKind.NESTING
        )
    current, root = await catalog.current(tx.sql, ask.flow_name), await tx.runs.get(parent.root_id)
    published = await as_published_by(tx.sql, current, root.trigger["publication"])
    is_item = ask.index is not None
    if is_item and published.flow.may_need_approval:
        await _require_readable(tx, parent, ask)
    sources = await _sources(tx, parent, ask)
    child = await start_run(
        tx,
        published,
        Trigger(ask.id, ask.params, parent.user, ask.subject, is_approved=ask.is_approved, sources=sources),
        {"type": "map" if is_item else "subflow", "submittedBy": parent.submitted_by},
        parentage=Parentage(parent, lineage.under_node(parent.lineage, ask.node_id, is_item)),
        causes=parent.causes,
    )
    if child is None:
        return inbox.new_event(EventKind.RESULT, ask.id, {"output": SKIPPED})
    parent.has_children = True
    for ancestor in await tx.runs.line_of(parent):
        if (names := {*ancestor.hidden_fields, *child.hidden_fields}) != set(ancestor.hidden_fields):
            flow = await flow_of(tx.sql, ancestor)
            ancestor.hidden_fields = flow.hidden_names(names, await _passed_to(tx, ancestor))
    return None


async def _sources(tx: Transaction, parent: Run, ask: StartChild) -> dict[str, list[str]]:
    """By these, the child knows a hidden field that comes to it under another name."""
    flow, passed = await flow_of(tx.sql, parent), await _passed_to(tx, parent)
    return {
        name: sorted(with_inherited(flow.dependence.sources_of_input(ask.node_id, name), passed))
        for name in ask.params
    }


async def _passed_to(tx: Transaction, run: Run) -> Passed:
    return (await load_origin(tx.sql, run.id)).sources if run.parent_id else {}


async def _require_readable(tx: Transaction, parent: Run, ask: StartChild) -> None:
    """An item may come from a caller, and an approval would show and lock whichever record it names."""
    if (
        ask.subject
        and (name := ask.subject.object_name)
        and (name, ask.subject.record["id"]) != parent.stored_record
    ):
        actor, query = (
            Actor(parent.started_by, parent.is_system),
            Query({"id": ask.subject.record["id"]}, ["id"], limit=1),
        )
        is_outside = (await tx.context.records.shape(tx.sql, actor, name, "read")).source is not None
        if not is_outside and not await tx.context.records.find(tx.sql, actor, name, query):
            raise RecordNotFound(f"'{name}' has no record {ask.subject.record['id']!r:.300}")


async def _continue(tx: Transaction, parent: Run, child: Run, ask: StartChild) -> Event | None:
    """A retry never starts a second child. It takes this one's result, or has it go on."""
    ending = child.ending or {}
    if child.flow_name != ask.flow_name:
        return inbox.failure(ask.id, f"it has already run the flow '{child.flow_name}'", FailureKind.GUARD)
    if ending.get("status") in (RunStatus.REFUSED, RunStatus.CANCELLED) and not ending.get("by_parent"):
        return report_of(child, parent) if child.is_over else None

    params = (await flow_of(tx.sql, child)).inputs_among(ask.params)
    current, first = await current_trigger(tx, child), await first_trigger(tx, child)
    # An item takes in its record's changes by itself, and its parent may or may not have them by now.
    is_item = ask.index is not None and child.stored_record != parent.stored_record
    if not any(
        _is_given(each, params, ask, is_item) for each in ([current, first] if is_item else [current])
    ):
        await run_anew(tx, child, replace(current, params=params, subject=ask.subject, rebound={}))
        return None  # if that has ended it, it has reported
    if ending.get("status") == RunStatus.FAILED or ending.get("by_parent"):
        await revive(tx, child)
    return report_of(child, parent) if child.is_over else None


def _is_given(trigger: Trigger, params: JsonObject, ask: StartChild, is_item: bool) -> bool:
    if is_item and trigger.subject and ask.subject:
        given, known = ask.subject.record, trigger.subject.record
        return is_same([params, given], [trigger.params, {name: known.get(name) for name in given}])
    return fingerprint([trigger.params, trigger.subject]) == fingerprint([params, ask.subject])
