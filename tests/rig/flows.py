"""Short ways to write flows."""

import itertools
import secrets

_edge_numbers = itertools.count()


def node(node_id, kind, beside=None, /, **config):
    return {"id": node_id, "type": kind, "label": node_id.title(), **(beside or {})} | (
        {"config": config} if config else {}
    )


def assign(node_id, **assignments):
    return node(node_id, "assignment", assignments=assignments)


def mark(node_id):
    """Appends its id to the variable `trail`."""
    return assign(node_id, trail=f"{{trail}}{node_id};")


def wait(node_id="hold", signal="go", **beside):
    return node(node_id, "wait", {"waitEventConfig": {"eventType": "signal", "signalName": signal}, **beside})


def timer(node_id, duration):
    return node(node_id, "wait", {"waitEventConfig": {"eventType": "timer", "timerDuration": duration}})


def screen(node_id, *fields, **config):
    return node(node_id, "screen", fields=list(fields), **config)


def approval(node_id="gate", *approvers, **config):
    """An approver is a user id, or "position:<name>"."""
    return node(node_id, "approval", approvers=slate(*approvers or ["clerk"]), **config)


def slate(*approvers):
    pairs = [name.split(":", 1) if ":" in name else ("user", name) for name in approvers]
    return [{"type": kind, "value": value} for kind, value in pairs]


def post(node_id, url, **config):
    return node(node_id, "http", **{"url": url, "method": "POST", "body": {"amount": "{amount}"}, **config})


def edge(source, target, **rest):
    return {"id": f"{source}-{target}-{next(_edge_numbers)}", "source": source, "target": target, **rest}


def graph(*nodes, edges=None):
    """Without `edges`, the nodes form a line."""
    if edges is None:
        edges = [edge(first["id"], second["id"]) for first, second in itertools.pairwise(nodes)]
    return {"nodes": list(nodes), "edges": edges}


def flow(*nodes, edges=None, inputs=(), outputs=(), defaults=None, **rest):
    defaults = {"trail": ""} | (defaults or {})
    variables = [
        {"name": name, "type": "any", "isInput": name in inputs, "isOutput": name in (*outputs, "trail")}
        | ({"defaultValue": defaults[name]} if name in defaults else {})
        for name in dict.fromkeys([*inputs, *outputs, *defaults])
    ]
    start = [] if nodes and nodes[0]["type"] == "start" else [node("start", "start")]
    head = {
        "name": f"flow_{secrets.token_hex(4)}",
        "label": "Test",
        "type": "autolaunched",
        "variables": variables,
    }
    return head | graph(*start, *nodes, edges=edges) | rest


def loop(node_id, collection, *body, **config):
    return node(node_id, "loop", collection=collection, body=graph(*body), **config)


def parallel(node_id, *branches):
    """Each branch is a list of nodes."""
    return node(node_id, "parallel", branches=[graph(*branch) for branch in branches])


def attempt(node_id, *body, catch=None, **config):
    return node(
        node_id,
        "try_catch",
        **{"try": graph(*body)},
        **({"catch": graph(*catch)} if catch else {}),
        **config,
    )


def subflow(node_id, name, **config):
    return node(node_id, "subflow", flowName=name, **config)


def on_record(object_name, trigger="record-after-create", **config):
    return node("start", "start", objectName=object_name, triggerType=trigger, **config)


def new_object():
    return f"thing_{secrets.token_hex(4)}"
