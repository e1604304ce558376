"""The workload's flows. A write names its run, step and version, and who ended the pauses before it."""

from tests.rig.approving import edges_of
from tests.rig.flows import approval, flow, node, on_record, parallel, post, screen, subflow, timer

BANKS = ("keyed", "lookup", "plain")
SHAPES = ("signal", "timer", "deadline", "screens", "record", "escalation", "parallel", "family")
# The steps that need an approval first.
GATED = {"record": ["pay"], "escalation": ["pay"], "parallel": ["pay"], "family": ["child", "pay"]}
TIMER_SECONDS, CALL_SECONDS, WINDOW_SECONDS = 1, 3, 30


def connection(bank, url):
    lookup = {"url": "/lookup?key={$idempotencyKey}", "idPath": "id", "settle": "PT1S"}
    promise = {"keyed": {"window": f"PT{WINDOW_SECONDS}S"}, "lookup": {"lookup": lookup}, "plain": {}}[bank]
    return {"baseUrl": url, "idempotency": promise}


def waiting(node_id="hold", **more):
    event = {"eventType": "signal", "signalName": node_id, **more}
    return node(
        node_id, "wait", {"waitEventConfig": event, "inputSchema": {node_id + "_by": {"type": "string"}}}
    )


def definition(shape, bank, version):
    def pay(node_id="pay", step="pay", amount="{amount}", **ends):
        body = {"ref": "{ref}", "step": step, "version": version, "amount": amount, "ends": ends}
        return post(
            node_id, f"/{bank}", connection=bank, body=body, timeoutMs=CALL_SECONDS * 1000, durable=True
        )

    def asking(name):
        return screen(name, {"name": f"{name}_by", "required": True})

    paths, gate = None, approval("gate", "position:finance")
    match shape:
        case "signal":
            nodes = [waiting(deadline="PT1H"), pay(hold="{hold_by}"), pay("late", hold="deadline")]
            paths = ["start hold pay", "hold timeout:late"]
        case "timer":
            nodes = [timer("nap", f"PT{TIMER_SECONDS}S"), pay()]
        case "deadline":
            nodes = [
                waiting(deadline=f"PT{TIMER_SECONDS}S"),
                pay(hold="{hold_by}"),
                pay("late", hold="deadline"),
            ]
            paths = ["start hold pay", "hold timeout:late"]
        case "screens":
            nodes = [asking("one"), asking("two"), pay(one="{one_by}", two="{two_by}")]
        case "record":
            read = node(
                "read",
                "get_record",
                objectName=f"order_{bank}",
                filter={"id": "{record.id}"},
                outputVariable="fresh",
            )
            gate["config"] |= {"lockRecord": False, "maxRevisions": 20}
            start = on_record(f"order_{bank}", businessKey="{record.id}")
            nodes = [
                start,
                gate,
                node("rework", "approval_revise"),
                waiting(),
                read,
                pay(amount="{fresh.amount}", hold="{hold_by}"),
            ]
            paths = ["start gate approve:hold read pay", "gate revise:rework resubmit:gate"]
        case "escalation":
            gate["config"]["escalation"] = {
                "timeoutHours": 0.0003,
                "action": "reassign",
                "escalateTo": "board",
            }
            nodes = [gate, pay()]
        case "parallel":
            nodes = [
                parallel("all", [waiting()], [gate], [timer("nap", f"PT{TIMER_SECONDS}S")]),
                pay(hold="{hold_by}"),
            ]
        case "family":
            nodes = [subflow("call", f"child_{bank}", input={"ref": "{ref}", "amount": "{amount}"}), pay()]
        case "child":
            nodes = [gate, pay(step="child")]
    return flow(
        *nodes,
        edges=paths and edges_of(*paths),
        inputs=["ref", "amount"],
        name=f"{shape}_{bank}",
        version=version,
    )
