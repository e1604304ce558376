"""What `http` and `connector_action` share: rendering a request, and asking for it to be dispatched."""

import hmac
from collections.abc import Iterator
from typing import Annotated, Any, Literal
from urllib.parse import urlencode, urlsplit

from pydantic import BeforeValidator, Field

from pausegate.interpreter.expressions import (
    Scope,
    as_text,
    is_constant,
    render,
    render_header,
    render_text,
    render_url,
)
from pausegate.interpreter.failures import GuardFailure
from pausegate.interpreter.faults import Fault
from pausegate.interpreter.fields import Template, TextTemplate
from pausegate.interpreter.graph import Node
from pausegate.interpreter.idempotency import KEY_HEADER, KEY_VARIABLE, Idempotency, is_settable, key_from
from pausegate.interpreter.messages import READS, Dispatch, HttpRequest
from pausegate.interpreter.nodes.snapshots import unapproved_request
from pausegate.interpreter.schema import Name, Strict
from pausegate.interpreter.values import Json, JsonObject, encode
from pausegate.interpreter.visit import Visit

DEFAULT_TIMEOUT_MS = 30_000
MAX_TIMEOUT_MS = 600_000
CONTENT_TYPES = {"json": "application/json", "form": "application/x-www-form-urlencoded"}

Method = Annotated[
    Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"],
    BeforeValidator(lambda method: method.upper() if isinstance(method, str) else method),
]


class Sending(Strict):
    """How a request is sent, whichever node describes it."""

    timeout_ms: Annotated[int, Field(ge=1, le=MAX_TIMEOUT_MS)] | None = None
    durable: bool = False
    idempotency: Idempotency | None = None
    amount: Template = None
    body_format: Literal["json", "form"] = "json"
    signing_secret: TextTemplate | None = None

    advice = {"retries": "set 'durable', or put the node in a try_catch with 'retry'"}


class Message(Strict):
    method: Method = "GET"
    headers: dict[str, Template] = Field(default_factory=dict)
    query: dict[str, Template] = Field(default_factory=dict)
    body: Template = None


class HttpConfig(Sending, Message):
    url: TextTemplate
    connection: Name | None = None

    advice = Sending.advice

    def faults(self) -> Iterator[Fault]:
        if is_constant(self.url) and (problem := self.url_problem(self.url)):
            yield Fault(("url",), problem)
        lookup = self.idempotency.lookup if self.idempotency else None
        if lookup and isinstance(lookup.url, str) and lookup.url.startswith("/") and not self.connection:
            yield Fault(("idempotency", "lookup", "url"), "a path needs a 'connection'")
        if self.body is not None and self.method in READS:
            yield Fault(("body",), f"a {self.method} request has no body; set 'method'")
        if self.idempotency and self.method in READS:
            yield Fault(("idempotency",), f"a {self.method} request writes nothing; set 'method'")
        if self.amount is not None and not self.connection:
            yield Fault(("amount",), "counts only against the limits of a 'connection'")
        for name in self.headers:
            if not is_settable(name):
                yield Fault(("headers", name), "is not a header that a flow can set")

    def url_problem(self, url: Json) -> str | None:
        if self.connection and isinstance(url, str) and (not url or url.startswith("/")):
            return None
        try:
            parts = urlsplit(url if isinstance(url, str) else "")
            if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
                return None
        except ValueError as error:
            return f"is not a URL: {error}"
        return "must start with http:// or https://, or, on a connection, with /"


class Call(Node):
    limits_own_time = True

    @property
    def call(self) -> HttpConfig:
        raise NotImplementedError

    @property
    def writes_outside(self) -> bool:
        return self.call.method not in READS

    @property
    def request_template(self) -> JsonObject:
        call = self.call
        optional: dict[str, Any] = {"connection": call.connection, "query": call.query}
        return {"method": call.method, "url": call.url, "body": call.body} | {
            key: value for key, value in optional.items() if value
        }

    def enter(self, visit: Visit) -> None:
        call, digest = self.call, visit.digest()
        key = key_from(digest)
        scope = visit.scope_with(KEY_VARIABLE, key)
        headers = {name.lower(): render_header(value, scope) for name, value in call.headers.items()}
        # A key of the flow's own is the key wherever one is asked for.
        key = headers.get(((call.idempotency and call.idempotency.header) or KEY_HEADER).lower()) or key
        scope = visit.scope_with(KEY_VARIABLE, key)
        if body := _body(call, scope):
            headers.setdefault("content-type", CONTENT_TYPES[call.body_format])
        if call.signing_secret is not None:
            if not (secret := render_text(call.signing_secret, scope)):
                raise GuardFailure("signingSecret is empty once filled")
            headers["x-objectstack-signature"] = (
                f"sha256={hmac.digest(secret.encode(), body.encode(), 'sha256').hex()}"
            )
        limits = [limit for limit in (call.timeout_ms, self.timeout_ms) if limit] or [DEFAULT_TIMEOUT_MS]
        request = HttpRequest(
            call.method,
            _url(call, scope),
            headers,
            body or None,
            min(*limits, MAX_TIMEOUT_MS),
            call.durable,
            call.connection,
            _idempotency(call, scope),
            _amount(call, scope),
            call.body_format == "form",
        )
        visit.ask(Dispatch(f"dsp_{digest}", self.id, key, request, unapproved_request(visit)))


def _url(call: HttpConfig, scope: Scope) -> str:
    url = render_url(call.url, scope)
    if problem := call.url_problem(url):
        raise GuardFailure(f"url {problem}")
    query = urlencode(list(_pairs(render(call.query, scope))))
    address = url.partition("#")[0]
    return f"{address}{'&' if '?' in address else '?'}{query}" if query else str(url)


def _body(call: HttpConfig, scope: Scope) -> str:
    if call.body is None:
        return ""
    body = render(call.body, scope)
    if call.body_format == "form" and not isinstance(body, dict):
        raise GuardFailure("body is not an object once filled, so it cannot be a form")
    return urlencode(list(_pairs(body))) if call.body_format == "form" else encode(body).decode()


def _pairs(value: Json, name: str = "") -> Iterator[tuple[str, str]]:
    """Nested values go as `a[b][0]`. Null is left out."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _pairs(item, f"{name}[{key}]" if name else str(key))
    elif value is not None:
        yield name, as_text(value)


def _idempotency(call: HttpConfig, scope: Scope) -> JsonObject:
    if call.idempotency is None:
        return {}
    lookup = call.idempotency.lookup and call.idempotency.lookup.filled(scope)
    if lookup and (problem := call.url_problem(lookup.url)):
        raise GuardFailure(f"the lookup's url {problem}")
    return call.idempotency.as_json() | ({"lookup": lookup.as_json()} if lookup else {})


def _amount(call: HttpConfig, scope: Scope) -> Json:
    if call.amount is not None and (amount := render(call.amount, scope)) is None:
        raise GuardFailure("amount is empty once filled")
    return None if call.amount is None else amount
