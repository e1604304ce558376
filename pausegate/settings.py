"""Settings, read from `PAUSEGATE_*` environment variables. Temporal's own are read by its SDK."""

import base64
import re
from contextlib import suppress
from email.utils import parseaddr
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    AnyUrl,
    BeforeValidator,
    Field,
    IPvAnyNetwork,
    UrlConstraints,
    ValidationError,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from pausegate.errors import SetupError
from pausegate.interpreter.faults import Fault
from pausegate.interpreter.schema import fault_of, reject

MAIL_ADDRESS = re.compile(r"[\w.!#$%&'*+/=?^`{|}~-]+@[\w.-]+", re.ASCII)
WITHOUT_TLS = "tls=off"
MIN_SECRET_BYTES = 24
SET_TOGETHER = (
    ("lifecycle_webhook_url", "lifecycle_webhook_secret"),
    ("smtp_url", "mail_from"),
    ("notify_webhook_url", "notify_webhook_secret"),
)

NEEDS = (
    *SET_TOGETHER,
    *(pair[::-1] for pair in SET_TOGETHER),
    ("oidc_audience", "oidc_issuer"),
    ("oidc_client_id", "oidc_issuer"),
    ("oidc_client_id", "public_url"),
    ("oidc_client_secret", "oidc_client_id"),
)


def _comma_separated(value: Any) -> Any:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _smtp_url(url: AnyUrl) -> AnyUrl:
    if url.path not in (None, "", "/") or url.fragment:
        raise ValueError("takes no path or fragment; percent-encode the user name and password")
    if url.query and (url.scheme, url.query) != ("smtp", WITHOUT_TLS):
        raise ValueError(f"the only option is ?{WITHOUT_TLS}, on smtp://")
    if bool(url.username) != bool(url.password):
        raise ValueError("needs both a user name and a password, or neither")
    if url.query and url.username:
        raise ValueError(f"with {WITHOUT_TLS} the password would be sent in clear")
    return url


def _mailbox(text: str) -> str:
    if not (text.isprintable() and MAIL_ADDRESS.fullmatch(parseaddr(text)[1])):
        raise ValueError("must be an address, such as flows@example.com or Flows <flows@example.com>")
    return text


def _webhook_url(url: AnyUrl) -> AnyUrl:
    if url.scheme == "http" and (url.username or url.password):
        raise ValueError("with http:// the password would be sent in clear")
    return url


def _webhook_secret(secret: str) -> str:
    with suppress(ValueError):
        if len(base64.b64decode(secret.removeprefix("whsec_"), validate=True)) >= MIN_SECRET_BYTES:
            return secret
    raise ValueError(f"must be whsec_ and at least {MIN_SECRET_BYTES} random bytes in base64")


def _issuer(url: str) -> str:
    if not re.fullmatch(r"(https://[^/?#\s]+|http://(127\.0\.0\.1|localhost)(:\d+)?)(/[^?#\s]*)?", url):
        raise ValueError("must be an https:// URL, exactly as the tokens' `iss` has it")
    return url


def _key(secret: str) -> str:
    with suppress(ValueError):
        if len(base64.b64decode(secret, validate=True)) == 32:
            return secret
    raise ValueError("must be 32 random bytes in base64, as from `openssl rand -base64 32`")


Key = Annotated[str, AfterValidator(_key)]
Seconds = Annotated[float, Field(gt=0, le=120)]
SmtpUrl = Annotated[
    AnyUrl, UrlConstraints(allowed_schemes=["smtp", "smtps"], host_required=True), AfterValidator(_smtp_url)
]
WebhookUrl = Annotated[
    AnyUrl, UrlConstraints(allowed_schemes=["http", "https"]), AfterValidator(_webhook_url)
]
BaseUrl = Annotated[str, Field(pattern=r"^(https?://\S+)?$"), AfterValidator(lambda url: url.rstrip("/"))]
Mailbox = Annotated[str, AfterValidator(_mailbox)]
WebhookSecret = Annotated[str, AfterValidator(_webhook_secret)]
EmptyIsUnset = BeforeValidator(lambda value: value or None)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PAUSEGATE_", frozen=True, hide_input_in_errors=True)

    database_url: str = Field(repr=False)
    database_connections: Annotated[int, Field(ge=2)] = 10
    database_schema: Annotated[
        Annotated[str, Field(pattern=r"^[a-z_][a-z0-9_]{0,62}$")] | None, EmptyIsUnset
    ] = None
    task_queue: str = "pausegate"
    allowed_task_queues: Annotated[list[str], NoDecode, BeforeValidator(_comma_separated)] = []
    workflow_key: str | None = None
    search_attributes: bool = False
    answer_seconds: Seconds = 10
    signal_hold_hours: Annotated[float, Field(gt=0, le=24 * 365)] = 24 * 7
    sticky_queue_seconds: Seconds = 2
    workflow_task_seconds: Annotated[Seconds, Field(ge=1)] = 10
    cached_workflows: Annotated[int, Field(ge=10)] = 1000
    requests_per_minute: Annotated[int, Field(ge=1)] = 12_000
    state_mib: Annotated[int, Field(ge=1, le=512)] = 128
    retention_days: Annotated[Annotated[int, Field(ge=1, le=36_500)] | None, EmptyIsUnset] = None
    oidc_issuer: Annotated[Annotated[str, AfterValidator(_issuer)] | None, EmptyIsUnset] = None
    oidc_audience: Annotated[str | None, EmptyIsUnset] = None
    oidc_client_id: Annotated[str | None, EmptyIsUnset] = None
    oidc_client_secret: Annotated[str | None, EmptyIsUnset] = Field(None, repr=False)
    oidc_scopes: str = "openid profile email"
    oidc_user_claim: str = "sub"
    oidc_groups_claim: str = "groups"
    allowed_networks: Annotated[list[IPvAnyNetwork], NoDecode, BeforeValidator(_comma_separated)] = []
    public_url: BaseUrl = ""
    temporal_ui_url: BaseUrl = ""
    signing_key: Annotated[Key | None, EmptyIsUnset] = Field(None, repr=False)
    # The first encrypts, and any of them decrypts.
    encryption_keys: Annotated[list[Key], NoDecode, BeforeValidator(_comma_separated)] = Field([], repr=False)
    smtp_url: Annotated[SmtpUrl | None, EmptyIsUnset] = Field(None, repr=False)
    mail_from: Annotated[Mailbox | None, EmptyIsUnset] = None
    notify_webhook_url: Annotated[WebhookUrl | None, EmptyIsUnset] = Field(None, repr=False)
    notify_webhook_secret: Annotated[WebhookSecret | None, EmptyIsUnset] = Field(None, repr=False)
    lifecycle_webhook_url: Annotated[WebhookUrl | None, EmptyIsUnset] = Field(None, repr=False)
    lifecycle_webhook_secret: Annotated[WebhookSecret | None, EmptyIsUnset] = Field(None, repr=False)

    @model_validator(mode="after")
    def _nothing_half_set(self) -> Self:
        faults = [
            Fault((missing,), f"is required when PAUSEGATE_{given.upper()} is set")
            for given, missing in NEEDS
            if getattr(self, given) and not getattr(self, missing)
        ]
        if self.oidc_issuer and not (self.oidc_audience or self.oidc_client_id):
            faults.append(
                Fault(("oidc_issuer",), "needs PAUSEGATE_OIDC_AUDIENCE or PAUSEGATE_OIDC_CLIENT_ID")
            )
        if faults:
            reject(faults)
        return self


def read_settings(**overrides: Any) -> Settings:
    try:
        return Settings(**overrides)
    except ValidationError as error:
        faults = map(fault_of, error.errors())
        raise SetupError(
            "; ".join(f"PAUSEGATE_{fault.path[0]}".upper() + f": {fault.message}" for fault in faults)
        ) from None
