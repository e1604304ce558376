"""Does what the runbook says, with only the API and the receivers' own records."""

import asyncio
import time
from datetime import datetime

from tests.chaos.flows import CALL_SECONDS

LOST = "lost_in_temporal"


async def operate(rig):
    """Runs until cancelled."""
    while True:
        await asyncio.sleep(1)
        attention = await rig.calls.once("operator", "GET", "/operations/attention", limit=100)
        failed = await rig.calls.once("operator", "GET", "/automation/_runs", status="failed", limit=100)
        if not attention.status == failed.status == 200:
            continue
        items = attention.data["items"]
        stuck = {item["runId"]: LOST for item in items if item["kind"] == LOST}
        stuck |= {run["id"]: run["error"] for run in failed.data["runs"] if "parentRunId" not in run}
        if stuck:
            rig.repairs |= stuck
            retry = {"runIds": list(stuck)[:100], "reason": "Runbook"}
            await rig.calls.once("operator", "POST", "/operations/retry", retry)
        await asyncio.gather(
            *(_resolve(rig, item["dispatchId"]) for item in items if item["kind"] == "unknown_outcome")
        )


async def _resolve(rig, dispatch_id):
    read = await rig.calls.once("operator", "GET", f"/dispatches/{dispatch_id}")
    if (
        read.status == 200
        and time.time() > datetime.fromisoformat(read.data["attemptedAt"]).timestamp() + CALL_SECONDS + 1
    ):
        made = rig.banks.find(read.data["key"])
        found = {"outcome": "happened", "downstreamId": made.id} if made else {"outcome": "did_not_happen"}
        await rig.calls.once(
            "operator",
            "POST",
            f"/dispatches/{dispatch_id}/resolve",
            found | {"reason": "Asked the bank", "attempts": read.data["attempts"]},
        )
