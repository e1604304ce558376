"""A flow's revisions, the runs that are parked on each, and going back to one."""

from collections import defaultdict
from dataclasses import replace
from datetime import datetime

from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.errors import FlowNotFound
from pausegate.flows import catalog
from pausegate.flows.catalog import Published
from pausegate.interpreter.flow import Flow, load_flow
from pausegate.interpreter.messages import ALARMS
from pausegate.store.tables import flow_revisions, flows, pauses, runs
from pausegate.views import Timestamp, View

columns = flow_revisions.c


class Revision(View):
    revision: int
    published_by: str
    published_at: Timestamp
    live_runs: int
    # For each node, how many of those runs are paused there.
    parked_at: dict[str, int]


class Applied(View):
    name: str
    revision: int
    changed: bool
    # Those that still have live runs.
    older: list[Revision]


async def revisions_of(sql: AsyncConnection, name: str) -> list[Revision]:
    """Newest first."""
    await catalog.require_known(sql, name)
    live = (runs.c.flow_name == name) & runs.c.status.in_(("pending", "running", "paused"))
    counted = select(runs.c.flow_revision, func.count()).where(live).group_by(runs.c.flow_revision)
    counts = dict((await sql.execute(counted)).all())
    places = (
        select(runs.c.flow_revision, pauses.c.node_id, func.count(runs.c.id.distinct()))
        .join_from(runs, pauses)
        .where(live, pauses.c.status == "open", pauses.c.kind.not_in(ALARMS))
        .group_by(runs.c.flow_revision, pauses.c.node_id)
    )
    parked: dict[int, dict[str, int]] = defaultdict(dict)
    for revision, node_id, count in await sql.execute(places):
        parked[revision][node_id] = count
    listed = select(columns.revision, columns.published_by, columns.published_at).filter_by(flow_name=name)
    return [
        Revision(**row, live_runs=counts.get(row["revision"], 0), parked_at=parked[row["revision"]])
        for row in (await sql.execute(listed.order_by(columns.revision.desc()))).mappings()
    ]


async def flow_at(sql: AsyncConnection, name: str, revision: int) -> Flow:
    query = select(columns.definition).filter_by(flow_name=name, revision=revision)
    if (definition := await sql.scalar(query)) is None:
        raise FlowNotFound(f"The flow '{name}' has no revision {revision}")
    return load_flow(definition.encode())


async def apply(sql: AsyncConnection, flow: Flow, by: str) -> Applied:
    before = await sql.scalar(select(flows.c.revision).filter_by(name=flow.name, deleted=False))
    revision = await catalog.publish(sql, flow, by)
    older = [
        each for each in await revisions_of(sql, flow.name) if each.live_runs and each.revision != revision
    ]
    return Applied(name=flow.name, revision=revision, changed=revision != before, older=older)


async def as_published_by(sql: AsyncConnection, current: Published, publication: str) -> Published:
    """The revision that was current then. A flow that came later is taken as it is now."""
    name, moment = current.flow.name, datetime.fromisoformat(publication)
    then = await sql.scalar(
        select(func.max(columns.revision)).where(columns.flow_name == name, columns.published_at <= moment)
    )
    if then in (None, current.revision) or not current.is_runnable:
        return current
    older = replace(current, flow=await flow_at(sql, name, then), revision=then)
    return older if older.is_runnable else current
