"""Values as bytes that sort as the values do.

Every database compares bytes alike, so no filter depends on a collation, a cast or a floating-point number.
"""

import hashlib
from decimal import Decimal

from pausegate.interpreter.values import Json, content_hash

# The first byte tells the type. UTF-8 uses none of these bytes, so a search inside text never meets one.
BOOLEAN, NUMBER, TEXT, STRUCTURE = b"\xf8", b"\xf9", b"\xfa", b"\xfb"
AFTER_ALL = b"\xff"

# PostgreSQL cannot index a long value, so the index holds a digest.
_KEPT_BYTES = 64
_HASH_BYTES = hashlib.sha256().digest_size
_EXPONENT_BIAS = 2**15


def sortable(value: Json) -> bytes:
    """Any value but null. Equal values get equal bytes, however they were spelt."""
    if isinstance(value, str):
        return TEXT + value.encode()
    if isinstance(value, bool):
        return BOOLEAN + bytes([value])
    if isinstance(value, dict | list):
        return STRUCTURE + content_hash(value).encode()
    return NUMBER + _sortable_number(Decimal(value))


def _sortable_number(number: Decimal) -> bytes:
    if not number:
        return b"0"
    digits = "".join(map(str, number.as_tuple().digits)).rstrip("0").encode()
    magnitude = (number.adjusted() + _EXPONENT_BIAS).to_bytes(2) + digits
    if number > 0:
        return b"1" + magnitude
    # The last byte puts -1.2 after -1.25, of which it would otherwise be a prefix.
    return b"-" + bytes(255 - byte for byte in magnitude) + AFTER_ALL


def folded(text: str) -> bytes:
    return text.casefold().encode()


def digest(value: bytes) -> bytes:
    """Short, equal only for equal values, and in their order as far as their first bytes tell."""
    return value if len(value) <= _KEPT_BYTES else value[:_KEPT_BYTES] + hashlib.sha256(value).digest()


def digest_range(low: bytes, high: bytes) -> tuple[bytes, bytes]:
    """Bounds on the digest of any value from `low` to `high`."""
    return low[:_KEPT_BYTES], high if len(high) < _KEPT_BYTES else high[
        :_KEPT_BYTES
    ] + AFTER_ALL * _HASH_BYTES
