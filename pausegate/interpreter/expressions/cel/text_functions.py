"""CEL's functions on text. Functions read null as '', and methods insist on text."""

from collections.abc import Callable
from functools import partial

from pausegate.interpreter.expressions.cel.frame import Frame
from pausegate.interpreter.expressions.cel.kinds import Int, Value, kind, mismatch, whole
from pausegate.interpreter.expressions.cel.operators import is_in
from pausegate.interpreter.expressions.cel.results import to_text
from pausegate.interpreter.expressions.errors import ExpressionError, LimitError
from pausegate.interpreter.expressions.scope import MISSING

MAX_PATTERN_LENGTH = 1000
# RE2's worst case is every instruction of the pattern for every byte of the text.
_REGEX_WORK_PER_STEP = 100


def _text(frame: Frame, value: Value) -> str:
    if type(value) is not str:
        raise ExpressionError(f"expected a string, not {kind(value)}")
    frame.budget.read_text(len(value))
    return value


def _any_text(frame: Frame, value: Value) -> str:
    return _text(frame, to_text(value, frame.budget))


def _written(frame: Frame, text: str) -> str:
    frame.budget.write_text(len(text))
    return text


def _position(text: str, value: Value) -> int:
    position = whole(value, "a position in text")
    if not 0 <= position <= len(text):
        raise ExpressionError(f"position {position} is outside text of {len(text)} characters")
    return position


def _count(value: Value) -> int:
    """-1 stands for no limit."""
    return -1 if value is MISSING else max(-1, min(whole(value, "a limit"), 2**31))


def _matches(frame: Frame, text: Value, pattern: Value) -> bool:
    from pausegate.interpreter.expressions.cel.library import regex

    subject = _text(frame, text).encode()
    if len(_text(frame, pattern)) > MAX_PATTERN_LENGTH:
        raise LimitError(f"a regular expression may have at most {MAX_PATTERN_LENGTH:,} characters")
    try:
        compiled = regex(pattern)
    except ExpressionError as error:
        # Finding that a pattern is too large is slow, so a loop must not go on to try it again.
        raise LimitError(str(error)) from None
    if pattern not in frame.patterns_paid_for:
        frame.patterns_paid_for.add(pattern)
        frame.budget.spend(20 + 50 * len(pattern) + compiled.programsize)
    frame.budget.spend(8 + compiled.programsize * len(subject) // _REGEX_WORK_PER_STEP)
    return compiled.search(subject) is not None


def _contains(frame: Frame, whole_value: Value, part: Value) -> bool:
    if isinstance(whole_value, list):
        return is_in(frame.budget, part, whole_value)
    return _index_of(frame, _any_text(frame, whole_value), _any_text(frame, part)) >= 0


def _pay_for_search(frame: Frame, text: Value, part: Value) -> None:
    # At worst a search compares most of the part at every position.
    frame.budget.read_text(len(_text(frame, text)) * (len(_text(frame, part)) // 16))


def _index_of(frame: Frame, text: Value, part: Value, start: Value = 0) -> Int:
    _pay_for_search(frame, text, part)
    return Int(text.find(part, _position(text, start)))


def _last_index_of(frame: Frame, text: Value, part: Value, start: Value = MISSING) -> Int:
    _pay_for_search(frame, text, part)
    return Int(text.rfind(part, 0, None if start is MISSING else _position(text, start) + len(part)))


def _substring(frame: Frame, text: Value, start: Value, end: Value = MISSING) -> str:
    text = _text(frame, text)
    first, last = _position(text, start), len(text) if end is MISSING else _position(text, end)
    if first > last:
        raise ExpressionError(f"substring() cannot start at {first} and end at {last}")
    return str(text[first:last])


def _char_at(frame: Frame, text: Value, position: Value) -> str:
    index = _position(_text(frame, text), position)
    return str(text[index : index + 1])


def _split(frame: Frame, text: Value, separator: Value, limit: Value = MISSING) -> list[str]:
    _pay_for_search(frame, text, separator)
    frame.budget.spend(text.count(separator) // 2)
    if (count := _count(limit)) == 0:
        return []
    if separator:
        return list(text.split(separator, count - 1 if count > 0 else -1))
    return [*text[: count - 1], text[count - 1 :]] if 0 < count < len(text) else list(text)


def _replace(frame: Frame, text: Value, old: Value, new: Value, limit: Value = MISSING) -> str:
    _pay_for_search(frame, text, old)
    count, found = _count(limit), text.count(old)
    found = found if count < 0 else min(found, count)
    frame.budget.spend(found // 16)
    frame.budget.write_text(len(text) + found * (len(_text(frame, new)) - len(old)))
    return str(text.replace(old, new, count))


def _join(frame: Frame, items: Value, separator: Value = "") -> str:
    if not isinstance(items, list):
        raise mismatch("join()", items)
    frame.budget.spend(len(items))
    parts, between = [_text(frame, item) for item in items], _text(frame, separator)
    frame.budget.write_text(sum(map(len, parts)) + len(between) * max(0, len(parts) - 1))
    return between.join(parts)


def _join_non_empty(frame: Frame, items: Value, separator: Value) -> str:
    if not isinstance(items, list):
        raise mismatch("joinNonEmpty()", items)
    frame.budget.spend(len(items))
    return _join(frame, [part for item in items if (part := _any_text(frame, item).strip())], separator)


def _of_any_text(method: Callable[..., Value], frame: Frame, text: Value, part: Value) -> Value:
    return method(frame, _any_text(frame, text), _any_text(frame, part))


METHODS: dict[str, Callable[..., Value]] = {
    "contains": lambda frame, text, part: _index_of(frame, text, part) >= 0,
    "startsWith": lambda frame, text, part: _text(frame, text).startswith(_text(frame, part)),
    "endsWith": lambda frame, text, part: _text(frame, text).endswith(_text(frame, part)),
    "matches": _matches,
    "indexOf": _index_of,
    "lastIndexOf": _last_index_of,
    "substring": _substring,
    "charAt": _char_at,
    "split": _split,
    "replace": _replace,
    "join": _join,
    "trim": lambda frame, text: _text(frame, text).strip(),
    "lowerAscii": lambda frame, text: _text(frame, text).encode().lower().decode(),
    "upperAscii": lambda frame, text: _text(frame, text).encode().upper().decode(),
}
FUNCTIONS: dict[str, Callable[..., Value]] = {
    "contains": _contains,
    **{name: partial(_of_any_text, METHODS[name]) for name in ("startsWith", "endsWith", "matches")},
    "upper": lambda frame, value: _written(frame, _any_text(frame, value).upper()),
    "lower": lambda frame, value: _written(frame, _any_text(frame, value).lower()),
    "trim": lambda frame, value: _any_text(frame, value).strip(),
    "joinNonEmpty": _join_non_empty,
}
