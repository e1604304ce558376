"""The step log of a run, and the summary that is kept beside it."""

from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import TYPE_CHECKING

from pausegate.interpreter.graph import Edge
from pausegate.interpreter.state import At, Fork
from pausegate.interpreter.values import JsonObject, timestamp

if TYPE_CHECKING:
    from pausegate.interpreter.draft import Draft


def log_success(run: "Draft", at: At, counts: Mapping[str, int] | None = None) -> None:
    if run.flow.nodes_by_id[at.node].leaves_step:
        _log(run, at, at.node, "success").update({"metrics": counts} if counts else {})


def log_failure(run: "Draft", at: At, message: str) -> None:
    _log(run, at, at.node, "failure")["error"] = {"code": "NODE_FAILURE", "message": message}


def log_skipped(run: "Draft", fork: Fork, edge: Edge) -> None:
    _log(run, fork, edge.target, "skipped")["skippedBy"] = {"nodeId": fork.node, "edgeId": edge.id}


def _log(run: "Draft", position: At | Fork, node_id: str, status: str) -> JsonObject:
    started_at = (isinstance(position, At) and position.entered_at) or run.now
    step = {
        "nodeId": node_id,
        "nodeType": run.flow.nodes_by_id[node_id].type,
        "status": status,
        "startedAt": timestamp(started_at),
        "durationMs": max(0, (run.now - started_at) // timedelta(milliseconds=1)),
        **run.region(position.region).tags,
    }
    run.steps.append(step)
    return step


def empty_summary() -> JsonObject:
    return {"selected": 0, "acted": 0, "skipped": 0, "unmeasured": 0, "failed": 0, "gates": [], "nodes": []}


def summarize(summary: JsonObject, steps: Iterable[JsonObject]) -> JsonObject:
    """`summary` with `steps` counted in. Its size follows the flow's, however long the run."""
    totals = dict(summary)
    nodes = {node["nodeId"]: dict(node) for node in summary["nodes"]}
    gates = {(gate["nodeId"], gate["edgeId"]): dict(gate) for gate in summary["gates"]}
    for step in steps:
        node = nodes.setdefault(
            step["nodeId"],
            {"nodeId": step["nodeId"], "nodeType": step["nodeType"], "runs": 0, "failures": 0, "skipped": 0},
        )
        if closed := step.get("skippedBy"):
            unseen = {**closed, "targetNodeId": step["nodeId"], "skipped": 0}
            for counts in (totals, node, gates.setdefault((closed["nodeId"], closed["edgeId"]), unseen)):
                counts["skipped"] += 1
        else:
            node["runs"] += 1
        for name, count in step.get("metrics", {}).items():
            totals[name] += count
        if step["status"] == "failure":
            node["failures"] += 1
            totals["failed"] += 1
        node["status"] = "failure" if node["failures"] else "success" if node["runs"] else "skipped"
    return {**totals, "nodes": list(nodes.values()), "gates": list(gates.values())}
