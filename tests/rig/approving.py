"""Flows with an approval, and runs of them that are about a record."""

from dataclasses import dataclass

from tests.rig.api import Run
from tests.rig.flows import approval, edge, flow, mark, on_record


def gated(*approvers, **config):
    labels = {"yes": "approve", "no": "reject"} | ({"late": "expired"} if "expiresAfter" in config else {})
    edges = [edge("start", "gate"), *(edge("gate", target, label=label) for target, label in labels.items())]
    return flow(approval("gate", *approvers, **config), *map(mark, labels), edges=edges, inputs=["amount"])


def trail_of(api, request):
    return [
        (action["action"], action.get("actor_id")) for action in api.get("admin", f"{request}/actions").data
    ]


def edges_of(*paths):
    """Each path as "a b c". A step may carry a label or a condition: "a approve:b", "a amount>5?b"."""
    edges = []
    for path in paths:
        steps = path.split()
        ids = [step.replace("?", ":").rpartition(":")[2] for step in steps]
        for source, target, step in zip(ids, ids[1:], steps[1:], strict=False):
            options = (
                {"condition": step.rpartition("?")[0]}
                if "?" in step
                else {"label": step.partition(":")[0]}
                if ":" in step
                else {}
            )
            edges.append(
                edge(source, target, **options, **({"type": "back"} if step.startswith("resubmit") else {}))
            )
    return edges


@dataclass
class RecordRun(Run):
    record_path: str = ""

    def edit(self, user="starter", **fields):
        assert self.api.call(user, "PATCH", self.record_path, fields).status == 200

    def record(self):
        return self.api.get("admin", self.record_path).body["record"]


def about_record(stack, *nodes, paths=None, name=None, fields=None, **rest):
    """Publishes the flow on an object of its own, adds a record, and returns the run once it has paused."""
    api, name = stack.api, name or stack.declare()
    flow_name = api.publish(flow(on_record(name), *nodes, edges=paths and edges_of(*paths), **rest))
    record_id = api.add(name, **fields or {"amount": 4200})
    return RecordRun(api, flow_name, api.paused_run(flow_name).id, record_path=f"/data/{name}/{record_id}")
