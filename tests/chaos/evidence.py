"""Collects what the checker may use. Nothing comes from the database, or from inside a process."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass

from temporalio.worker import Replayer

from pausegate.audit.signing import Signer
from pausegate.interpreter.values import decode
from pausegate.worker.process import workflow_runner
from pausegate.workflows.run import RunWorkflow


@dataclass
class Evidence:
    stories: list
    # By ref.
    artefacts: dict
    # By run id: the audit rows of its family, its last read, and its receipt.
    audit: dict
    runs: dict
    receipts: dict
    # By the id of their parent.
    children: dict
    repairs: dict
    listed_pauses: set
    attention: list
    crashes: list
    histories: list
    public_key: bytes


async def collect(rig):
    calls, artefacts, audit = rig.calls, defaultdict(list), defaultdict(list)
    for artefact in rig.banks.artefacts:
        artefacts[artefact.body["ref"]].append(artefact)
    for row in map(decode, (await calls.insist("auditor", "GET", "/audit/export")).body.splitlines()):
        audit[row["chain"]].append(row)
    runs, children = {}, defaultdict(list)
    async for run in _pages(calls, "/automation/_runs", "runs"):
        if "parentRunId" in run:
            children[run["parentRunId"]].append(run)
        else:
            runs[run["id"]] = run
    slots = asyncio.Semaphore(8)

    async def receipt(run):
        async with slots:
            return (
                await calls.insist(
                    "auditor", "GET", f"/automation/{run['flowName']}/runs/{run['id']}/evidence"
                )
            ).body

    executions = rig.client.list_workflows(f"TaskQueue = '{rig.stack.task_queue}'")
    return Evidence(
        rig.stories,
        artefacts,
        audit,
        runs,
        dict(zip(runs, await asyncio.gather(*map(receipt, runs.values())), strict=True)),
        children,
        rig.repairs,
        {pause["pauseId"] async for pause in _pages(calls, "/operations/pauses", "pauses")},
        (await calls.insist("operator", "GET", "/operations/attention", limit=1000)).data["items"],
        calls.crashes,
        [history async for history in executions.map_histories()],
        Signer(rig.stack.settings["PAUSEGATE_SIGNING_KEY"]).pem.encode(),
    )


async def _pages(calls, path, key):
    query = {"limit": 100}
    while query:
        page = (await calls.insist("operator", "GET", path, **query)).data
        for item in page[key]:
            yield item
        query = page["hasMore"] and query | {"cursor": page["nextCursor"]}


async def failed_replays(histories):
    async def each():
        for history in histories:
            yield history

    replayer = Replayer(workflows=[RunWorkflow], workflow_runner=workflow_runner())
    async with replayer.workflow_replay_iterator(each()) as results:
        return [
            (result.history.workflow_id, result.replay_failure)
            async for result in results
            if result.replay_failure
        ]
