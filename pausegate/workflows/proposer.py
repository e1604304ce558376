"""The workflow's copy of a run, what it has heard since the last turn, and the turn it proposes.

Apart from the count in `heard`, nothing here can change which commands the workflow issues.
"""

import hashlib
import time
from collections import deque
from contextlib import suppress

from msgspec import MsgspecError, Raw
from temporalio import workflow

from pausegate.interpreter.advance import advance
from pausegate.interpreter.flow import load_flow
from pausegate.interpreter.messages import Event
from pausegate.interpreter.schema import MAX_NAME_LENGTH
from pausegate.interpreter.state import RunState
from pausegate.interpreter.values import check, decode_as, encode
from pausegate.runs.large_payloads import LARGEST_INLINE
from pausegate.runs.turns import NOTHING, Claim, RawSignal, Turn, TurnRequest, next_head

MAX_QUEUED_SIGNALS = 1000
# Well inside the two seconds after which Temporal takes a workflow task for deadlocked.
TURN_SECONDS = 0.25
# Roughly what Temporal adds to a local activity's result when it records it.
MARKER_BYTES = 400


class Proposer:
    def __init__(self) -> None:
        self.heard = 0
        self._queue: deque[tuple[int, bytes | Claim]] = deque()
        self._raw_signals = 0
        self._head, self._number = "", 0
        self._flow = b""
        self._state: RunState = {}
        self._true_events: list[bytes] = []
        self._bytes_since_breath = 0

    def hear(self, item: bytes | Claim | None) -> None:
        self.heard += 1
        if item is not None:
            self._queue.append((self.heard, item))

    def hear_event(self, event: bytes) -> None:
        # Dropping one is safe: the checkpoint hands back every row that is still pending.
        self.hear(event if len(self._queue) < MAX_QUEUED_SIGNALS else None)

    def hear_signal(self, name: str, body: bytes) -> None:
        info = workflow.info()
        self._raw_signals += 1
        place = encode([info.workflow_id, info.continued_run_id, self._raw_signals, name])
        signal = RawSignal(f"sig_{hashlib.sha256(place + body).hexdigest()[:32]}", name, body)
        self.hear(signal if len(self._queue) < MAX_QUEUED_SIGNALS and len(name) <= MAX_NAME_LENGTH else None)

    def follow(self, turn: Turn, record: bytes) -> None:
        """Go on from what was recorded, not from what was proposed."""
        self._head, self._number = next_head(self._head, record), turn.number
        if len(turn.flow):
            self._flow, self._state = bytes(turn.flow), {}
        if turn.changes:
            turn.changes.apply_to(self._state)
        self._true_events = [bytes(event) for event in turn.events]
        while self._queue and self._queue[0][0] <= turn.heard:
            self._queue.popleft()
        recorded = self._bytes_since_breath + min(len(record), LARGEST_INLINE) + MARKER_BYTES
        self._bytes_since_breath = 0 if turn.then == "breathe" else recorded

    def request(self, timers: list[str], activities: list[str]) -> TurnRequest:
        heard = {event.id: event for _, item in self._queue if (event := _as_event(item))}
        events: list[Event] = []
        proposal = NOTHING
        # On replay the recorded answer stands whatever is proposed. Should none be recorded, the
        # checkpoint answers an empty request with the true events, and the next turn goes on from there.
        if self._flow and not workflow.unsafe.is_replaying():
            true = {event.id: event for event in (decode_as(data, Event) for data in self._true_events)}
            events = list((true | {key: event for key, event in heard.items() if key not in true}).values())
            try:
                proposal = self._advance(events)
            except Exception:
                if len(events) == len(true):
                    raise  # a newer flow or state, or a bug: fail the task, never the run
        return TurnRequest(
            head=self._head,
            number=self._number,
            heard=self.heard,
            events=events,
            proposal=proposal,
            delivered=list(heard),
            claims=[item for _, item in self._queue if not isinstance(item, bytes)],
            timers=timers,
            activities=activities,
            bytes_since_breath=self._bytes_since_breath,
            history_is_long=workflow.info().is_continue_as_new_suggested(),
        )

    def _advance(self, events: list[Event]) -> Raw:
        if not events and not self._state:
            return NOTHING
        with workflow.unsafe.sandbox_unrestricted(), workflow.unsafe.imports_passed_through():
            flow = load_flow(self._flow)
            deadline = time.monotonic() + TURN_SECONDS
            return Raw(
                encode(
                    advance(flow, self._state, events, workflow.now(), lambda: time.monotonic() < deadline)
                )
            )


def _as_event(item: bytes | Claim) -> Event | None:
    if isinstance(item, bytes):
        with suppress(MsgspecError, ValueError, ArithmeticError, RecursionError):
            event = decode_as(item, Event)
            check([event.id, event.target, event.data])
            return event
    return None
