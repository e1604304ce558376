"""What a node or a connection declares about a receiver, so that a lost answer can be settled."""

import re
from typing import Annotated, Literal
from uuid import UUID

from pydantic import AfterValidator, Field

from pausegate.interpreter.expressions import Scope, TemplateError, render_text, render_url
from pausegate.interpreter.expressions.scope import MISSING, descend
from pausegate.interpreter.expressions.templates.pieces import placeholders_in
from pausegate.interpreter.fields import Duration, TextTemplate
from pausegate.interpreter.schema import Strict
from pausegate.interpreter.values import Json

KEY_HEADER = "idempotency-key"
KEY_VARIABLE = "$idempotencyKey"
_TRANSPORT_HEADERS = ("host", "content-length", "transfer-encoding", "connection")


def key_from(digest: str) -> str:
    return str(UUID(digest, version=5))


def is_settable(header: str) -> bool:
    return (
        bool(re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", header, re.ASCII))
        and header.lower() not in _TRANSPORT_HEADERS
    )


def _header(name: str) -> str:
    if not is_settable(name):
        raise ValueError("is not a header that can be set")
    return name


HeaderName = Annotated[str, AfterValidator(_header)]
DottedPath = Annotated[str, Field(pattern=r"^[^.\[\]{}]+(\.[^.\[\]{}]+)*$", max_length=500)]


class Lookup(Strict):
    url: TextTemplate
    id_path: DottedPath
    settle: Duration = "PT1M"

    def filled(self, scope: Scope) -> "Lookup":
        for placeholder in placeholders_in(self.url) if isinstance(self.url, str) else ():
            if not render_text(placeholder[0], scope).strip():  # it would find anything, or nothing
                raise TemplateError(f"{placeholder[0]} in the lookup's url is blank")
        return self.model_copy(update={"url": render_url(self.url, scope)})


class Idempotency(Strict):
    header: HeaderName | None = None
    window: Duration | None = None
    id_path: DottedPath | None = None
    lookup: Lookup | None = None
    on_unknown: Literal["park", "resend"] | None = None


def value_at(value: Json, path: str) -> Json:
    """None if there is none. A part that is a number picks from a list."""
    found = descend(value, path.split("."), _child)
    return None if found is MISSING else found


def _child(value: Json, name: str) -> Json:
    if isinstance(value, list):
        return value[int(name)] if name.isdecimal() and int(name) < len(value) else MISSING
    return value.get(name, MISSING) if isinstance(value, dict) else MISSING
