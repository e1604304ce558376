"""Parses what stands between a placeholder's braces into a function of the scope."""

import re
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

from pausegate.interpreter.expressions.errors import ExpressionError, quoted, unknown_function
from pausegate.interpreter.expressions.limits import MAX_NESTING, Budget, check_depth, check_source_length
from pausegate.interpreter.expressions.numbers import UNSIGNED_NUMBER, out_of_range, read_number
from pausegate.interpreter.expressions.scope import Scope
from pausegate.interpreter.expressions.templates.operations import (
    FUNCTIONS,
    OPERATORS,
    PREFIXES,
    SHORT_CIRCUITS,
    Absent,
    Value,
    is_true,
    moved_date,
)
from pausegate.interpreter.expressions.templates.paths import read_path
from pausegate.interpreter.values import parse

Formula: TypeAlias = Callable[[Scope, Budget], Value]

_TOKEN = re.compile(
    rf"""(?P<number>{UNSIGNED_NUMBER}(?![\w$.]))
      | (?P<path>[\w$]+(?:\.[\w$]+)*)
      | (?P<text>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")
      | (?P<sign>[=!]==?|[<>]=?|&&|\|\||\?\?|['"].*|\S)""",
    re.VERBOSE | re.DOTALL,
)
_HYPHENATED_PATH = re.compile(r"[\w$][\w$-]*(?:\.[\w$-]+)*")
_AS_JSON = {"\\'": "'", '"': '\\"', "\n": "\\n", "\t": "\\t"}
_KEYWORDS = {"true": True, "false": False, "null": None}
_DATE_FUNCTIONS = ("NOW", "TODAY")
# From the loosest binding to the tightest.
_LEVELS = (
    ("??",),
    ("||",),
    ("&&",),
    ("==", "!=", "===", "!=="),
    ("<", "<=", ">", ">="),
    ("+", "-"),
    ("*", "/", "%"),
)
_PRODUCT = len(_LEVELS) - 1


def parse_formula(source: str) -> Formula:
    check_source_length(source)
    formula = _Parser(source).parse()
    if "-" not in source or not _HYPHENATED_PATH.fullmatch(source):
        return formula
    # `{send-mail.status}` names a node's output if there is such a node, and is a subtraction otherwise.
    as_path = _path(source)

    def either(scope: Scope, budget: Budget) -> Value:
        value = as_path(scope, budget)
        return formula(scope, budget) if type(value) is Absent else value

    return either


class _Parser:
    def __init__(self, source: str) -> None:
        self._tokens = [(token.lastgroup, token[0]) for token in _TOKEN.finditer(source)][::-1]
        self._nesting = 0

    def parse(self) -> Formula:
        formula = self._conditional()
        if self._tokens:
            raise self._unexpected()
        return formula

    def _take(self, *signs: str) -> str | None:
        return self._tokens.pop()[1] if self._tokens and self._tokens[-1][1] in signs else None

    def _expect(self, sign: str) -> None:
        if not self._take(sign):
            raise self._unexpected()

    def _unexpected(self) -> ExpressionError:
        if not self._tokens:
            return ExpressionError("the placeholder ends too soon")
        token = self._tokens[-1][1]
        hint = " (write items.0 for items[0])" if token == "[" else ""
        return ExpressionError(f"unexpected {quoted(token)}{hint}")

    def _nested(self, part: Callable[[], Formula]) -> Formula:
        self._nesting += 1
        if self._nesting > MAX_NESTING:
            raise ExpressionError(f"the placeholder is nested more than {MAX_NESTING} levels deep")
        formula = part()
        self._nesting -= 1
        return formula

    def _conditional(self) -> Formula:
        test = self._chain(0)
        if not self._take("?"):
            return test
        then = self._nested(self._conditional)
        self._expect(":")
        otherwise = self._nested(self._conditional)
        return lambda scope, budget: (then if is_true(test(scope, budget)) else otherwise)(scope, budget)

    def _chain(self, level: int) -> Formula:
        if level == len(_LEVELS):
            return self._operand()
        first, rest = self._chain(level + 1), []
        while sign := self._take(*_LEVELS[level]):
            rest.append((sign, self._chain(level + 1)))
        return partial(_fold, first, rest) if rest else first

    def _operand(self) -> Formula:
        if sign := self._take(*PREFIXES):
            prefix, operand = PREFIXES[sign], self._nested(self._operand)
            return lambda scope, budget: prefix(operand(scope, budget))
        if self._take("("):
            inner = self._nested(self._conditional)
            self._expect(")")
            return inner
        if not self._tokens or self._tokens[-1][0] == "sign":
            raise self._unexpected()
        kind, token = self._tokens.pop()
        if kind == "number":
            if (number := read_number(token)) is None:
                raise out_of_range()
            return _fixed(number)
        if kind == "text":
            return _fixed(_unquote(token))
        if self._take("("):
            return self._date(token) if token in _DATE_FUNCTIONS else self._call(token)
        return _fixed(_KEYWORDS[token]) if token in _KEYWORDS else _path(token)

    def _date(self, function: str) -> Formula:
        self._expect(")")
        sign = self._take("+", "-")
        days = self._nested(partial(self._chain, _PRODUCT)) if sign else _fixed(0)
        if self._take("+", "-"):
            raise ExpressionError(f"{function}() takes one offset: write {function}() + (a + b)")
        return lambda scope, budget: moved_date(
            function, scope, days(scope, budget), -1 if sign == "-" else 1
        )

    def _call(self, name: str) -> Formula:
        if name not in FUNCTIONS:
            raise unknown_function(name, [*FUNCTIONS, *_DATE_FUNCTIONS])
        arguments = [self._nested(self._conditional)]
        while self._take(","):
            arguments.append(self._nested(self._conditional))
        self._expect(")")
        count, function = FUNCTIONS[name]
        if len(arguments) != count:
            raise ExpressionError(f"{name}() takes {count} argument(s), not {len(arguments)}")
        return lambda scope, budget: function(*[argument(scope, budget) for argument in arguments])


def _fold(first: Formula, rest: list[tuple[str, Formula]], scope: Scope, budget: Budget) -> Value:
    value = first(scope, budget)
    for sign, operand in rest:
        if sign in OPERATORS:
            value = OPERATORS[sign](budget, value, operand(scope, budget))
        elif not SHORT_CIRCUITS[sign](value):
            value = operand(scope, budget)
    return value


def _fixed(value: Value) -> Formula:
    return lambda scope, budget: value


def _path(path: str) -> Formula:
    names = tuple(path.split("."))
    check_depth(len(names) - 1)
    return partial(read_path, names)


def _unquote(literal: str) -> str:
    """Either kind of quote, with JSON's escapes."""
    body = re.sub(r'\\.|["\n\t]', lambda found: _AS_JSON.get(found[0], found[0]), literal[1:-1])
    try:
        return str(parse(f'"{body}"'))
    except ValueError:
        raise ExpressionError(f"bad escape in {quoted(literal)}") from None
