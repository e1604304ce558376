"""How a value reads inside text."""

from decimal import Decimal

import msgspec

from pausegate.interpreter.expressions.limits import ITEMS_PER_STEP, Budget, check_depth
from pausegate.interpreter.values import Json, encode


def as_text(value: Json) -> str:
    """Null is blank, structures are compact JSON, and numbers have no trailing zeros."""
    return text_of(value, Budget())


def text_of(value: Json, budget: Budget) -> str:
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    text = encode(_with_plain_numbers(value, budget, 0)).decode()
    budget.write_text(len(text))
    return text


def _with_plain_numbers(value: Json, budget: Budget, depth: int) -> Json:
    if isinstance(value, Decimal):
        budget.spend(3)
        return msgspec.Raw(_decimal_text(value))
    if not isinstance(value, list | dict):
        return value
    check_depth(depth + 1)
    budget.spend(2 + 4 * len(value) // ITEMS_PER_STEP)
    if isinstance(value, list):
        return [_with_plain_numbers(item, budget, depth + 1) for item in value]
    return {key: _with_plain_numbers(item, budget, depth + 1) for key, item in value.items()}


def _decimal_text(number: Decimal) -> str:
    """JavaScript's layout, with every digit kept."""
    if not number:
        return "0"
    digits, mark, exponent = format(number, "f" if -7 < number.adjusted() < 21 else "e").partition("e")
    return (digits.rstrip("0").rstrip(".") if "." in digits else digits) + mark + exponent
