"""Templates for URLs and headers, where a value must not be able to change the request's shape."""

import re
from urllib.parse import quote

from pausegate.interpreter.expressions.errors import LimitError
from pausegate.interpreter.expressions.limits import Budget
from pausegate.interpreter.expressions.scope import Scope
from pausegate.interpreter.expressions.templates.pieces import Piece, Placeholder, located, split
from pausegate.interpreter.expressions.templates.rendering import piece_text, render, render_text
from pausegate.interpreter.values import Json

MAX_LENGTH = 65_536
MAX_VALUES_IN_PATH = 64

_PRINTABLE_ASCII = bytes(range(0x20, 0x7F))
_ORIGIN = re.compile(r"(?:[^/?#]*//)?[^/?#]*")
_DOMAIN_FOLLOWS = re.compile(r"\A[^:]*?\.[^.:]+\.|@")
# Servers take `%2E` for a dot too, so no spelling of these is safe.
_NOT_A_NAME = re.compile(r"(?:\.|%2e){0,2}", re.IGNORECASE)


def render_header(template: Json, scope: Scope) -> str:
    """Always a legal header value: control and non-ASCII characters are percent-encoded."""
    text = render_text(template, scope)
    _check_length(len(text), str(template))
    return quote(text, safe=_PRINTABLE_ASCII, errors="replace").strip(" ")


def render_url(template: Json, scope: Scope) -> Json:
    """A placeholder that is the whole URL, or starts it, is trusted. Any other is percent-encoded."""
    if not isinstance(template, str) or len(pieces := split(template)) <= 1:
        return render(template, scope)
    try:
        url, values = _assemble(pieces, scope, template)
    except LimitError as error:
        raise located(error, template) from None
    if len(values) > MAX_VALUES_IN_PATH:
        raise located(f"a URL may have at most {MAX_VALUES_IN_PATH} placeholders before its query", template)
    for written, start, end in values:
        if problem := _misplaced(url, start, end):
            raise located(f"{written} {problem}", template)
    return url


def _assemble(
    pieces: tuple[Piece, ...], scope: Scope, template: str
) -> tuple[str, list[tuple[str, int, int]]]:
    """The URL, and where each value before its query lies."""
    url, values, budget, in_query = "", [], Budget(), False
    for piece in pieces:
        text = piece_text(piece, scope, budget, required=not in_query)
        _check_length(len(url) + len(text), template)
        if isinstance(piece, Placeholder) and url:
            text = quote(text, safe="", errors="replace")
            if not in_query:
                values.append((piece.written, len(url), len(url) + len(text)))
        elif not text:
            raise located("the base URL is empty", template)
        in_query = in_query or "?" in text or "#" in text
        url += text
    return url, values


def _misplaced(url: str, start: int, end: int) -> str | None:
    before, after = url[:start], re.split(r"[/?#]", url[end:], maxsplit=1)[0]
    if _ORIGIN.fullmatch(before):
        if start == end:
            return "is empty"
        # `example.com{x}` could become `example.com.evil.test`, whereas `api{x}.example.com` stays put.
        if before[-1] not in "/:@" and not _DOMAIN_FOLLOWS.search(after):
            return "would extend the host name; put a / before it"
        return None
    segment = before.rpartition("/")[2] + url[start:end] + after
    return f"would make the path segment {segment!r}" if _NOT_A_NAME.fullmatch(segment) else None


def _check_length(length: int, template: str) -> None:
    if length > MAX_LENGTH:
        raise located(f"a URL or header may have at most {MAX_LENGTH:,} characters", template)
