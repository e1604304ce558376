"""Whether a write may go: what it sends has to be what the run and its parents had approved."""

from dataclasses import dataclass

from msgspec.structs import replace
from sqlalchemy import select

from pausegate.approvals.drift import Drift, find_drift
from pausegate.approvals.own_writes import writes_of
from pausegate.approvals.requests import Request, Status, columns, find_requests
from pausegate.interpreter.dependence import is_read
from pausegate.interpreter.failures import Failure, FailureKind, GuardFailure
from pausegate.interpreter.messages import Ending
from pausegate.interpreter.values import JsonObject, is_same
from pausegate.records.contract import STAMPS
from pausegate.runs.context import Transaction
from pausegate.runs.lifecycle import end_run
from pausegate.runs.rerunning import current_trigger, run_anew
from pausegate.runs.run import Run, RunStatus, flow_of


@dataclass(frozen=True)
class Stop:
    """Nothing may be sent. Without a failure, the run has gone back to ask again."""

    failure: Failure | None = None


async def check_clearance(
    tx: Transaction, run: Run, node_id: str, unapproved: JsonObject | None
) -> Stop | None:
    """Call in the transaction that claims the attempt, which then holds the record as it was checked."""
    for drift, passed in await _approved_records(tx, run, node_id):
        if stop := await _judge(drift, passed):
            return stop
    for ancestor in await tx.runs.line_of(run):
        if ancestor.has_children and await _take_in_corrections(tx, ancestor):
            return Stop()
    if unapproved:
        trigger = await current_trigger(tx, run)
        await run_anew(tx, run, replace(trigger, rebound=trigger.rebound | unapproved))
        return Stop()
    return None


async def has_drifted(tx: Transaction, run: Run, node_id: str) -> bool:
    """Only asks. A write that may have happened cannot be put up for approval again."""
    return any(
        (drift.live is None and not drift.is_deleted_by_run) or any(map(drift.concerns, passed))
        for drift, passed in await _approved_records(tx, run, node_id)
    )


async def _approved_records(tx: Transaction, run: Run, node_id: str) -> list[tuple[Drift, list[Request]]]:
    ancestors, found = await tx.runs.line_of(run), []
    for about, holder in {each.stored_record: each for each in ancestors}.items():
        if about is None or not run.may_need_approval:
            continue
        passed = [each for each in await _approvals_passed(tx, run, *about) if _covers(each, run, node_id)]
        if passed and (drift := await find_drift(tx, holder, (await flow_of(tx.sql, run)).names_sent)):
            found.append((drift, passed))
    return found


async def approved_elsewhere(tx: Transaction, run: Run) -> list[tuple[str, str]]:
    """The approved records that have to be read from their own system before `check_clearance`."""
    named = {each.outside_record for each in await tx.runs.line_of(run)}
    return [about for about in filter(None, named) if await _approvals_passed(tx, run, *about)]


async def recheck_after_read(tx: Transaction, run: Run) -> None:
    """A read may have put an edit where a write can take it, even after the edit is undone."""
    if not ((about := run.stored_record) and (passed := await _approvals_passed(tx, run, *about))):
        return
    written, drift = (await flow_of(tx.sql, run)).names_written, await find_drift(tx, run)
    if (
        drift
        and any(is_read(field, written) for field in drift.edits)
        and (stop := await _judge(drift, passed))
        and stop.failure
    ):
        await end_run(
            tx, run, Ending("failed", error=stop.failure.message.capitalize(), cause=FailureKind.GUARD)
        )


async def require_as_approved(tx: Transaction, run: Run, object_name: str, records: list[JsonObject]) -> None:
    """A record that a map's item had approved must not be read, to be written, with other values."""
    approved = (
        (columns.root_id == run.root_id)
        & (columns.object_name == object_name)
        & (columns.status == Status.APPROVED)
    )
    latest = {request.record_id: request for request in reversed(await find_requests(tx.sql, approved))}
    written = (await flow_of(tx.sql, run)).names_written if latest else frozenset()
    for record in records:
        if (
            (request := latest.get(record["id"]))
            and (object_name, record["id"]) != run.stored_record
            and request.watched is None
        ):
            unseen = (*STAMPS, *request.rules.hide_fields)
            if fields := [
                name
                for name in record
                if name not in unseen
                and is_read(name, written)
                and not is_same(record[name], request.payload.get(name))
            ]:
                own = await writes_of(tx.sql, run.root_id, object_name, record["id"])
                if not all(
                    name in own and own[name].is_direct and is_same(own[name].value, record[name])
                    for name in fields
                ):
                    raise GuardFailure(
                        f"record '{record['id']}' has changed since it was approved at '{request.node_id}'"
                    )


async def _take_in_corrections(tx: Transaction, run: Run) -> bool:
    """True if the run has started over, because an item of its map had its record approved with edits."""
    edited = (
        select(columns.run_id)
        .filter_by(root_id=run.root_id, status=Status.APPROVED)
        .where(columns.record_revision > 0)
    )
    corrections: JsonObject = {}
    for run_id in set(await tx.sql.scalars(edited)):
        child = await tx.runs.get(run_id)
        is_item = child.lineage.startswith(f"{run.lineage}/") and child.stored_record != run.stored_record
        if (
            is_item
            and child.status == RunStatus.COMPLETED
            and (subject := (await current_trigger(tx, child)).subject)
        ):
            corrections.setdefault(subject.object_name or "", {})[subject.record["id"]] = subject.edits
    if not corrections or is_same((trigger := await current_trigger(tx, run)).corrections, corrections):
        return False
    await run_anew(tx, run, replace(trigger, corrections=corrections))
    return True


async def _approvals_passed(tx: Transaction, run: Run, object_name: str, record_id: str) -> list[Request]:
    """The latest of each node."""
    approved = select(columns.id, columns.run_id, columns.node_id).filter_by(
        record_id=record_id, object_name=object_name, status=Status.APPROVED, root_id=run.root_id
    )
    latest = {
        (row.run_id, row.node_id): row.id
        for row in await tx.sql.execute(approved.order_by(columns.created_at))
    }
    return await find_requests(tx.sql, columns.id.in_(latest.values())) if latest else []


def _covers(request: Request, run: Run, node_id: str) -> bool:
    return not request.rules.binds or (request.run_id == run.id and node_id in request.rules.binds)


async def _judge(drift: Drift, passed: list[Request]) -> Stop | None:
    if drift.live is None and not drift.is_deleted_by_run:
        return Stop(
            Failure(
                f"the record that was approved at '{passed[0].node_id}' has been deleted", FailureKind.GUARD
            )
        )
    stale = [request for request in passed if drift.concerns(request)]
    for request in stale:
        if request.rules.on_change == "fail":
            return Stop(Failure(f"the record has changed since it was approved at '{request.node_id}'"))
    if stale:
        await drift.take_in()
    return Stop() if stale else None
