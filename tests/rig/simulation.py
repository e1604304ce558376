"""Runs a flow on the pure interpreter, storing and reloading its state as JSON between turns."""

from datetime import UTC, datetime, timedelta

from pausegate.interpreter.advance import Proposal, advance
from pausegate.interpreter.beginning import Trigger
from pausegate.interpreter.draft import Draft, plain
from pausegate.interpreter.flow import load_flow
from pausegate.interpreter.messages import Close, Event, EventKind
from pausegate.interpreter.recall import Answer
from pausegate.interpreter.resume import Resume, forbidden_writes
from pausegate.interpreter.validation import validate_flow
from pausegate.interpreter.values import decode, decode_as, encode
from pausegate.interpreter.visit import Visit

NOW = datetime(2027, 1, 31, 12, tzinfo=UTC)


class Simulation:
    def __init__(self, definition, params=None, *, run_id="run_1", stepwise=False, reloads=True):
        self._reloads = reloads
        self.flow = load_flow(encode(validate_flow(definition).as_json()))
        self.state, self.steps, self.asked, self.ending, self._stepwise = {}, [], [], None, stepwise
        self.trigger, self.history = Trigger(run_id, params or {}, {"id": "starter"}, started_at=NOW), []
        self.deliver(EventKind.START, "", plain(self.trigger))

    def deliver(self, kind, target, data=None):
        events, busy = [Event("evt", kind, target, data or {})], True
        if target:
            self.history.append(Answer(events[0], NOW + timedelta(microseconds=len(self.history))))
        while busy:
            before = encode(self.state)
            proposal = advance(self.flow, self.state, events, NOW, lambda: not self._stepwise)
            assert encode(self.state) == before, "advance changed the state that it was given"
            proposal = decode_as(encode(proposal), Proposal) if self._reloads else proposal
            proposal.changes.apply_to(self.state)
            if self._reloads:
                # The store returns a section's entries in an order of its own.
                self.state = {
                    name: dict(sorted(entries.items()))
                    for name, entries in decode(encode(self.state)).items()
                }
            self.steps += proposal.steps
            self.asked += proposal.effects
            events, busy, self.ending = [], proposal.busy, proposal.ending
        return self

    @property
    def open(self):
        awaited = self.state.get("awaiting", {})
        return list(
            {
                effect.id: effect
                for effect in self.asked
                if effect.id in awaited and not isinstance(effect, Close)
            }.values()
        )

    @property
    def trail(self):
        return self.state["variables"]["trail"]

    def at(self, node_id):
        [effect] = [effect for effect in self.open if effect.node_id == node_id]
        return effect

    def resume(self, node_id, inputs=None, output=None, label=None):
        return self.deliver(
            EventKind.RESUME, self.at(node_id).id, plain(Resume(inputs or {}, output or {}, label))
        )

    def decide(self, node_id, decision):
        return self.deliver(
            EventKind.DECISION, self.at(node_id).id, {"decision": decision, "requestId": "areq"}
        )

    def answer(self, node_id, **outputs):
        return self.deliver(EventKind.RESULT, self.at(node_id).id, outputs)

    def fail(self, node_id, message="boom"):
        return self.deliver(EventKind.FAILURE, self.at(node_id).id, {"message": message})

    def _visit(self, node_id):
        draft = Draft(self.flow, self.state, NOW)
        return Visit(draft, draft.asker(self.at(node_id).id))

    def forbidden(self, node_id, inputs=None, output=None, label=None):
        faults = forbidden_writes(self._visit(node_id), Resume(inputs or {}, output or {}, label))
        return {fault.field: fault.message for fault in faults}

    def refused_answers(self, node_id, **inputs):
        visit = self._visit(node_id)
        return {fault.field: fault.message for fault in visit.node.answer_faults(visit, inputs)}
