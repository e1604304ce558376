"""A request, completed from its connection: where it goes, and what the receiver promises about repeats."""

from datetime import datetime, timedelta

import httpx
from msgspec import Struct
from msgspec.structs import replace

from pausegate.connections.definition import BODY_VARIABLE, Connection
from pausegate.interpreter import values
from pausegate.interpreter.expressions import ExpressionError, Scope, moment_after
from pausegate.interpreter.failures import GuardFailure
from pausegate.interpreter.idempotency import KEY_HEADER, KEY_VARIABLE, Idempotency
from pausegate.interpreter.messages import HttpRequest
from pausegate.runs.context import now

# The part of a window that is left unused, for clocks that differ and for the time on the way.
WINDOW_MARGIN = 0.1


class Plan(Struct, frozen=True):
    """It holds no credentials."""

    request: HttpRequest
    window: str | None
    id_path: str
    lookup: HttpRequest | None
    lookup_id_path: str
    settle: str
    resends_blindly: bool
    # Receivers keep keys and records for each account.
    account: str

    def window_end(self, first_attempt: datetime) -> datetime | None:
        if self.window is None:
            return None
        return first_attempt + (moment_after(self.window, first_attempt) - first_attempt) * (
            1 - WINDOW_MARGIN
        )

    def absence_counts_from(self, last_attempt: datetime) -> datetime:
        """Until then, the last attempt may be on its way, or not yet show in a lookup."""
        return moment_after(self.settle, last_attempt + timedelta(milliseconds=self.request.timeout_ms))


def make_plan(request: HttpRequest, key: str, connection: Connection | None) -> Plan:
    """The node's own `idempotency` keys win over the connection's. Raises `GuardFailure`."""
    defaults = connection.idempotency if connection and request.is_write else Idempotency()
    # That a thing exists shows that it was created, and not that it was changed or removed.
    unfit = {"lookup": None} if request.method in ("PATCH", "DELETE") else {}
    rules = Idempotency.model_validate(defaults.as_json() | unfit | request.idempotency)
    headers = {name.lower(): value for name, value in connection.headers.items()} if connection else {}
    headers |= request.headers
    url, lookup, finding = _located(request.url, connection), rules.lookup, None
    if lookup:
        try:
            scope = Scope({KEY_VARIABLE: key, BODY_VARIABLE: request.sent_body}, now())
            lookup = lookup if "lookup" in request.idempotency else lookup.filled(scope)
        except ExpressionError as error:
            raise GuardFailure(f"the connection's lookup does not fit this request: {error}") from None
        lookup_url = _located(str(lookup.url), connection)
        carried = {
            name: value
            for name, value in headers.items()
            if name not in ("content-type", "x-objectstack-signature")
        }
        finding = HttpRequest(
            "GET", lookup_url, carried if is_same_origin(url, lookup_url) else {}, None, request.timeout_ms
        )
    if request.is_write:
        header = (rules.header or KEY_HEADER).lower()
        headers[header] = headers.get(header) or key
    return Plan(
        replace(request, url=url, headers=headers),
        rules.window,
        rules.id_path or "id",
        finding,
        lookup.id_path if lookup else "",
        lookup.settle if lookup else "",
        rules.on_unknown == "resend",
        account_of(connection) if connection else "",
    )


def account_of(connection: Connection) -> str:
    auth = connection.auth
    return values.fingerprint(
        [connection.headers, auth and [auth.type, auth.username, auth.client_id, auth.token_url]]
    )


def is_same_origin(one: str, other: str) -> bool:
    try:
        first, second = httpx.URL(one), httpx.URL(other)
    except httpx.InvalidURL:
        return False
    return (first.scheme, first.netloc) == (second.scheme, second.netloc)


def _located(url: str, connection: Connection | None) -> str:
    if connection is None:
        return url
    if not url or url.startswith("/"):
        url = connection.base_url.rstrip("/") + url if url else connection.base_url
    if not is_same_origin(url, connection.base_url):
        raise GuardFailure(f"the URL lies outside the connection '{connection.name}'")
    return url
