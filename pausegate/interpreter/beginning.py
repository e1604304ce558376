"""How a trigger becomes a run's first variables."""

from datetime import datetime

from msgspec import Struct

from pausegate.interpreter.draft import Draft
from pausegate.interpreter.expressions import Scope
from pausegate.interpreter.flow import Flow
from pausegate.interpreter.messages import Subject
from pausegate.interpreter.schema import MAX_NAME_LENGTH
from pausegate.interpreter.state import Origin, Region
from pausegate.interpreter.values import JsonObject


class Trigger(Struct, frozen=True, omit_defaults=True):
    """The data of a start event. With an `error`, the run exists only to fail and say why."""

    run_id: str
    params: JsonObject = {}
    user: JsonObject | None = None
    subject: Subject | None = None
    previous: JsonObject | None = None
    # A parent run has had its inputs approved, so no resume here may change them.
    is_approved: bool = False
    error: str | None = None
    started_at: datetime | None = None
    flow_name: str = ""
    # Bound requests that came out differently from what was approved, by place.
    rebound: JsonObject = {}
    # The edits with which its children had other records approved, by object and id.
    corrections: JsonObject = {}
    aliases: dict[str, str] = {}
    sources: dict[str, list[str]] = {}


def begin(run: Draft, trigger: Trigger) -> None:
    flow, subject = run.flow, trigger.subject
    supplied = [name for name in flow.input_names if name in trigger.params]
    about = subject or Subject({})
    run.begin(
        Origin(
            trigger.run_id,
            trigger.user,
            supplied,
            about.object_name,
            trigger.error,
            trigger.started_at,
            about.edits,
            about.revision,
            trigger.corrections,
            trigger.rebound,
            trigger.aliases,
            trigger.sources,
        )
    )
    for variable in flow.variables:
        if variable.name in supplied:
            run.bind(variable.name, trigger.params[variable.name])
        elif variable.has_default:
            run.bind(variable.name, variable.default_value)
        if variable.is_input and variable.name in run.variables:
            run.progress.outside[variable.name] = ""
    if subject:
        _bind_record(run, subject.record)
        run.follow_writes(subject.written, is_approved=trigger.is_approved)
    run.bind("previous", trigger.previous)
    for name, value in {"$runId": trigger.run_id, "$flowName": flow.name, "$flowLabel": flow.label}.items():
        run.bind(name, value)
    if flow.start.config.condition is not None:
        run.pin()
    if trigger.is_approved:
        run.approve(run.from_outside())
    root = run.add(Region, None)
    run.arrive(root.id, root.id, flow.start.id)


def _bind_record(run: Draft, record: JsonObject) -> None:
    run.bind("record", record)
    run.bind("$record", record)
    for name, value in record.items():
        # A dotted field could pose as a node's output. It stays reachable under `record`.
        if (
            name not in run.variables
            and "." not in name
            and not name.startswith("$")
            and len(name) <= MAX_NAME_LENGTH
        ):
            run.bind(name, value)
            run.progress.computed.add(name)


def first_scope(flow: Flow, trigger: Trigger, now: datetime) -> Scope:
    """What the start node's condition and business key can read."""
    run = Draft(flow, {}, now)
    begin(run, trigger)
    return run.scope
