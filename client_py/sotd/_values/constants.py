"""Constants and code objects, to and from their messages."""

from __future__ import annotations

import sys
from types import CodeType
from typing import Any

from sotd._builtins import __builtins__  # noqa: F401
from sotd._values import naming
from sotd.v1.code_pb2 import Code
from sotd.v1.constant_pb2 import Constant


class NotConstantError(TypeError):
    """The value has no portable form."""


def encode(value: Any, out: Constant, first_line: int | None = None) -> None:
    """Code objects are constants only inside another, whose `first_line` is then given."""
    kind = type(value)
    if value is None:
        out.SetInParent()
    elif kind is str:
        out.text = value.encode("utf-8", "surrogatepass")
    elif kind is bool:
        out.boolean = value
    elif kind is int and -(2**63) <= value < 2**63:
        out.integer = value
    elif kind is int:
        out.big_integer = hex(value)
    elif kind is float:
        out.real = value
    elif kind is bytes:
        out.data = value
    elif kind is complex:
        out.complex.real, out.complex.imaginary = value.real, value.imag
    elif kind is tuple:
        _encode_items(value, out.tuple, first_line)
    elif kind is slice:
        _encode_items((value.start, value.stop, value.step), out.slice, first_line)
    elif kind is frozenset:
        _encode_items(value, out.frozen_set, first_line)
        out.frozen_set.items.sort(key=Constant.SerializeToString)
    elif kind is CodeType and first_line is not None:
        out.code.code = serialize_code(value)
        out.code.first_line = value.co_firstlineno - first_line
    elif name := naming.name_of(value):
        out.named = name
    else:
        raise NotConstantError(type.__getattribute__(kind, "__qualname__"))


def _encode_items(items: Any, out: Constant.Items, first_line: int | None) -> None:
    out.SetInParent()
    for item in items:
        encode(item, out.items.add(), first_line)


def decode(constant: Constant, origin: CodeType | None = None) -> Any:
    """`origin` is the code that a constant of generated code was derived from."""
    match constant.WhichOneof("kind"):
        case "integer":  # The sizes of tensors are most of a model's constants.
            return constant.integer
        case None:
            return None
        case "text":
            return sys.intern(constant.text.decode("utf-8", "surrogatepass"))
        case "named":
            return naming.resolve(constant.named)
        case "big_integer":
            return int(constant.big_integer, 16)
        case "complex":
            return complex(constant.complex.real, constant.complex.imaginary)
        case "tuple":
            return tuple([decode(item, origin) for item in constant.tuple.items])
        case "frozen_set":
            return frozenset(decode(item, origin) for item in constant.frozen_set.items)
        case "slice":
            return slice(*(decode(item, origin) for item in constant.slice.items))
        case "original" if origin:
            return origin.co_consts[constant.original]
        case "code" if origin:
            nested = Code.FromString(constant.code.code)
            first_line = origin.co_firstlineno + constant.code.first_line
            return build_code(nested, origin.replace(co_firstlineno=first_line))
        case "original" | "code":
            raise ValueError("this constant has a meaning only inside a code object")
        case scalar:
            return getattr(constant, scalar)


def serialize_code(code: CodeType) -> bytes:
    """The bytes whose SHA-256 is the code's digest."""
    message = Code(
        name=code.co_name,
        qualified_name=getattr(code, "co_qualname", ""),
        argument_count=code.co_argcount,
        positional_only_count=code.co_posonlyargcount,
        keyword_only_count=code.co_kwonlyargcount,
        flags=code.co_flags,
        stack_size=code.co_stacksize,
        instructions=code.co_code,
        names=code.co_names,
        local_names=code.co_varnames,
        cell_names=code.co_cellvars,
        free_names=code.co_freevars,
        line_table=code.co_linetable,
        exception_table=getattr(code, "co_exceptiontable", b""),
    )
    for constant in code.co_consts:
        encode(constant, message.constants.add(), code.co_firstlineno)
    serialized: bytes = message.SerializeToString(deterministic=True)
    return serialized


def build_code(message: Code, origin: CodeType) -> CodeType:
    """A code object that stands in the file and at the first line of `origin`."""
    newer: dict[str, Any] = {}
    if sys.version_info >= (3, 11):
        newer = {
            "co_qualname": message.qualified_name,
            "co_exceptiontable": message.exception_table,
        }
    return origin.replace(
        co_name=message.name,
        co_argcount=message.argument_count,
        co_posonlyargcount=message.positional_only_count,
        co_kwonlyargcount=message.keyword_only_count,
        co_flags=message.flags,
        co_stacksize=message.stack_size,
        co_code=message.instructions,
        co_consts=tuple(decode(constant, origin) for constant in message.constants),
        co_names=tuple(message.names),
        co_nlocals=len(message.local_names),
        co_varnames=tuple(message.local_names),
        co_cellvars=tuple(message.cell_names),
        co_freevars=tuple(message.free_names),
        co_linetable=message.line_table,
        **newer,
    )
