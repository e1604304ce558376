"""Each call of the API, described once. `Client` and `AsyncClient` carry them out."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import wraps
from typing import TYPE_CHECKING, Any, Generic, Literal, ParamSpec, TypeVar, overload
from urllib.parse import quote
from uuid import uuid4

import msgspec

from pausegate.client.models import (
    Action,
    Applied,
    Attention,
    Dispatch,
    Page,
    Repair,
    Reply,
    Request,
    Result,
    Revision,
    Run,
    Waiting,
)

if TYPE_CHECKING:
    from pausegate.client.calling import AsyncClient, Client

P = ParamSpec("P")
T = TypeVar("T")
Values = Mapping[str, Any]
Verb = Literal[
    "approve", "reject", "revise", "resubmit", "recall", "reassign", "comment", "request-info", "remind"
]


@dataclass(frozen=True)
class Call(Generic[T]):
    method: str
    path: str
    # From the answer's body, and the id of the run that its Location header names.
    read: Callable[[Any, str | None], T]
    body: Values | None = None
    query: Values = field(default_factory=dict)
    idempotency_key: str | None = None
    has_key_in_body: bool = False

    @property
    def is_safe_to_repeat(self) -> bool:
        return self.method == "GET" or self.idempotency_key is not None or self.has_key_in_body


class operation(Generic[P, T]):
    """A method that returns its result on `Client`, and an awaitable on `AsyncClient`."""

    def __init__(self, describe: Callable[P, Call[T]]) -> None:
        self._describe = describe

    @overload
    def __get__(self, client: "AsyncClient", owner: type) -> Callable[P, Awaitable[T]]: ...
    @overload
    def __get__(self, client: "Client", owner: type) -> Callable[P, T]: ...
    def __get__(self, client: Any, owner: type) -> Any:
        return wraps(self._describe)(
            lambda *given, **named: client.carry_out(self._describe(*given, **named))
        )


def _path(*parts: str) -> str:
    if any(part in ("", ".", "..") or "/" in part for part in parts):
        raise ValueError(f"not a name or an id: {parts}")
    return "".join(f"/{quote(part, safe='')}" for part in parts)


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _waits(
    business_key: str | None, kind: str | None, since: datetime | None, approver: str | None
) -> dict[str, Any]:
    return _given(
        businessKey=business_key,
        waitingFor=kind,
        waitingSince=since and since.astimezone().isoformat(),
        approver=approver,
    )


def _data(kind: type[T]) -> Callable[[Any, str | None], T]:
    return lambda body, _: msgspec.convert(body.get("data", body), kind)


def _listed(kind: type[T], key: str) -> Callable[[Any, str | None], list[T]]:
    return lambda body, _: [msgspec.convert(item, kind) for item in body["data"][key]]


def _page(kind: type[T], key: str) -> Callable[[Any, str | None], Page[T]]:
    return lambda body, _: Page(_listed(kind, key)(body, None), body["data"].get("nextCursor"))


def _moving(path: str, body: Values, key: str | None) -> Call[Result]:
    def read(answer: Any, run_id: str | None) -> Result:
        return msgspec.convert(
            answer["data"] | ({"runId": run_id} if run_id else {"status": "skipped"}), Result
        )

    return Call("POST", path, read, body, idempotency_key=key or str(uuid4()))


class Operations:
    @operation
    @staticmethod
    def flows() -> Call[list[dict[str, Any]]]:
        return Call("GET", "/automation/_status", lambda body, _: body["data"]["flows"])

    @operation
    @staticmethod
    def flow(name: str, revision: int | None = None) -> Call[dict[str, Any]]:
        which = () if revision is None else ("revisions", str(revision))
        return Call("GET", _path("automation", name, *which), _data(dict[str, Any]))

    @operation
    @staticmethod
    def revisions(name: str) -> Call[list[Revision]]:
        return Call("GET", _path("automation", name, "revisions"), _listed(Revision, "revisions"))

    @operation
    @staticmethod
    def apply(definitions: Sequence[Values]) -> Call[list[Applied]]:
        """Publish all of them, or none."""
        return Call(
            "POST", "/automation/_apply", _listed(Applied, "flows"), {"flows": [*map(dict, definitions)]}
        )

    @operation
    @staticmethod
    def publish(definition: Values) -> Call[dict[str, Any]]:
        return Call("POST", "/automation", _data(dict[str, Any]), definition)

    @operation
    @staticmethod
    def toggle(name: str, enabled: bool) -> Call[None]:
        return Call("POST", _path("automation", name, "toggle"), lambda *_: None, {"enabled": enabled})

    @operation
    @staticmethod
    def start(
        flow: str,
        params: Values | None = None,
        *,
        business_key: str | None = None,
        submitted_by: str | None = None,
        idempotency_key: str | None = None,
    ) -> Call[Result]:
        """Give your own `idempotency_key` to make a repeat safe across restarts of your process too."""
        body = _given(params=params or {}, businessKey=business_key, submittedBy=submitted_by)
        return _moving(_path("automation", flow, "trigger"), body, idempotency_key)

    @operation
    @staticmethod
    def resume(
        flow: str,
        run_id: str,
        inputs: Values | None = None,
        *,
        pause_id: str | None = None,
        branch_label: str | None = None,
        idempotency_key: str | None = None,
    ) -> Call[Result]:
        body = _given(inputs=inputs, pauseId=pause_id, branchLabel=branch_label)
        return _moving(_path("automation", flow, "runs", run_id, "resume"), body, idempotency_key)

    @operation
    @staticmethod
    def signal(
        name: str,
        inputs: Values | None = None,
        *,
        run_id: str | None = None,
        business_key: str | None = None,
        flow: str | None = None,
        idempotency_key: str | None = None,
    ) -> Call[Result]:
        body = _given(inputs=inputs, runId=run_id, businessKey=business_key, flowName=flow)
        return _moving(_path("automation", "signals", name), body, idempotency_key)

    @operation
    @staticmethod
    def cancel(flow: str, run_id: str, reason: str | None = None) -> Call[dict[str, Any]]:
        return Call(
            "POST",
            _path("automation", flow, "runs", run_id, "cancel"),
            _data(dict[str, Any]),
            _given(reason=reason),
        )

    @operation
    @staticmethod
    def run(run_id: str) -> Call[Run]:
        return Call("GET", _path("automation", "_runs", run_id), _data(Run))

    @operation
    @staticmethod
    def runs(
        flow: str | None = None,
        *,
        status: str | None = None,
        business_key: str | None = None,
        waiting_for: str | None = None,
        waiting_since: datetime | None = None,
        approver: str | None = None,
        revision: int | None = None,
        limit: int = 20,
        cursor: str | None = None,
    ) -> Call[Page[Run]]:
        path = _path("automation", flow, "runs") if flow else "/automation/_runs"
        query = _waits(business_key, waiting_for, waiting_since, approver) | _given(
            status=status, revision=revision, limit=limit, cursor=cursor
        )
        return Call("GET", path, _page(Run, "runs"), query=query)

    @operation
    @staticmethod
    def pauses(
        flow: str | None = None,
        *,
        business_key: str | None = None,
        waiting_for: str | None = None,
        waiting_since: datetime | None = None,
        approver: str | None = None,
        limit: int = 50,
        cursor: str | None = None,
    ) -> Call[Page[Waiting]]:
        query = _waits(business_key, waiting_for, waiting_since, approver) | _given(
            flow=flow, limit=limit, cursor=cursor
        )
        return Call("GET", "/operations/pauses", _page(Waiting, "pauses"), query=query)

    @operation
    @staticmethod
    def migrate(
        run_ids: Sequence[str],
        reason: str,
        *,
        revision: int | None = None,
        mapping: Mapping[str, str] | None = None,
        dry_run: bool = False,
    ) -> Call[list[Repair]]:
        body = _given(
            runIds=list(run_ids),
            reason=reason,
            revision=revision,
            mapping=dict(mapping or {}),
            dryRun=dry_run,
        )
        return Call("POST", "/operations/migrate", _listed(Repair, "runs"), body)

    @operation
    @staticmethod
    def attention(kind: str | None = None, *, limit: int = 50) -> Call[Attention]:
        return Call("GET", "/operations/attention", _data(Attention), query=_given(kind=kind, limit=limit))

    @operation
    @staticmethod
    def repair(
        action: Literal["retry", "dismiss"], run_ids: Sequence[str], reason: str
    ) -> Call[list[Repair]]:
        return Call(
            "POST",
            _path("operations", action),
            _listed(Repair, "runs"),
            {"runIds": list(run_ids), "reason": reason},
        )

    @operation
    @staticmethod
    def receipt(flow: str, run_id: str) -> Call[dict[str, Any]]:
        return Call("GET", _path("automation", flow, "runs", run_id, "evidence"), _data(dict[str, Any]))

    @operation
    @staticmethod
    def requests(
        *,
        status: str | None = None,
        approver: str | None = None,
        record_id: str | None = None,
        limit: int = 50,
        offset: int = 0,
    ) -> Call[list[Request]]:
        query = _given(status=status, approverId=approver, recordId=record_id, limit=limit, offset=offset)
        return Call("GET", "/approvals/requests", _data(list[Request]), query=query)

    @operation
    @staticmethod
    def request(request_id: str) -> Call[Request]:
        return Call("GET", _path("approvals", "requests", request_id), _data(Request))

    @operation
    @staticmethod
    def actions(request_id: str) -> Call[list[Action]]:
        return Call("GET", _path("approvals", "requests", request_id, "actions"), _data(list[Action]))

    @operation
    @staticmethod
    def act(
        request_id: str,
        verb: Verb,
        comment: str | None = None,
        *,
        outputs: Values | None = None,
        payload_hash: str | None = None,
        to: str | None = None,
    ) -> Call[Reply]:
        body = _given(comment=comment, outputs=outputs, payloadHash=payload_hash, to=to)
        return Call("POST", _path("approvals", "requests", request_id, verb), _data(Reply), body)

    @operation
    @staticmethod
    def dispatches(
        *,
        status: str | None = None,
        possible_duplicate: bool = False,
        limit: int = 50,
        cursor: str | None = None,
    ) -> Call[Page[Dispatch]]:
        query = _given(status=status, possibleDuplicate=possible_duplicate, limit=limit, cursor=cursor)
        return Call("GET", "/dispatches", _page(Dispatch, "dispatches"), query=query)

    @operation
    @staticmethod
    def dispatch(dispatch_id: str) -> Call[Dispatch]:
        return Call("GET", _path("dispatches", dispatch_id), _data(Dispatch))

    @operation
    @staticmethod
    def resolve(
        dispatch_id: str,
        outcome: Literal["happened", "did_not_happen", "fail", "reconciled"],
        reason: str,
        downstream_id: str | None = None,
        *,
        attempts: int | None = None,
    ) -> Call[Dispatch]:
        body = _given(outcome=outcome, reason=reason, downstreamId=downstream_id, attempts=attempts)
        return Call("POST", _path("dispatches", dispatch_id, "resolve"), _data(Dispatch), body)

    @operation
    @staticmethod
    def report_change(
        object_name: str,
        record_id: str,
        change: Literal["create", "update", "delete"],
        *,
        event_id: str,
        record: Values | None = None,
        previous: Values | None = None,
        submitted_by: str | None = None,
    ) -> Call[bool]:
        """False if the event had been reported before."""
        body = _given(
            object=object_name,
            id=record_id,
            operation=change,
            eventId=event_id,
            record=record,
            previous=previous,
            submittedBy=submitted_by,
        )
        return Call(
            "POST",
            "/events",
            lambda answer, _: not answer["data"]["duplicate"],
            body,
            has_key_in_body=True,
        )
