"""Parsed source is kept for reuse, with less room for long source since each entry is larger."""

from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

T = TypeVar("T")

_SHORT = 500
_LONG = 20_000


def cached_by_source(parse: Callable[[str], T]) -> Callable[[str], T]:
    parse_short, parse_long = lru_cache(maxsize=4096)(parse), lru_cache(maxsize=64)(parse)

    def cached(source: str) -> T:
        if len(source) <= _SHORT:
            return parse_short(source)
        return parse_long(source) if len(source) <= _LONG else parse(source)

    return cached
