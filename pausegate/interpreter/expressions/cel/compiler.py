"""Turns the library's syntax tree into nested functions of a `Frame`."""

import inspect
import re
from decimal import Decimal
from functools import cache, partial
from typing import Any, TypeAlias

from pausegate.interpreter.expressions.cel import library
from pausegate.interpreter.expressions.cel.frame import Frame, Program
from pausegate.interpreter.expressions.cel.functions import FUNCTIONS, METHODS, Function
from pausegate.interpreter.expressions.cel.kinds import (
    NUMBERS,
    BuiltList,
    BuiltMap,
    Int,
    Maybe,
    TypeName,
    Value,
    exact,
    int64,
    kind,
)
from pausegate.interpreter.expressions.cel.logic import Loop, decide
from pausegate.interpreter.expressions.cel.operators import (
    NUMERIC_OPERATORS,
    OTHER_OPERATORS,
    member,
    negate,
    probe,
    truth,
)
from pausegate.interpreter.expressions.errors import ExpressionError, unknown_function
from pausegate.interpreter.expressions.numbers import UNSIGNED_NUMBER, read_number
from pausegate.interpreter.expressions.scope import MISSING

Node: TypeAlias = Any

_MACROS = ("all", "exists", "exists_one", "map", "filter")
_TYPE_NAMES = ("bool", "int", "double", "string", "list", "map", "null_type")
_NUMBER = re.compile(rf"[-\s]*({UNSIGNED_NUMBER})")
_CALL_STEPS = 2
_LONGEST_NAME = 256


def compile_cel(source: str) -> Program:
    parsed = library.parse(source)
    compiler = _Compiler(source, {each.id: each.offset for each in parsed.source_info.positions})
    return compiler.compile(parsed.expr)


class _Compiler:
    def __init__(self, source: str, offsets: dict[int, int]) -> None:
        self._source = source
        self._offsets = offsets
        self._bound: list[str] = []
        # What the loop body being compiled will cost for each item.
        self._steps = 0

    def compile(self, node: Node) -> Program:
        self._steps += 1
        if node.HasField("constant"):
            return _fixed(self._constant(node))
        if node.HasField("list"):
            return self._list(node.list)
        if node.HasField("struct"):
            return self._map(node.struct)
        if node.HasField("comprehension"):
            return self._macro(node.comprehension)
        if node.select.test_only:
            found = self._probe(node.select.operand, _fixed(node.select.field))
            return lambda frame: found(frame) is not MISSING
        if node.HasField("call") and node.call.function != "_[_]":
            return self._call(node.call)
        return self._path(*self._unchain(node))

    def _constant(self, node: Node) -> Value:
        [(field, value)] = node.constant.ListFields()
        if field.name == "bytes" or (field.name == "string" and "\0" in value):
            raise ExpressionError("bytes and NUL characters are not supported")
        if field.name in ("int", "uint"):
            return int64(value)
        if field.name == "double":
            # The tree holds only the nearest double; the source has every digit.
            written = _NUMBER.match(self._source, self._offsets[node.id])
            number = read_number(written[1]) if written else None
            if number is None:
                raise ExpressionError("a number has too many digits")
            return negate(number) if value < 0 else number
        return None if field.name == "null" else value

    def _list(self, literal: Node) -> Program:
        items = [self.compile(item) for item in literal.elements]
        if not (optional := set(literal.optional_indices)):
            return lambda frame: BuiltList([item(frame) for item in items])
        items = [_opened(item) if index in optional else item for index, item in enumerate(items)]
        return lambda frame: BuiltList([value for item in items if (value := item(frame)) is not MISSING])

    def _map(self, literal: Node) -> Program:
        if literal.message_name:
            raise ExpressionError(f"{literal.message_name}{{…}} is not supported; write a map")
        entries = [
            (
                self.compile(each.key),
                _opened(self.compile(each.value)) if each.optional else self.compile(each.value),
            )
            for each in literal.entries
        ]
        return partial(_build_map, entries)

    def _macro(self, loop: Node) -> Program:
        """The parser expands each macro into a fold, and the value it starts from tells which it was."""
        collection, step = self.compile(loop.range), loop.step.call
        outside, self._steps = self._steps, 1
        self._bound.append(loop.variable)
        body: tuple[Program | None, ...]
        run: Function
        if step.function in ("_&&_", "_||_"):
            run, body = Loop.all if step.function == "_&&_" else Loop.exists, (self.compile(step.args[1]),)
        elif loop.start.constant.HasField("int"):
            run, body = Loop.exists_one, (self.compile(step.args[0]),)
        elif step.function == "_+_":
            run, body = Loop.collect, (None, self._appended(step))
        elif step.function == "_?_:_":
            run, body = Loop.collect, (self.compile(step.args[0]), self._appended(step.args[1].call))
        else:
            raise ExpressionError(f"the only macros are has, {', '.join(_MACROS)}")
        self._bound.pop()
        steps_per_item, self._steps = self._steps, outside + _CALL_STEPS
        return partial(run, Loop(collection, len(self._bound), steps_per_item), *body)

    def _appended(self, addition: Node) -> Program:
        return self.compile(addition.args[1].list.elements[0])

    def _unchain(self, node: Node) -> tuple[Node, list[Program]]:
        """`a.b[c]` as its root and its keys."""
        if node.HasField("select") and not node.select.test_only:
            root, keys = self._unchain(node.select.operand)
            self._steps += 1
            return root, [*keys, _fixed(node.select.field)]
        if node.call.function == "_[_]":
            root, keys = self._unchain(node.call.args[0])
            return root, [*keys, self.compile(node.call.args[1])]
        return node, []

    def _path(self, root: Node, keys: list[Program]) -> Program:
        if self._is_variable(root):
            self._steps += _CALL_STEPS
            return partial(_read_variable, root.ident.name, keys)
        if root.HasField("ident"):
            slot = max(slot for slot, name in enumerate(self._bound) if name == root.ident.name)
            return partial(_read_below, lambda frame: frame.items[slot], keys)
        return partial(_read_below, self.compile(root), keys)

    def _is_variable(self, node: Node) -> bool:
        return node.HasField("ident") and node.ident.name not in self._bound

    def _probe(self, operand: Node, key: Program) -> Program:
        """The value under a key, or MISSING, for `has(a.b)` and `a.?b`."""
        root, keys = self._unchain(operand)
        if self._is_variable(root):
            self._steps += 2 * _CALL_STEPS
            return partial(_probe_variable, root.ident.name, [*keys, key])
        start = self._path(root, [])
        return lambda frame: _probe_below(start(frame), [each(frame) for each in (*keys, key)])

    def _call(self, call: Node) -> Program:
        name = call.function
        if name in ("_?._", "_[?_]"):
            found = self._probe(call.args[0], self.compile(call.args[1]))
            return lambda frame: Maybe(found(frame))
        if name in NUMERIC_OPERATORS:
            return self._numeric(name, *call.args)
        if name in OTHER_OPERATORS:
            operate = OTHER_OPERATORS[name]
            left, right = self._compared(*call.args), self._compared(*reversed(call.args))
            return lambda frame: operate(frame.budget, left(frame), right(frame))
        is_method = call.HasField("target")
        if is_method and f"{call.target.ident.name}.{name}" in FUNCTIONS:
            name, is_method = f"{call.target.ident.name}.{name}", False
        arguments = [self.compile(each) for each in ([call.target, *call.args] if is_method else call.args)]
        match name, arguments:
            case "_&&_" | "_||_", _:
                decisive, sign = name == "_||_", name.strip("_")
                return lambda frame: decide(frame, arguments, decisive, sign)
            case "_?_:_", [test, then, otherwise]:
                return lambda frame: (then if truth(test(frame), "?:") else otherwise)(frame)
            case "!_", [operand]:
                return lambda frame: not truth(operand(frame), "!")
            case "-_", [operand]:
                return lambda frame: negate(operand(frame))
        self._steps += _CALL_STEPS
        function = _function(name, is_method, len(arguments))
        return lambda frame: function(frame, *[argument(frame) for argument in arguments])

    def _compared(self, node: Node, other: Node) -> Program:
        """`list` and the like name a type only opposite `type(x)`; elsewhere they are variables."""
        if other.call.function == "type" and node.ident.name in _TYPE_NAMES:
            return _fixed(TypeName(node.ident.name))
        return self.compile(node)

    def _numeric(self, name: str, left_node: Node, right_node: Node) -> Program:
        operate = NUMERIC_OPERATORS[name]
        left_side, right_side = self.compile(left_node), self.compile(right_node)
        left_is_path, right_is_path = _is_path(left_node), _is_path(right_node)

        def run(frame: Frame) -> Value:
            left, right = left_side(frame), right_side(frame)
            if left_is_path and type(left) is str and type(right) in NUMBERS:
                left = _number_or_text(left)
            elif right_is_path and type(right) is str and type(left) in NUMBERS:
                right = _number_or_text(right)
            return operate(frame.budget, left, right)

        return run


def _function(name: str, is_method: bool, count: int) -> Function:
    table, others = (METHODS, FUNCTIONS) if is_method else (FUNCTIONS, METHODS)
    if name in table:
        least, most = _arity(table[name])
        if not least <= count <= most:
            wanted = " or ".join(str(each - is_method) for each in range(least, most + 1))
            raise ExpressionError(f"{name}() takes {wanted} argument(s), not {count - is_method}")
        return table[name]
    if name in others:
        raise ExpressionError(f"{name} is written {f'{name}(x)' if is_method else f'x.{name}()'}")
    if name in _MACROS:
        raise ExpressionError(f"{name} is written list.{name}(item, expression)")
    raise unknown_function(name, [*FUNCTIONS, *METHODS, *_MACROS, "has"])


@cache
def _arity(function: Function) -> tuple[int, int]:
    _frame, *parameters = inspect.signature(function).parameters.values()
    return sum(each.default is each.empty for each in parameters), len(parameters)


def _is_path(node: Node) -> bool:
    return bool(node.HasField("ident") or node.HasField("select") or node.call.function == "_[_]")


def _number_or_text(text: str) -> int | Decimal | str:
    number = read_number(text)
    return text if number is None else number


def _fixed(value: Value) -> Program:
    return lambda frame: value


def _opened(optional: Program) -> Program:
    def run(frame: Frame) -> Value:
        value = optional(frame)
        if type(value) is not Maybe:
            raise ExpressionError(f"an entry marked with ? needs an optional, not {kind(value)}")
        return value.value

    return run


def _build_map(entries: list[tuple[Program, Program]], frame: Frame) -> BuiltMap:
    built = BuiltMap()
    for make_key, make_value in entries:
        key, value = make_key(frame), make_value(frame)
        if type(key) not in (str, Int, int):
            if type(key) not in NUMBERS:
                raise ExpressionError(f"a map key must be text or a number, not {kind(key)}")
            key = exact(key)
        if key in built:
            raise ExpressionError("the map has the same key twice")
        if value is not MISSING:
            built[key] = value
    return built


def _read_below(start: Program, keys: list[Program], frame: Frame) -> Value:
    value = start(frame)
    for key in keys:
        value = member(value, key(frame))
    return value


def _split_names(root: str, keys: list[Program], frame: Frame) -> tuple[list[str], list[Value]]:
    """The leading keys that are text could be part of a flat name."""
    names, rest = [root], list[Value]()
    for make_key in keys:
        key = make_key(frame)
        if rest or type(key) is not str or len(key) > _LONGEST_NAME:
            rest.append(key)
        else:
            names.append(key)
    return names, rest


def _read_variable(root: str, keys: list[Program], frame: Frame) -> Value:
    names, rest = _split_names(root, keys, frame)
    value = frame.read(names)
    for key in rest:
        value = member(value, key)
    return value


def _probe_variable(root: str, keys: list[Program], frame: Frame) -> Value:
    names, rest = _split_names(root, keys, frame)
    while (value := frame.find(names)) is MISSING and len(names) > 1:
        rest.insert(0, names.pop())
    return _probe_below(frame.read(names) if value is MISSING else value, rest)


def _probe_below(value: Value, keys: list[Value]) -> Value:
    """Only the last key may be absent, but there is nothing to find below a null."""
    for key in keys[:-1]:
        if value is None:
            return MISSING
        value = member(value, key)
    return probe(value, keys[-1]) if keys else value
