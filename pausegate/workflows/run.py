"""The one workflow. It interprets any flow in turns: propose, checkpoint, follow the record.

Only this loop is frozen by history. Every command that it issues, and every choice between waiting
and going on, comes from a recorded `Turn`, never from the interpreter or a worker's settings. Temporal
does not compare a local activity's input on replay, so a new interpreter replays old runs unpatched.
"""

import asyncio
from collections.abc import Sequence
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RawValue, RetryPolicy, SearchAttributeKey
from temporalio.exceptions import ActivityError

from pausegate.interpreter.values import decode_as
from pausegate.runs.turns import (
    CHECKPOINT,
    EVENT_SIGNAL,
    WORKFLOW,
    CancelRequested,
    Command,
    RunLocal,
    RunRemote,
    StartTimer,
    TimerFired,
    Turn,
    as_payload,
)
from pausegate.workflows.proposer import Proposer

# A store outage is retried for as long as it lasts.
FOREVER = RetryPolicy(timedelta(seconds=0.2), backoff_coefficient=1.5, maximum_interval=timedelta(seconds=60))
HEARTBEAT_TIMEOUT = timedelta(seconds=10)


@workflow.defn(name=WORKFLOW)
class RunWorkflow:
    def __init__(self) -> None:
        self._proposer = Proposer()
        self._timers: dict[str, asyncio.Task[None]] = {}
        self._activities: set[str] = set()
        self._attributes: dict[str, list[str]] = {}

    @workflow.signal(dynamic=True)
    def on_signal(self, name: str, arguments: Sequence[RawValue]) -> None:
        """Anyone in the namespace can call this, so it trusts nothing and never raises."""
        body = arguments[0].payload.data if arguments else b""
        if name == EVENT_SIGNAL:
            self._proposer.hear_event(body)
        else:
            self._proposer.hear_signal(name, body)

    @workflow.run
    async def run(self, run_id: str) -> None:
        # The checkpoint looks the run up by workflow id; nothing in the input is taken on trust.
        turns = asyncio.create_task(self._take_turns(run_id))
        while True:
            try:
                return await asyncio.shield(turns)
            except asyncio.CancelledError:
                if turns.done():
                    raise
                self._proposer.hear(CancelRequested())

    async def _take_turns(self, run_id: str) -> None:
        while True:
            request = self._proposer.request(list(self._timers), sorted(self._activities))
            record = await _run_locally(CHECKPOINT, as_payload(request))
            turn = decode_as(record, Turn)
            self._proposer.follow(turn, record)
            self._show(turn)
            for timer_id in turn.stop_timers:
                self._timers.pop(timer_id).cancel()
            for command in turn.commands:
                await self._carry_out(command)
            if await self._is_last(turn):
                if turn.then == "roll_over":
                    workflow.continue_as_new(run_id)
                return

    def _show(self, turn: Turn) -> None:
        workflow.set_current_details(turn.details)
        if turn.attributes and turn.attributes != self._attributes:
            self._attributes = turn.attributes
            workflow.upsert_search_attributes(
                [
                    SearchAttributeKey.for_keyword_list(name).value_set(words)
                    for name, words in turn.attributes.items()
                ]
            )

    async def _carry_out(self, command: Command) -> None:
        match command:
            case StartTimer():
                self._timers[command.id] = asyncio.create_task(self._sleep(command))
            case RunLocal():
                if (event := await _run_locally(command.activity, command.id)) != b"null":
                    self._proposer.hear_event(event)
            case RunRemote():
                self._activities.add(command.id)
                asyncio.create_task(self._run_remotely(command))  # noqa: RUF006 - the workflow's loop holds it

    async def _is_last(self, turn: Turn) -> bool:
        """Wait as the turn says. True when this execution has nothing left to do."""
        match turn.then:
            case "wait":
                await workflow.wait_condition(lambda: self._proposer.heard > turn.heard)
            case "breathe":
                await workflow.sleep(0.001)
            case "roll_over" | "finish":
                await workflow.wait_condition(lambda: not self._activities)
                return self._proposer.heard == turn.heard
        return False

    async def _sleep(self, timer: StartTimer) -> None:
        await workflow.sleep(timer.seconds)
        self._proposer.hear(TimerFired(timer.id))

    async def _run_remotely(self, command: RunRemote) -> None:
        try:
            result: RawValue = await workflow.execute_activity(
                command.activity,
                command.id,
                result_type=RawValue,
                start_to_close_timeout=timedelta(seconds=command.seconds),
                heartbeat_timeout=HEARTBEAT_TIMEOUT,
                retry_policy=FOREVER,
            )
            event = result.payload.data
        except ActivityError:
            event = b""  # failed by hand in Temporal; the next checkpoint starts it again
        self._activities.discard(command.id)
        self._proposer.hear_event(event)


async def _run_locally(activity: str, argument: RawValue | str) -> bytes:
    result: RawValue = await workflow.execute_local_activity(
        activity,
        argument,
        result_type=RawValue,
        start_to_close_timeout=timedelta(seconds=120),
        retry_policy=FOREVER,
        local_retry_threshold=timedelta(seconds=15),
    )
    return result.payload.data
