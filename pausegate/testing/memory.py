"""Runs a flow on the pure interpreter, with a clock that you move and calls that you answer."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Self

from msgspec.structs import replace

from pausegate.cli.documents import read_document
from pausegate.errors import PermissionDenied
from pausegate.interpreter.advance import advance
from pausegate.interpreter.beginning import Trigger, first_scope
from pausegate.interpreter.draft import Draft, plain
from pausegate.interpreter.expressions import holds, moment_after
from pausegate.interpreter.graph import Authority
from pausegate.interpreter.messages import (
    ALARMS,
    Ask,
    Close,
    Dispatch,
    Ending,
    Event,
    EventKind,
    HttpRequest,
    Notify,
    OpenPause,
    PauseKind,
    RecordCall,
    ScriptCall,
    StartChild,
    Subject,
    TemporalCall,
)
from pausegate.interpreter.nodes.approval_config import hours
from pausegate.interpreter.rerun import awaited_in
from pausegate.interpreter.resume import Resume
from pausegate.interpreter.state import RunState
from pausegate.interpreter.validation import validate_flow
from pausegate.interpreter.values import Json, JsonObject, decode, encode
from pausegate.interpreter.visit import Visit
from pausegate.runs.acceptance import require_acceptable

# By node id: the answer, an exception with which the node fails, or a function of what was sent.
Stubs = Mapping[str, Any]
_AUTOMATIC = {
    "auto_approve": {"decision": "approve", "autoApproved": True},
    "auto_reject": {"decision": "reject", "autoRejected": True},
}


def load_flow_file(path: str | Path) -> JsonObject:
    definition: JsonObject = read_document(Path(path)).value
    return definition


class FlowRun:
    def __init__(
        self,
        definition: Mapping[str, Any],
        params: Mapping[str, Any] | None = None,
        *,
        record: Mapping[str, Any] | None = None,
        stubs: Stubs | None = None,
        user: str = "submitter",
        now: datetime = datetime(2030, 1, 1, tzinfo=UTC),
    ) -> None:
        self.now = now
        # By node id: what it has sent, each time.
        self.calls: dict[str, list[Any]] = {}
        self._flow, self._stubs = validate_flow(_exact(definition)), stubs or {}
        self._state: RunState = {}
        self._ending: Ending | None = None
        self._succeeded: dict[str, Event] = {}
        self._deadlines: dict[str, tuple[datetime, Event]] = {}
        subject = None if record is None else Subject(_exact(record), self._flow.start.config.object_name)
        trigger = Trigger("run_test", _exact(params or record or {}), {"id": user}, subject, started_at=now)
        condition = self._flow.start.config.condition
        if condition is None or holds(condition, first_scope(self._flow, trigger, now)):
            self._take(Event("", EventKind.START, data=plain(trigger)))

    @property
    def status(self) -> str:
        return self._ending.status if self._ending else "paused" if self._state else "skipped"

    @property
    def output(self) -> dict[str, Any]:
        return (self._ending and self._ending.output) or {}

    @property
    def error(self) -> str | None:
        return self._ending.error if self._ending else None

    @property
    def variables(self) -> dict[str, Any]:
        return dict(self._state.get("variables", {}))

    @property
    def waiting_at(self) -> list[str]:
        return [pause.node_id for pause in self._pauses()]

    def resume(self, node_id: str, **inputs: Any) -> Self:
        """Answer a wait or a screen. It is refused as the API would refuse it."""
        pause, draft, resume = (
            self._pause_at(node_id),
            Draft(self._flow, self._state, self.now),
            Resume(_exact(inputs)),
        )
        at = draft.asker(pause.id)
        assert at is not None
        visit = Visit(draft, at)
        if visit.node.resumed_by is not Authority.CALLER:
            raise PermissionDenied(f"Only the service that owns it can end the pause at '{node_id}'")
        require_acceptable(visit, resume)
        return self._take(Event("", EventKind.RESUME, pause.id, plain(resume)))

    def decide(self, node_id: str, decision: str = "approve", **outputs: Any) -> Self:
        """End an approval with `approve`, `reject`, `revise` or `recall`, as if enough people had voted."""
        return self._end(
            node_id, PauseKind.APPROVAL, outputs | {"decision": decision, "requestId": "areq_test"}
        )

    def resubmit(self, node_id: str) -> Self:
        return self._end(node_id, PauseKind.REVISION, {"resubmitted": True})

    def end_pause(self, node_id: str, **outputs: Any) -> Self:
        """End a pause at one of your own node types."""
        return self._end(node_id, PauseKind.CUSTOM, outputs)

    def wait(self, duration: timedelta) -> Self:
        """Move the clock. Timers and deadlines fire in order, each at its own time."""
        until = self.now + duration
        while not self._ending and self._deadlines:
            moment, event = min(self._deadlines.values(), key=lambda each: each[0])
            if moment > until:
                break
            self.now = max(self.now, moment)
            self._take(event)
        self.now = until
        return self

    def _pauses(self) -> list[OpenPause]:
        awaited = () if self._ending else awaited_in(self._state).values()
        return [ask for ask in awaited if isinstance(ask, OpenPause) and ask.kind not in ALARMS]

    def _pause_at(self, node_id: str, kind: PauseKind | None = None) -> OpenPause:
        for pause in self._pauses():
            if pause.node_id == node_id and kind in (None, pause.kind):
                return pause
        raise AssertionError(
            f"No such pause at '{node_id}': the run is {self.status} at {self.waiting_at or self.error}"
        )

    def _end(self, node_id: str, kind: PauseKind, data: JsonObject) -> Self:
        return self._take(Event("", EventKind.DECISION, self._pause_at(node_id, kind).id, _exact(data)))

    def _take(self, event: Event) -> Self:
        events, is_busy = [event], True
        if event.kind in (EventKind.RESUME, EventKind.DECISION):
            self._succeeded[event.target] = replace(event, replayed=True)
        while (events or is_busy) and not self._ending:
            proposal = advance(self._flow, self._state, events, self.now)
            proposal.changes.apply_to(self._state)
            self._ending, is_busy = proposal.ending, proposal.busy
            awaited = self._state.get("awaiting", {})
            self._deadlines = {key: due for key, due in self._deadlines.items() if key in awaited}
            events = [
                answer
                for effect in proposal.effects
                if not isinstance(effect, Close) and (answer := self._answer(effect))
            ]
        return self

    def _answer(self, ask: Ask) -> Event | None:
        # As in a real run, a retry repeats no answer, decision or write that has succeeded.
        if ask.id in self._succeeded:
            return self._succeeded[ask.id]
        if isinstance(ask, OpenPause):
            if ask.kind in ALARMS and ask.due_at and ask.due_at <= self.now:
                return Event("", EventKind.TIMER, ask.id)
            self._note_deadline(ask)
            return None
        self.calls.setdefault(ask.node_id, []).append(sent := _sent(ask))
        if ask.node_id not in self._stubs and not isinstance(ask, Notify):
            raise AssertionError(f"The node '{ask.node_id}' needs a stub; it sent {sent!r}")
        stub = self._stubs.get(ask.node_id)
        result = stub(sent) if callable(stub) else stub
        if isinstance(result, Exception):
            return Event("", EventKind.FAILURE, ask.id, {"message": str(result)})
        event = Event("", EventKind.RESULT, ask.id, _as_result(ask, _exact(result)))
        if not _is_read(ask):
            self._succeeded[ask.id] = event
        return event

    def _note_deadline(self, pause: OpenPause) -> None:
        due = [(pause.due_at, Event("", EventKind.TIMER, pause.id))] if pause.due_at else []
        if pause.kind is PauseKind.APPROVAL:
            rules = self._flow.approvals[pause.node_id].config
            if rules.expires_after:
                due.append(
                    (
                        moment_after(rules.expires_after, self.now),
                        Event("", EventKind.DECISION, pause.id, {"decision": "expired"}),
                    )
                )
            if (escalation := rules.active_escalation) and escalation.action in _AUTOMATIC:
                due.append(
                    (
                        self.now + hours(escalation.timeout_hours),
                        Event("", EventKind.DECISION, pause.id, _AUTOMATIC[escalation.action]),
                    )
                )
        if due and pause.id in self._state.get("awaiting", {}):
            self._deadlines[pause.id] = min(due, key=lambda each: each[0])


def _exact(value: Any) -> Json:
    return decode(encode(dict(value) if isinstance(value, Mapping) else value))


def _is_read(ask: Ask) -> bool:
    return (isinstance(ask, RecordCall) and ask.action == "get") or (
        isinstance(ask, Dispatch) and isinstance(ask.request, HttpRequest) and not ask.request.is_write
    )


def _sent(ask: Ask) -> Json:
    match ask:
        case Dispatch(request=HttpRequest() as request):
            return {"method": request.method, "url": request.url, "body": request.sent_body}
        case Dispatch(request=ScriptCall(inputs=inputs)):
            return inputs
        case Dispatch(request=TemporalCall(arguments=arguments)):
            return arguments[0] if len(arguments) == 1 else arguments
        case RecordCall():
            return {"filter": ask.where, "fields": ask.fields}
        case StartChild():
            return ask.params
    return ask.notice if isinstance(ask, Notify) else None


def _as_result(ask: Ask, result: Json) -> JsonObject:
    if isinstance(ask, Notify):
        return {"delivered": len(ask.notice["recipients"])}
    named_id = result.get("id") if isinstance(result, dict) else None
    count = len(result) if isinstance(result, list) else int(bool(result))
    match ask:
        case RecordCall():
            return {"result": result, "count": count}
        case StartChild():
            return {"output": result}
        case Dispatch(request=ScriptCall()):
            return {"result": result}
    return {"status": 200, "response": result, "downstreamId": named_id and str(named_id)}
