import hmac
import re
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit
from uuid import UUID

from pydantic import BeforeValidator, Field

from pausegate.interpreter.expressions import is_constant, render_header, render_url
from pausegate.interpreter.failures import GuardFailure
from pausegate.interpreter.graph import Edge, Node
from pausegate.interpreter.messages import READS, Dispatch, HttpRequest
from pausegate.interpreter.schema import Fault, Strict, Template, TextTemplate
from pausegate.interpreter.snapshots import unapproved_request
from pausegate.interpreter.values import Json, encode
from pausegate.interpreter.visit import Visit

KEY_HEADER = "idempotency-key"
DEFAULT_TIMEOUT_MS = 30_000
MAX_TIMEOUT_MS = 600_000

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_TRANSPORT_HEADERS = ("host", "content-length", "transfer-encoding", "connection")


def _upper(method: Any) -> Any:
    return method.upper() if isinstance(method, str) else method


class HttpConfig(Strict):
    url: TextTemplate
    method: Annotated[Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"], BeforeValidator(_upper)] = (
        "GET"
    )
    headers: dict[str, Template] = Field(default_factory=dict)
    body: Template = None
    timeout_ms: Annotated[int, Field(ge=1, le=MAX_TIMEOUT_MS)] | None = None
    signing_secret: TextTemplate | None = None
    durable: bool = False

    advice = {"retries": "set 'durable', or put the node in a try_catch with 'retry'"}


class Http(Node):
    """Calls a URL. A write carries a key that every attempt shares."""

    type: Literal["http"]
    config: HttpConfig

    limits_own_time = True

    @property
    def writes_outside(self) -> bool:
        return self.config.method not in READS

    def enter(self, visit: Visit) -> None:
        config = self.config
        url = render_url(config.url, visit.scope)
        if problem := _url_problem(url):
            raise GuardFailure(f"url {problem}")
        headers = {name.lower(): render_header(value, visit.scope) for name, value in config.headers.items()}
        body = b"" if config.body is None else encode(visit.render(config.body))
        if body:
            headers.setdefault("content-type", "application/json")
        if config.signing_secret is not None:
            if not (secret := visit.text(config.signing_secret)):
                raise GuardFailure("signingSecret is empty once filled")
            headers["x-objectstack-signature"] = (
                f"sha256={hmac.digest(secret.encode(), body, 'sha256').hex()}"
            )

        digest = visit.digest()
        key = headers.get(KEY_HEADER) or str(UUID(digest, version=5))
        if config.method not in READS:
            headers[KEY_HEADER] = key
        limits = [limit for limit in (config.timeout_ms, self.timeout_ms) if limit] or [DEFAULT_TIMEOUT_MS]
        request = HttpRequest(
            config.method, url, headers, body.decode() or None, min(*limits, MAX_TIMEOUT_MS), config.durable
        )
        visit.ask(Dispatch(f"dsp_{digest}", self.id, key, request, unapproved_request(visit)))

    def faults(self, edges: Sequence[Edge]) -> Iterator[Fault]:
        config = self.config
        if is_constant(config.url) and (problem := _url_problem(config.url)):
            yield Fault(("config", "url"), problem)
        if config.body is not None and config.method in READS:
            yield Fault(("config", "body"), f"a {config.method} request has no body; set 'method'")
        for name in config.headers:
            if not _HEADER_NAME.fullmatch(name) or name.lower() in _TRANSPORT_HEADERS:
                yield Fault(("config", "headers", name), "is not a header that a flow can set")


def _url_problem(url: Json) -> str | None:
    try:
        parts = urlsplit(url if isinstance(url, str) else "")
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return None
    except ValueError as error:
        return f"is not a URL: {error}"
    return "must be a URL that starts with http:// or https://"
