"""Exact numbers, as both expression languages read and round them."""

import re
from decimal import Context, Decimal, Inexact
from fractions import Fraction
from typing import Any

from pausegate.interpreter.expressions.errors import ExpressionError
from pausegate.interpreter.values import MAX_DIGITS

UNSIGNED_NUMBER = r"(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
RECURRING_DIGITS = 34

_NUMERIC_TEXT = re.compile(rf"[+-]?{UNSIGNED_NUMBER}")
_TOO_LARGE = 10**MAX_DIGITS


def out_of_range() -> ExpressionError:
    return ExpressionError(f"a number may have at most {MAX_DIGITS} digits")


def read_number(text: str) -> int | Decimal | None:
    """The number that the text spells, if it spells one."""
    if len(text) > MAX_DIGITS or not _NUMERIC_TEXT.fullmatch(text := text.strip()):
        return None
    # The exponent is looked at first because `1e999999999` would take minutes to expand.
    if abs(int(text.lower().partition("e")[2] or 0)) > MAX_DIGITS:
        raise out_of_range()
    return tidy(Decimal(text))


def within_range(number: int) -> int:
    if abs(number) >= _TOO_LARGE:
        raise out_of_range()
    return number


def tidy(number: Decimal) -> int | Decimal:
    if abs(number.adjusted()) > MAX_DIGITS:
        raise out_of_range()
    whole = int(number)
    return within_range(whole) if whole == number else number


def from_fraction(number: Fraction) -> int | Decimal:
    """Exact, unless the digits never end."""
    if number.denominator == 1:
        return within_range(number.numerator)
    context = Context(prec=MAX_DIGITS)
    quotient = context.divide(number.numerator, number.denominator)
    if context.flags[Inexact]:
        context.prec = min(MAX_DIGITS, RECURRING_DIGITS + max(0, quotient.adjusted()))
        quotient = context.divide(number.numerator, number.denominator)
    return tidy(quotient)


def round_half_up(number: int | Decimal | Fraction) -> int:
    """Halves go towards positive infinity: -2.5 gives -2."""
    numerator, denominator = number.as_integer_ratio()
    return (2 * numerator + denominator) // (2 * denominator)


def remainder(left: Any, right: Any) -> Any:
    """It takes the sign of `left`, where Python's takes the sign of `right`."""
    size = abs(left) % abs(right)
    return -size if left < 0 else size
