"""What an approval puts before its approvers, and whether a bound request is still that."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from pausegate.interpreter.dependence import is_any_named, with_inherited
from pausegate.interpreter.expressions import ExpressionError, Scope, is_envelope, render, render_url
from pausegate.interpreter.failures import GuardFailure, NodeFailure
from pausegate.interpreter.hiding import HIDDEN, without_fields, without_traces
from pausegate.interpreter.idempotency import KEY_VARIABLE
from pausegate.interpreter.nodes.approval_config import ApprovalConfig
from pausegate.interpreter.nodes.loop import Loop
from pausegate.interpreter.state import Bound
from pausegate.interpreter.values import Json, JsonObject, fingerprint, is_same
from pausegate.interpreter.visit import Visit

if TYPE_CHECKING:
    from pausegate.interpreter.draft import Draft


@dataclass(frozen=True)
class Snapshot:
    # `subject` or `inputs`, and `requests`. The service adds the live record to `inputs`.
    shown: JsonObject
    # Differs whenever the decision would be another one.
    fingerprint: str
    # By node.
    bound: dict[str, Bound]


def take_snapshot(visit: Visit, config: ApprovalConfig) -> Snapshot:
    run = visit.run
    later = sorted(run.flow.unsteady_variables - run.variables.keys()) if config.binds else []
    requests = {
        node_id: run.origin.rebound.get(_place(visit, node_id)) or _preview(run, node_id, later)
        for node_id in config.binds
    }
    shown: JsonObject = {
        "requests": {
            node_id: _masked(
                run,
                config,
                run.flow.nodes_by_id[node_id].request_template,
                request,
                _steady_scope(run, later),
            )
            for node_id, request in requests.items()
        }
    }
    if config.subject is None:
        items = [
            block.node.config.iterator_variable for block in visit.blocks() if isinstance(block.node, Loop)
        ]
        inputs = {name: run.variables[name] for name in [*run.progress.outside, *items]}
        hidden = run.flow.dependence.derived_from(config.hide_fields, run.origin.sources)
        shown["inputs"] = {
            name: HIDDEN if name in hidden else _visible(run, config, name, value)
            for name, value in inputs.items()
        }
        about = [inputs, run.variables.get("$record")]
    else:
        scope = replace(run.scope, now=run.origin.started_at or run.now)
        about = render(config.subject, scope)
        if not isinstance(about, dict):
            raise GuardFailure("subject is not an object once filled")
        shown["subject"] = _masked(run, config, config.subject, about, scope)
    bound = {node_id: Bound(fingerprint(request), later) for node_id, request in requests.items()}
    return Snapshot(shown, fingerprint([about, bound, run.origin.revision]), bound)


def unapproved_request(visit: Visit) -> JsonObject | None:
    """The node's request by its place, if an approval that binds it has seen another."""
    run, node_id = visit.run, visit.node.id
    for gate, approved in run.progress.bound.get(node_id, {}).items():
        if fingerprint(request := _preview(run, node_id, approved.later)) != approved.fingerprint:
            if run.flow.approvals[gate].config.on_change == "fail":
                raise NodeFailure(f"the request is not the one that was approved at '{gate}'")
            return {_place(visit, node_id): request}
    return None


def _place(visit: Visit, node_id: str) -> str:
    """Each pass through a loop has its own."""
    passes = [block.memory["started"] for block in visit.blocks() if isinstance(block.node, Loop)]
    return "/".join(map(str, [*passes, node_id]))


def _preview(run: "Draft", node_id: str, later: Collection[str]) -> JsonObject:
    template, scope = run.flow.nodes_by_id[node_id].request_template, _steady_scope(run, later)
    filled = template.keys() & {"url", "query", "body"}
    try:
        return template | {
            key: (render_url if key == "url" else render)(template[key], scope) for key in filled
        }
    except ExpressionError:
        return template | dict.fromkeys(filled)  # it needs a value that comes later


def _steady_scope(run: "Draft", later: Collection[str]) -> Scope:
    """The clock and the decisions' own outputs move on, and neither is a change to what was approved."""
    gates = tuple(f"{name}." for name in run.flow.approvals)
    variables = {
        name: value
        for name, value in run.variables.items()
        if not name.startswith(gates) and name not in later
    }
    return replace(
        run.scope,
        variables=variables | {KEY_VARIABLE: "idempotency-key"},
        now=run.origin.started_at or run.now,
    )


def _masked(run: "Draft", config: ApprovalConfig, template: Json, value: Json, scope: Scope) -> Json:
    """A hidden field stays hidden under another name, and in whatever was computed from it."""
    fields = config.hide_fields
    if not fields or value is None:
        return value
    if isinstance(template, dict) and not is_envelope(template):
        return {key: _masked(run, config, template.get(key), value[key], scope) for key in value}
    names = with_inherited(run.flow.dependence.names_read(template), run.origin.sources)
    if is_any_named(fields, names):
        return HIDDEN
    if without_traces(value, fields) == without_fields(value, fields):
        return value
    # A whole object may have gone into text. Filled anew without the fields, all the rest still shows.
    cut = {name: _visible(run, config, name, each) for name, each in scope.variables.items()}
    visible = without_fields(cut, fields)
    for fill in (render, render_url):
        with suppress(ExpressionError):
            if fill(template, scope) == value:
                return fill(template, replace(scope, variables=visible))
    return HIDDEN


def _visible(run: "Draft", config: ApprovalConfig, name: str, value: Json) -> Json:
    """What people wrote shows as it is. Only a flow, this one or a parent, puts a whole object into text."""
    record, progress = run.variables.get("$record", {}), run.progress
    is_of_record = name in ("record", "$record", "previous") or (
        name in record and is_same(record[name], value)
    )
    is_given = name in progress.outside and name not in progress.computed and name not in run.origin.sources
    return value if is_of_record or is_given else without_traces(value, config.hide_fields)
