"""What an operator declares about a connection."""

from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from pausegate.interpreter.dependence import Dependence
from pausegate.interpreter.faults import Fault
from pausegate.interpreter.fields import Duration, Number
from pausegate.interpreter.idempotency import KEY_VARIABLE, DottedPath, HeaderName, Idempotency
from pausegate.interpreter.schema import Strict, reject, reject_unless_keys

# Else whoever may edit a connection could send any of a worker's settings to themselves.
ENVIRONMENT_PREFIX = "PAUSEGATE_SECRET_"
BODY_VARIABLE = "$body"
SECRET_KEYS = ("token", "password", "value", "clientSecret", "refreshToken")
MAX_AMOUNT = 10**14

# For each type: the keys that it needs, and those that it may have.
_OAUTH = {"tokenUrl", "clientId", "clientSecret"}
_KEYS = {
    "bearer": ({"token"}, set()),
    "basic": ({"username", "password"}, set()),
    "header": ({"header", "value"}, set()),
    "client_credentials": (_OAUTH, {"scope", "clientAuth"}),
    "refresh_token": ({*_OAUTH, "refreshToken"}, {"scope", "clientAuth"}),
}


def _url(url: str) -> str:
    parts = urlsplit(url)
    if (
        parts.scheme not in ("http", "https")
        or not parts.hostname
        or parts.port == 0
        or not url.isascii()
        or " " in url
    ):
        raise ValueError("must be a URL that starts with http:// or https://")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise ValueError("may hold no credentials, query or fragment")
    return url


Url = Annotated[str, Field(max_length=2000), AfterValidator(_url)]


class Secret(Strict):
    """Written as the secret itself, which is then stored encrypted, or as `{env: NAME}`."""

    env: Annotated[str, Field(pattern=rf"^{ENVIRONMENT_PREFIX}\w+$")]


class Auth(Strict):
    type: Literal["bearer", "basic", "header", "client_credentials", "refresh_token"]
    token: str | Secret | None = None
    username: str | None = None
    password: str | Secret | None = None
    header: HeaderName | None = None
    value: str | Secret | None = None
    token_url: Url | None = None
    client_id: str | None = None
    client_secret: str | Secret | None = None
    refresh_token: str | Secret | None = None
    scope: str | None = None
    client_auth: Literal["basic", "body"] | None = None

    @model_validator(mode="after")
    def _keys_fit_type(self) -> Self:
        reject_unless_keys(self, self.type, *_KEYS[self.type])
        return self


class Limit(Strict):
    per: Duration
    calls: Annotated[int, Field(ge=1, le=10**9)] | None = None
    amount: Number | None = None

    @model_validator(mode="after")
    def _limits_something(self) -> Self:
        if (self.calls, self.amount) == (None, None) or not (
            self.amount is None or 0 < self.amount <= MAX_AMOUNT
        ):
            raise ValueError(f"give 'calls', or an 'amount' above 0 and up to {MAX_AMOUNT:,}")
        return self


class Connection(Strict):
    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,128}$")]
    base_url: Url
    auth: Auth | None = None
    headers: dict[HeaderName, Annotated[str, Field(pattern=r"^[!-~]([ -~]*[!-~])?$")]] = Field(
        default_factory=dict
    )
    idempotency: Idempotency = Field(default_factory=Idempotency)
    # For a receiver that answers 200 to a call that it has refused.
    error_path: DottedPath | None = None
    unknown_errors: list[str] = Field(default_factory=list)
    limits: Annotated[list[Limit], Field(max_length=10)] = Field(default_factory=list)
    amount_path: DottedPath | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        faults = [
            Fault(("headers", name), "credentials go in 'auth'")
            for name in self.headers
            if name.lower() == "authorization"
        ]
        if self.unknown_errors and not self.error_path:
            faults.append(Fault(("unknownErrors",), "needs 'errorPath'"))
        if self.amount_path and not any(limit.amount for limit in self.limits):
            faults.append(Fault(("amountPath",), "needs a limit with an 'amount'"))
        if (lookup := self.idempotency.lookup) and Dependence([]).names_read(lookup.url).isdisjoint(
            [KEY_VARIABLE, BODY_VARIABLE]
        ):
            faults.append(
                Fault(
                    ("idempotency", "lookup", "url"), f"must hold {{{KEY_VARIABLE}}} or {{{BODY_VARIABLE}.…}}"
                )
            )
        if faults:
            reject(faults)
        return self


class Connections(Strict):
    connections: list[Connection]
