"""How large a value is once written out.

Results share their parts with variables, so `[x, x]` costs nothing to build and yet doubles what has
to be stored. Values never change in place, which lets a loop measure a large one only once.
"""

from collections import OrderedDict
from threading import Lock
from typing import NamedTuple

from pausegate.interpreter.values import Json, encode

_WORTH_REMEMBERING = 4096
_REMEMBERED = 16
_CONTAINERS = (list, dict)


class Extent(NamedTuple):
    size: int
    depth: int


# Each entry holds its value, so that the id cannot pass to another object.
_recent: OrderedDict[int, tuple[Json, Extent]] = OrderedDict()
_lock = Lock()


def measure(value: Json) -> Extent:
    if type(value) not in _CONTAINERS:
        return Extent(len(encode(value)), 0)
    known = _recent.get(id(value))
    extent = known[1] if known else Extent(len(encode(value)), _depth(value))
    remember(value, extent)
    return extent


def remember(value: Json, extent: Extent) -> None:
    """`extent` must be just what `measure` would find, or a replay could reach a different verdict."""
    if extent.size < _WORTH_REMEMBERING:
        return
    with _lock:
        _recent[id(value)] = (value, extent)
        _recent.move_to_end(id(value))
        if len(_recent) > _REMEMBERED:
            _recent.popitem(last=False)


def _depth(container: Json) -> int:
    depth, level = 0, [container]
    while level:
        depth += 1
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) in _CONTAINERS
        ]
    return depth
