"""JSON values whose numbers stay exact: whole ones are `int`, all others `Decimal`, never `float`."""

import hashlib
import json
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from functools import cache, partial
from typing import Any, TypeAlias, TypeVar

import msgspec
import rfc8785

Json: TypeAlias = Any
JsonObject: TypeAlias = dict[str, Any]
Path: TypeAlias = tuple[str | int, ...]

MAX_DEPTH = 64
MAX_DIGITS = 400
_TOO_MANY_DIGITS = 10**MAX_DIGITS
LARGEST_EXACT_INTEGER = 2**53 - 1

_SURROGATE = re.compile("[\ud800-\udfff]")

T = TypeVar("T")

encode = msgspec.json.Encoder(decimal_format="number").encode
_encode_sorted = msgspec.json.Encoder(decimal_format="number", order="sorted").encode


_decoder: Callable[[Any], msgspec.json.Decoder[Any]] = cache(
    partial(msgspec.json.Decoder, float_hook=Decimal)
)


def decode(data: bytes | str) -> Json:
    """Read JSON that Pausegate wrote. Use `parse` for anything from outside."""
    return _decoder(Any).decode(data)


def decode_as(data: bytes | str | msgspec.Raw, kind: type[T]) -> T:
    value: T = _decoder(kind).decode(data)
    return value


class BadValueError(ValueError):
    """A value that cannot be stored or passed on whole."""

    def __init__(self, path: Path, problem: str) -> None:
        super().__init__(f"{dotted(path)}: {problem}" if path else problem)
        self.path = path
        self.problem = problem


class TooDeepError(BadValueError):
    def __init__(self, path: Path, limit: int) -> None:
        super().__init__(path, f"nested more than {limit} levels deep")


def dotted(path: Path) -> str:
    return ".".join(map(str, path))


def parse(data: bytes | str, *, allow_nul: bool = False) -> Json:
    """Read JSON from outside, refusing what `check` refuses."""
    try:
        value = decode(data)
    except RecursionError:
        raise TooDeepError((), MAX_DEPTH) from None
    except (msgspec.DecodeError, UnicodeError, ArithmeticError) as error:
        check(_leniently(data), allow_nul=allow_nul)
        raise BadValueError((), f"not valid JSON: {error}") from None
    check(value, allow_nul=allow_nul)
    return value


def _leniently(data: bytes | str) -> Json:
    """The standard library reads NaN and half a surrogate pair, so `check` can say where they are."""
    with suppress(ValueError, RecursionError, ArithmeticError):
        return json.loads(data, parse_float=Decimal, parse_int=Decimal, parse_constant=Decimal)
    return None


def check(value: Json, path: Path = (), *, allow_nul: bool = False, max_depth: int = MAX_DEPTH) -> None:
    """Refuse text that PostgreSQL cannot hold, and nesting or numbers too large to work with."""
    if isinstance(value, str):
        if "\0" in value and not allow_nul:
            raise BadValueError(path, "text may not contain a NUL character")
        if not value.isascii() and _SURROGATE.search(value):
            raise BadValueError(path, "text may not contain half a surrogate pair")
    elif isinstance(value, dict | list):
        if len(path) >= max_depth:
            raise TooDeepError(path, max_depth)
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            check(key, path)
            check(item, (*path, key), allow_nul=allow_nul, max_depth=max_depth)
    elif isinstance(value, Decimal):
        if not value.is_finite():
            raise BadValueError(path, "a number must be finite")
        if abs(value.adjusted()) > MAX_DIGITS or len(value.as_tuple().digits) > MAX_DIGITS:
            raise BadValueError(path, f"a number may have at most {MAX_DIGITS} digits")
    elif isinstance(value, int) and abs(value) >= _TOO_MANY_DIGITS:
        raise BadValueError(path, f"a number may have at most {MAX_DIGITS} digits")


def is_number(value: Json) -> bool:
    return isinstance(value, int | Decimal) and not isinstance(value, bool)


def is_same(one: Json, other: Json) -> bool:
    """Equal as JSON: 1 is 1.0, but is not true."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(is_same(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(is_same, one, other))
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


def fingerprint(value: Json) -> str:
    """A fast hash that ignores the order of keys. What others have to check takes `content_hash`."""
    return hashlib.sha256(_encode_sorted(value)).hexdigest()


def content_hash(value: Json) -> str:
    return hashlib.sha256(canonical_json(value)).hexdigest()


def canonical_json(value: Json) -> bytes:
    """RFC 8785."""
    return rfc8785.dumps(_canonical(value))


def _canonical(value: Json) -> Json:
    if isinstance(value, dict):
        # Doubling the sign keeps a user's own "$decimal" key apart from the tag below.
        return {("$" + key if key.endswith("$decimal") else key): _canonical(value[key]) for key in value}
    if isinstance(value, list):
        return [_canonical(item) for item in value]
    if not is_number(value):
        return value
    number = Decimal(value)
    if abs(number) <= LARGEST_EXACT_INTEGER and Decimal(repr(float(number))) == number:
        return float(number)
    # RFC 8785 knows only doubles, under which two different amounts could share a hash.
    digits = format(number, "f")
    return {"$decimal": digits.rstrip("0").rstrip(".") if "." in digits else digits}


def timestamp(moment: datetime, precision: str = "milliseconds") -> str:
    """The one spelling of an instant."""
    return moment.astimezone(UTC).isoformat(timespec=precision).replace("+00:00", "Z")


def indented(value: Json) -> str:
    return msgspec.json.format(encode(value)).decode()
