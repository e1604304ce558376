"""Routes that start, resume, cancel and read runs."""

from http import HTTPStatus
from typing import Annotated, Any, Literal, Self

from fastapi import Header, Query, Response
from pydantic import ConfigDict, Field, model_validator

from pausegate import errors
from pausegate.api.errors import Failure, documented
from pausegate.api.guard import Calling, Services, guarded_router, mounted_at
from pausegate.api.wire import PREFIX, Success, success
from pausegate.directory.callers import Action
from pausegate.dispatch.reading import DispatchView
from pausegate.interpreter.resume import Resume
from pausegate.interpreter.schema import Name, Strict
from pausegate.interpreter.values import JsonObject
from pausegate.runs import history
from pausegate.runs.cancel import cancel as cancel_run
from pausegate.runs.children import SKIPPED
from pausegate.runs.door import Which, open_screen, resume_run
from pausegate.runs.history import RunFilter
from pausegate.runs.repair import restore_suspension
from pausegate.runs.rest import Rest, ScreenView, Summary, Waiting
from pausegate.runs.run import RunStatus
from pausegate.runs.signals import Addressee, send_signal
from pausegate.runs.start import MAX_BUSINESS_KEY_LENGTH, trigger_flow
from pausegate.runs.views import RunPage, RunView
from pausegate.views import MAX_REASON_LENGTH, Timestamp, View

router = guarded_router(
    f"{PREFIX}/automation", "runs", Action.START, Action.RESUME, Action.READ_RUNS, Action.REPAIR
)
signals = guarded_router(f"{PREFIX}/automation", "runs", Action.SIGNAL)

IdempotencyKey = Annotated[
    str | None,
    Header(
        min_length=1,
        max_length=255,
        description="A repeat gets the first call's answer and does nothing. With another body it is 422.",
    ),
]
BusinessKey = Annotated[str, Field(min_length=1, max_length=MAX_BUSINESS_KEY_LENGTH)]

# ObjectStack's clients may ask for the last two, which no run here has.
StatusFilter = Literal[
    "pending", "running", "paused", "completed", "failed", "refused", "cancelled", "timed_out", "retrying"
]


class TriggerBody(Strict):
    """Without `params`, the other top-level keys are the parameters."""

    model_config = ConfigDict(extra="allow")

    params: JsonObject | None = None
    record_id: str | None = None
    object_name: str | None = None
    business_key: BusinessKey | None = Field(
        None, description="Unique among the flow's live runs; a signal can name it."
    )

    submitted_by: Name | None = Field(
        None, description="The user for whom a key with that grant starts the run."
    )

    def parameters(self) -> JsonObject:
        given = dict(self.model_extra or {}) if self.params is None else self.params
        named = {"recordId": self.record_id, "businessKey": self.business_key}
        if self.object_name:
            first, *rest = self.object_name.split("_")
            named[f"{first}{''.join(part.capitalize() for part in rest)}Id"] = self.record_id
        return {name: value for name, value in named.items() if value is not None} | given


class ResumeBody(Strict):
    inputs: JsonObject | None = Field(None, description="Become variables.")
    variables: JsonObject | None = Field(None, description="Stands for `inputs`.")
    output: JsonObject | None = Field(None, description="Become `<nodeId>.<key>`.")
    branch_label: str | None = None
    pause_id: Name | None = Field(None, description="End this pause and no other.")
    node_id: Name | None = Field(None, description="End only a pause at this node.")
    signal: Name | None = Field(None, description="End only a wait for this signal.")


class SignalBody(Strict):
    run_id: Name | None = None
    business_key: BusinessKey | None = None
    flow_name: Name | None = Field(None, description="Needed only where runs of several flows share the key.")
    inputs: JsonObject | None = None

    @model_validator(mode="after")
    def _names_one_run(self) -> Self:
        if (self.run_id is None) == (self.business_key is None):
            raise ValueError("give either runId or businessKey")
        return self


class Explained(Strict):
    reason: str | None = Field(None, max_length=MAX_REASON_LENGTH)


class RunQuery(RunFilter):
    model_config = ConfigDict(extra="forbid")

    status: StatusFilter | None = None
    limit: int = Field(20, ge=1, le=100)
    cursor: str | None = Field(None, description="`nextCursor` of the page before.")


class Result(View):
    """A completed run has no `status` and no `runId`; the `Location` header always names the run."""

    success: bool
    status: Literal["paused", "running", "refused", "cancelled", "held"] | None = None
    held_until: Timestamp | None = Field(None, description="When a signal that came before its wait expires.")
    run_id: str | None = None
    duration_ms: int | None = None
    output: JsonObject | None = None
    error: str | None = None
    success_message: str | None = None
    summary: Summary | None = None
    screen: ScreenView | None = None
    waiting_for: list[Waiting] | None = None


class OpenScreen(View):
    run_id: str
    screen: ScreenView


class Cancelled(View):
    run_id: str
    cancelled: bool
    unsettled_writes: list[DispatchView] | None = Field(
        None, description="In flight or in doubt: they may still happen, or have."
    )


class Restored(View):
    run_id: str
    restored: bool


def _moving(*kinds: type[errors.PausegateError]) -> dict[int | str, dict[str, Any]]:
    accepted = {
        "model": Success[Result],
        "description": "Accepted. The run has not come to rest yet, and will.",
    }
    shared = (errors.FlowFailed, errors.PermissionDenied, errors.IdempotencyKeyReused)
    return {HTTPStatus.ACCEPTED.value: accepted} | documented(Failure, *kinds, *shared)


_TRIGGERING = _moving(errors.FlowNotFound, errors.FlowDisabled, errors.BusinessKeyInUse)
_SIGNALLING = _moving(
    errors.InvalidSignal,
    errors.RunNotFound,
    errors.AmbiguousPause,
    errors.AmbiguousRun,
    errors.TooManySignals,
)
_RESUMING = _moving(
    errors.InvalidScreenInput,
    errors.InvalidSignal,
    errors.RunNotFound,
    errors.ResumeInProgress,
    errors.AmbiguousPause,
)
_ONE_RUN = documented(Failure, errors.PermissionDenied, errors.RunNotFound)


@signals.post("/signals/{name}", response_model=Success[Result], responses=_SIGNALLING)
async def signal(
    context: Services, caller: Calling, name: str, body: SignalBody, idempotency_key: IdempotencyKey = None
) -> Response:
    """Ends the run's wait for this signal. If that is not open yet, the signal is held for it (202)."""
    to = Addressee(body.run_id, body.business_key, body.flow_name)
    return _result(await send_signal(context, caller, name, to, Resume(body.inputs or {}), idempotency_key))


@router.post("/trigger/{name}", response_model=Success[Result], responses=_TRIGGERING, name="trigger_by_name")
@router.post("/{name}/trigger", response_model=Success[Result], responses=_TRIGGERING)
async def trigger(
    context: Services,
    caller: Calling,
    name: str,
    body: TriggerBody | None = None,
    idempotency_key: IdempotencyKey = None,
) -> Response:
    """Starts a run, and answers when it first pauses or ends."""
    body = body or TriggerBody()
    rest = await trigger_flow(
        context, caller, name, body.parameters(), body.business_key, idempotency_key, body.submitted_by
    )
    if rest is None:
        return success(Result(success=True, output=SKIPPED))
    return _result(rest)


@router.post("/{name}/runs/{run_id}/resume", response_model=Success[Result], responses=_RESUMING)
async def resume(
    context: Services,
    caller: Calling,
    name: str,
    run_id: str,
    body: ResumeBody | None = None,
    idempotency_key: IdempotencyKey = None,
) -> Response:
    """Ends a wait or a screen, and answers when the run next pauses or ends. A refusal changes nothing."""
    body = body or ResumeBody()
    which = Which(body.pause_id, body.node_id, body.signal)
    sent = Resume((body.variables or {}) | (body.inputs or {}), body.output or {}, body.branch_label)
    return _result(await resume_run(context, caller, name, run_id, which, sent, idempotency_key))


@router.get("/{name}/runs/{run_id}/screen", response_model=Success[OpenScreen], responses=_ONE_RUN)
async def get_screen(
    context: Services,
    caller: Calling,
    name: str,
    run_id: str,
    pause_id: Annotated[str | None, Query(alias="pauseId")] = None,
) -> Response:
    screen = await open_screen(context, caller, name, run_id, Which(pause_id))
    return success(OpenScreen(run_id=run_id, screen=screen))


@router.post("/{name}/runs/{run_id}/cancel", response_model=Success[Cancelled], responses=_ONE_RUN)
async def cancel(
    context: Services, caller: Calling, name: str, run_id: str, body: Explained | None = None
) -> Response:
    """Closes a run that is paused or waits for a call. For any other, `cancelled` is false."""
    cancelled, unsettled = await cancel_run(context, caller, name, run_id, body.reason if body else None)
    return success(Cancelled(run_id=run_id, cancelled=cancelled, unsettled_writes=unsettled or None))


@router.post(
    "/{name}/runs/{run_id}/restore-suspension",
    response_model=Success[Restored],
    responses=documented(
        Failure, errors.PermissionDenied, errors.RunNotFound, errors.InvalidState, errors.BusinessKeyInUse
    ),
)
async def restore(
    context: Services, caller: Calling, name: str, run_id: str, body: Explained | None = None
) -> Response:
    """Winds a failed run back to the pause that ended last. Writes that succeeded are not repeated."""
    await restore_suspension(context, caller, name, run_id, body.reason if body else None)
    return success(Restored(run_id=run_id, restored=True))


@router.get("/_runs", response_model=Success[RunPage], responses=documented(Failure, errors.PermissionDenied))
async def list_all_runs(context: Services, caller: Calling, query: Annotated[RunQuery, Query()]) -> Response:
    """The runs of every flow, newest first."""
    return success(await history.list_runs(context, caller, None, query, query.limit, query.cursor))


@router.get("/_runs/{run_id}", response_model=Success[RunView], responses=_ONE_RUN)
async def get_run_of_any_flow(context: Services, caller: Calling, run_id: str) -> Response:
    return success(await history.get_run(context, caller, None, run_id))


@router.get(
    "/{name}/runs",
    response_model=Success[RunPage],
    responses=documented(Failure, errors.PermissionDenied, errors.FlowNotFound),
)
async def list_runs(
    context: Services, caller: Calling, name: str, query: Annotated[RunQuery, Query()]
) -> Response:
    """Newest first. A paused run says what it waits for, and since when."""
    return success(await history.list_runs(context, caller, name, query, query.limit, query.cursor))


@router.get("/{name}/runs/{run_id}", response_model=Success[RunView], responses=_ONE_RUN)
async def get_run(context: Services, caller: Calling, name: str, run_id: str) -> Response:
    return success(await history.get_run(context, caller, name, run_id))


def _result(rest: Rest) -> Response:
    location = {"Location": f"{mounted_at.get()}{PREFIX}/automation/{rest.flow_name}/runs/{rest.run_id}"}
    match rest.status:
        case _ if rest.held_until:
            held = Result(success=True, status="held", run_id=rest.run_id, held_until=rest.held_until)
            return success(held, HTTPStatus.ACCEPTED, location)
        case RunStatus.FAILED:
            summary = rest.summary and rest.summary.as_json()
            raise errors.FlowFailed(
                rest.error or "",
                runId=rest.run_id,
                errorMessage=rest.message,
                summary=summary,
                repairable=rest.repairable,
                status="stranded" if rest.repairable else None,
            )
        case RunStatus.RUNNING:
            return success(
                Result(success=True, status="running", run_id=rest.run_id), HTTPStatus.ACCEPTED, location
            )
        case RunStatus.COMPLETED:
            shown = {
                **vars(rest),
                "success": True,
                "success_message": rest.message,
                "status": None,
                "run_id": None,
            }
        case _:
            shown = {**vars(rest), "success": rest.status is RunStatus.PAUSED, "status": rest.status.value}
    return success(Result.model_validate(shown), headers=location)
