"""Activities that join Pausegate to a team's workflows. Each acts only for the workflow that calls it."""

from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import Any

from temporalio import activity
from temporalio.common import RawValue
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from pausegate.dispatch.releasing import release_callee
from pausegate.errors import PausegateError, StoreUnavailable
from pausegate.interpreter.values import Json
from pausegate.runs.context import Context
from pausegate.runs.turns import CALL_ENDED, CANCEL_REQUESTED, READ_OUTCOME, START_REQUESTED, as_payload
from pausegate.triggers import requests

_EXPECTED = ApplicationErrorCategory.BENIGN


class OutsideActivities:
    def __init__(self, context: Context) -> None:
        self._context = context

    def all(self) -> list[Callable[..., Awaitable[Any]]]:
        return [self.start_requested, self.read_outcome, self.cancel_requested, self.call_ended]

    @activity.defn(name=START_REQUESTED)
    async def start_requested(self, token: str, request: RawValue) -> RawValue:
        return await self._for_workflow(requests.start_requested, token, request.payload.data)

    @activity.defn(name=READ_OUTCOME)
    async def read_outcome(self, token: str) -> RawValue:
        return await self._for_workflow(requests.read_outcome, token)

    @activity.defn(name=CANCEL_REQUESTED)
    async def cancel_requested(self, token: str) -> RawValue:
        return await self._for_workflow(requests.cancel_requested, token)

    @activity.defn(name=CALL_ENDED)
    async def call_ended(self, dispatch_id: str) -> None:
        if not await release_callee(self._context, dispatch_id):
            raise ApplicationError(
                "Its dispatch is not at rest yet", next_retry_delay=timedelta(seconds=0.5), category=_EXPECTED
            )

    async def _for_workflow(self, action: Callable[..., Awaitable[Json]], *arguments: Any) -> RawValue:
        try:
            return as_payload(await action(self._context, activity.info().workflow_id or "", *arguments))
        except PausegateError as refusal:
            is_final = not isinstance(refusal, StoreUnavailable)
            raise ApplicationError(
                refusal.message, type=refusal.reason, non_retryable=is_final, category=_EXPECTED
            ) from None
