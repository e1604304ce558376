"""The native libraries behind CEL. They are slow to load, so this module is imported on first use."""

import re
from functools import cache, lru_cache
from threading import Lock
from typing import Any

import re2  # type: ignore[import-untyped]
from cel_expr_python import cel  # type: ignore[import-untyped]
from cel_expr_python.ext import ext_optional  # type: ignore[import-untyped]
from google.protobuf import any_pb2, descriptor_pb2, descriptor_pool, message, message_factory

from pausegate.interpreter.expressions.errors import ExpressionError, excerpt, quoted
from pausegate.interpreter.expressions.limits import MAX_NESTING

_REGEX_MEMORY = 1 << 20

# The library hands over its syntax tree only as a serialized `cel.expr.ParsedExpr`, and ships no class
# for it. These are the fields that are read, by number; `*` marks a repeated one.
_SYNTAX = {
    "Parsed": {2: "Expr expr", 3: "SourceInfo source_info"},
    "SourceInfo": {4: "Position* positions"},
    "Position": {1: "int64 id", 2: "int32 offset"},
    "Expr": {
        2: "int64 id",
        3: "Constant constant",
        4: "Ident ident",
        5: "Select select",
        6: "Call call",
        7: "List list",
        8: "Struct struct",
        9: "Comprehension comprehension",
    },
    "Constant": {
        1: "int32 null",
        2: "bool bool",
        3: "int64 int",
        4: "uint64 uint",
        5: "double double",
        6: "string string",
        7: "bytes bytes",
    },
    "Ident": {1: "string name"},
    "Select": {1: "Expr operand", 2: "string field", 3: "bool test_only"},
    "Call": {1: "Expr target", 2: "string function", 3: "Expr* args"},
    "List": {1: "Expr* elements", 2: "int32* optional_indices"},
    "Struct": {1: "string message_name", 2: "Entry* entries"},
    "Entry": {3: "Expr key", 4: "Expr value", 5: "bool optional"},
    "Comprehension": {1: "string variable", 2: "Expr range", 4: "Expr start", 6: "Expr step"},
}


def _syntax_class() -> Any:
    field_type = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="syntax.proto")
    for name, fields in _SYNTAX.items():
        declared = file.message_type.add(name=name)
        for number, declaration in fields.items():
            kind, field_name = declaration.split()
            label = field_type.LABEL_REPEATED if kind.endswith("*") else field_type.LABEL_OPTIONAL
            field = declared.field.add(name=field_name, number=number, label=label)
            if (kind := kind.rstrip("*")) in _SYNTAX:
                field.type_name = kind
            else:
                field.type = getattr(field_type, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Parsed"))


_Parsed = _syntax_class()
_environment = cel.NewEnv(variables={"moment": cel.Type.TIMESTAMP}, extensions=[ext_optional.ExtOptional()])
# The library makes no promise about threads.
_lock = Lock()


def parse(source: str) -> Any:
    """The syntax tree, with macros such as `all` and `map` expanded."""
    too_deep = ExpressionError(f"the expression is nested more than {MAX_NESTING} levels deep")
    try:
        source.encode()
        with _lock:
            serialized = _environment.compile(source, disable_check=True).serialize()
        return _Parsed.FromString(any_pb2.Any.FromString(serialized).value)
    except UnicodeError:
        raise ExpressionError("the expression is not valid Unicode") from None
    except message.DecodeError:
        raise too_deep from None
    except RuntimeError as error:
        if "recursion limit" in str(error):
            raise too_deep from None
        found = re.search(
            r"<input>:(\d+):(\d+): (?:Syntax error: )?(.*?)(?: \[[A-Z_]+\])?$", str(error), re.M
        )
        problem = f"{found[3]} at line {found[1]}, column {found[2]}" if found else str(error)
        raise ExpressionError(f"not valid CEL: {excerpt(problem)}") from None


@cache
def _standard_program(source: str) -> cel.Expression:
    return _environment.compile(source, disable_check=True)


def standard(source: str, **arguments: Any) -> Any:
    """What one call to a standard CEL function gives, or None if it fails."""
    try:
        with _lock:
            result = _standard_program(source).eval(data=arguments)
            return None if result.type() == cel.Type.ERROR else result.plain_value()
    except (RuntimeError, ValueError, OverflowError):
        return None


@lru_cache(maxsize=64)
def regex(pattern: str) -> Any:
    """RE2 never backtracks, and its `programsize` bounds what a match can cost."""
    options = re2.Options()
    options.max_mem = _REGEX_MEMORY
    options.log_errors = False
    options.never_capture = True
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        problem = excerpt(error.args[0].decode(errors="replace"))
        raise ExpressionError(f"bad regular expression {quoted(pattern)}: {problem}") from None
