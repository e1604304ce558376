"""Moving a run to another revision of its flow, in one transaction."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass

from msgspec.structs import replace
from sqlalchemy import case, update

from pausegate.approvals.requests import Status
from pausegate.audit.log import append
from pausegate.directory.callers import Caller
from pausegate.dispatch.ledger import UNSETTLED
from pausegate.errors import InvalidState
from pausegate.flows import catalog
from pausegate.flows.catalog import latest_publication
from pausegate.flows.revisions import flow_at
from pausegate.interpreter.flow import Flow
from pausegate.interpreter.messages import EventKind, OpenPause
from pausegate.interpreter.migration import CannotMigrate, Migrated, migrate
from pausegate.interpreter.rerun import awaited_in
from pausegate.interpreter.values import JsonObject
from pausegate.operations.retrying import Repair
from pausegate.records.sources import lives_elsewhere
from pausegate.runs import inbox
from pausegate.runs.context import Context, Transaction
from pausegate.runs.rerunning import current_trigger, replace_state
from pausegate.runs.run import Run, RunStatus, flow_of, of_flow
from pausegate.runs.stored_state import load_state
from pausegate.store.tables import approval_requests, dispatches, pauses


@dataclass(frozen=True)
class Migration:
    # By default, the current one.
    revision: int | None
    mapping: Mapping[str, str]
    is_dry_run: bool

    async def __call__(self, context: Context, caller: Caller, run_id: str, reason: str) -> Repair:
        async with context.transaction() as tx:
            run = of_flow(await tx.runs.find(run_id), None, run_id)
            revision = self.revision or (await catalog.current(tx.sql, run.flow_name)).revision
            if revision == run.flow_revision:
                return Repair(run_id=run_id, outcome="unchanged")
            new = await flow_at(tx.sql, run.flow_name, revision)
            migrated = await self._planned(tx, run, new)
            if not self.is_dry_run:
                moves: JsonObject = {
                    "from_revision": run.flow_revision,
                    "to_revision": revision,
                    "mapping": dict(self.mapping),
                }
                await append(
                    tx.sql, run.root_id, "migrate_run", caller.id, run_id=run_id, comment=reason, **moves
                )
                await _move(tx, run, new, revision, migrated)
        return Repair(
            run_id=run_id, outcome="movable" if self.is_dry_run else "migrated", nodes=migrated.places
        )

    async def _planned(self, tx: Transaction, run: Run, new: Flow) -> Migrated:
        is_at_rest = run.status == RunStatus.FAILED or (run.status == RunStatus.PAUSED and not run.ending)
        if run.pruned_at:
            raise InvalidState("The run has been pruned")
        if not is_at_rest:
            raise InvalidState(f"Only a paused or failed run can be moved; this one is {run.status}")
        visited = [node["nodeId"] for node in run.summary["nodes"] if node["runs"]]
        old, state = await flow_of(tx.sql, run), await load_state(tx.sql, run.id)
        try:
            return await asyncio.to_thread(
                migrate,
                old,
                new,
                state,
                self.mapping,
                visited,
                f"{run.flow_revision}.{run.turns}",
                is_child=run.parent_id is not None,
            )
        except CannotMigrate as problem:
            raise InvalidState(f"It cannot be moved: {problem}") from None


async def _move(tx: Transaction, run: Run, new: Flow, revision: int, migrated: Migrated) -> None:
    trigger = await current_trigger(tx, run)
    await replace_state(tx, run, replace(trigger, aliases=migrated.aliases), migrated.state)
    for effect in awaited_in(migrated.state).values():
        if isinstance(effect, OpenPause):
            moved = {"node_id": effect.node_id, "signal": effect.signal, "detail": effect.detail}
            await tx.sql.execute(update(pauses).filter_by(id=effect.id), moved)
            await tx.sql.execute(
                update(approval_requests).filter_by(pause_id=effect.id, status=Status.PENDING),
                {"node_id": effect.node_id, "node_label": new.nodes_by_id[effect.node_id].label},
            )
    for table, is_open in (
        (dispatches, dispatches.c.status.in_(UNSETTLED)),
        (pauses, pauses.c.id.endswith("_call")),
    ):
        renamed = case(migrated.places, value=table.c.node_id, else_=table.c.node_id)
        await tx.sql.execute(update(table).where(table.c.run_id == run.id, is_open).values(node_id=renamed))

    run.summary = run.summary | {
        part: [
            each
            | {
                key: migrated.renamed.get(each[key], each[key])
                for key in each.keys() & {"nodeId", "targetNodeId"}
            }
            for each in run.summary[part]
        ]
        for part in ("nodes", "gates")
    }
    run.flow_revision, run.flow_version = revision, new.version
    run.may_need_approval |= new.may_need_approval
    run.hidden_fields = new.hidden_names(run.hidden_fields, trigger.sources)
    if about := run.stored_record:
        run.trigger = run.trigger | {"livesElsewhere": await lives_elsewhere(tx.sql, about[0])}
    if run.parent_id is None:
        run.trigger = {"publication": await latest_publication(tx.sql)} | run.trigger
    if not run.is_over:
        await inbox.post(tx, run.id, inbox.new_event(EventKind.WAKE))
