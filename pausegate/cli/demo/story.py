"""What the demo does, says and checks."""

import asyncio
import signal
import time
from decimal import Decimal

from rich.console import Console

from pausegate.cli.demo.stage import EXAMPLE, Stage, open_stage
from pausegate.cli.documents import read_document
from pausegate.errors import PausegateError
from pausegate.interpreter.values import Json, content_hash, decode, encode

FLOW = "/automation/supplier_onboarding"
SIGNAL = "supplier_docs_received"
SUPPLIER = {"name": "Example Supplies Ltd", "credit_limit": Decimal("25000.5")}
DOCUMENTS = {"iban": "GB33BUKB20201555555555"}

console = Console(highlight=False, markup=False, soft_wrap=True)


class DemoFailed(PausegateError):
    reason = "DEMO_FAILED"


def run_demo() -> None:
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    asyncio.run(_run())


async def _run() -> None:
    began = time.monotonic()
    _heading("Starting Temporal, the API, a worker and a stand-in ERP as separate processes")
    async with open_stage() as stage:
        _say(_listed(await stage.start("api", "worker", "erp")))
        await tell(stage)
    console.print(f"\nEvery check held ({time.monotonic() - began:.0f} s).", style="bold green")


async def tell(stage: Stage) -> None:
    _heading("A buyer adds a supplier, which starts its onboarding")
    flow = read_document(EXAMPLE / "flows" / "supplier_onboarding.yaml").value
    next(item for item in flow["variables"] if item["name"] == "erpUrl")["defaultValue"] = stage.url("erp")
    await _call(stage, "admin", "/automation", flow)
    supplier_id = (await _call(stage, "buyer", "/data/supplier", SUPPLIER, status=201))["id"]
    started = await _paused_run(stage)
    run, [wait] = f"{FLOW}/runs/{started['id']}", started["waitingFor"]
    _check(wait.get("signal") == SIGNAL, f"{started['id']} waits for the signal {SIGNAL}")
    await _kill_and_restart(stage, run)

    _heading("The documents arrive")
    resumed = await _call(
        stage, "buyer", f"/automation/signals/{SIGNAL}", {"businessKey": supplier_id, "inputs": DOCUMENTS}
    )
    [approval] = resumed["data"]["waitingFor"]
    _check(approval.get("pendingApprovers") == ["controller"], "the run now waits for the finance controller")
    request = f"/approvals/requests/{approval['requestId']}"
    shown = await _call(stage, "controller", request)
    approved = shown["payload"]["$requests"]["create"]["body"]
    _check(approved["iban"] == DOCUMENTS["iban"], f"who sees what will be sent: {encode(approved).decode()}")
    _check(shown["payload_hash"] == content_hash(shown["payload"]), f"hashed as {shown['payload_hash']}")

    _heading("Nobody can talk the run past its approval")
    for user in ("buyer", "admin"):
        error = (await _call(stage, user, f"{run}/resume", {"branchLabel": "approve"}, status=403))["error"]
        _check(error["reason"] == "PERMISSION_DENIED", f"the generic resume as {user}: 403 {error['reason']}")
    refusal = await _call(stage, "buyer", f"{request}/approve", {}, status=403)
    _check(refusal["code"] == "FORBIDDEN", f"the buyer's own vote: 403 {refusal['error']}")
    _check(await _erp_records(stage) == [], "the ERP has received nothing")
    await _kill_and_restart(stage, run)

    _heading("The finance controller approves")
    await _call(stage, "controller", f"{request}/approve", {"comment": "Bank details confirmed by phone"})
    finished = (await _call(stage, "admin", run))["data"]
    _check(finished["status"] == "completed", f"the run is {finished['status']}")
    again = await _call(stage, "controller", f"{request}/approve", {}, status=409)
    _check(again["code"] == "INVALID_STATE", f"a second click: 409 {again['error']}")

    _heading("The audit trail")
    actions = (await _call(stage, "admin", f"{request}/actions"))["data"]
    for action in actions:
        _say("{created_at}  {action:<8} {actor_id:<11} {comment}".format_map({"comment": ""} | action))
    trail = [(action["action"], action["actor_id"]) for action in actions]
    expected = [("submit", "buyer"), ("refuse", "buyer"), ("approve", "controller")]
    _check(trail == expected, "one submission, the refused vote and one approval")

    _heading("Downstream")
    records = await _erp_records(stage)
    _check(len(records) == 1, f"the ERP has exactly one record: {encode(records).decode()}")
    _check(records[0]["key"] == finished["dispatches"][0]["key"], "sent under the key that the ledger holds")
    _check(approved.items() <= records[0].items(), "with the values that were approved")
    kept = (await _call(stage, "buyer", f"/data/supplier/{supplier_id}"))["record"]
    _check(kept["erp_id"] == records[0]["id"], "and the supplier has the ERP's id")


async def _paused_run(stage: Stage) -> Json:
    for _ in range(600):
        if runs := (await _call(stage, "admin", f"{FLOW}/runs?status=paused"))["data"]["runs"]:
            return runs[0]
        await asyncio.sleep(0.05)
    raise DemoFailed("The new supplier started no run")


async def _kill_and_restart(stage: Stage, run: str) -> None:
    _heading("The API and the worker are killed during the wait")
    before = (await _call(stage, "admin", run))["data"]
    _say(f"SIGKILL: {_listed(stage.kill('api', 'worker'))}")
    _say(f"restarted: {_listed(await stage.start('api', 'worker'))}")
    after = (await _call(stage, "admin", run))["data"]
    [pause] = before["waitingFor"]
    _check(after == before, f"the run is still paused at '{pause['nodeId']}', since {pause['since']}")


async def _call(stage: Stage, user: str, path: str, body: Json = None, status: int = 200) -> Json:
    method, headers = "GET" if body is None else "POST", {"authorization": f"Bearer {stage.tokens[user]}"}
    url, content = f"{stage.url('api')}/api/v1{path}", None if body is None else encode(body)
    response = await stage.client.request(method, url, content=content, headers=headers)
    if response.status_code != status:
        raise DemoFailed(f"{method} {path} answered {response.status_code}, not {status}: {response.text}")
    return decode(response.content)


async def _erp_records(stage: Stage) -> Json:
    return decode((await stage.client.get(stage.url("erp"))).content)


def _listed(process_ids: dict[str, int]) -> str:
    return ", ".join(f"{name} (pid {process_id})" for name, process_id in process_ids.items())


def _heading(text: str) -> None:
    console.print(f"\n{text}", style="bold")


def _say(text: str) -> None:
    console.print(f"      {text.rstrip()}", style="dim")


def _check(holds: bool, claim: str) -> None:
    if not holds:
        raise DemoFailed(f"This did not hold: {claim}")
    console.print("  ok  ", style="green", end="")
    console.print(claim)
