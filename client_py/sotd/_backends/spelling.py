"""A graph's leaf calls as Python source. Value N is the variable `vN`.

Nothing from a message reaches the source unless it is a literal, or a dotted name.
"""

from __future__ import annotations

import math
import re

from sotd._values import constants, places
from sotd.v1.call_pb2 import Argument, LeafCall
from sotd.v1.constant_pb2 import Constant
from sotd.v1.size_pb2 import Size


def statement(call: LeafCall) -> str:
    target = _target(call.result)
    return f"{target} = {expression(call)}" if "v" in target else expression(call)


def expression(call: LeafCall) -> str:
    arguments = list(map(_argument, call.arguments))
    for index, keyword in enumerate(call.keywords, len(arguments) - len(call.keywords)):
        arguments[index] = f"{_dotted(keyword)}={arguments[index]}"
    return f"{_dotted(call.callee).removeprefix('sotd._leaves.')}({', '.join(arguments)})"


def _dotted(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)*", name, re.ASCII):
        raise ValueError(f"{name!r} has no spelling in Python")
    return name


def _tuple(items: list[str]) -> str:
    return f"({', '.join(items)}{',' * (len(items) == 1)})"


def _target(pattern: Argument) -> str:
    kind = pattern.WhichOneof("kind")
    if kind in ("list", "tuple"):
        return _tuple(list(map(_target, getattr(pattern, kind).items)))
    return f"v{pattern.value}" if kind == "value" else "_"


def _argument(argument: Argument) -> str:
    match argument.WhichOneof("kind"):
        case "value":
            return f"v{argument.value}"
        case "size":
            return _size(argument.size)
        case "list":
            return f"[{', '.join(map(_argument, argument.list.items))}]"
        case "tuple":
            return _tuple(list(map(_argument, argument.tuple.items)))
        case "slice":
            return f"slice({', '.join(map(_argument, argument.slice.items))})"
    return _constant(argument.constant)


def _size(size: Size) -> str:
    terms = []
    for term in size.terms:
        factors = [f"v{symbol}" for symbol in term.symbols]
        factors += [f"(({_size(q.dividend)}) // ({_size(q.divisor)}))" for q in term.quotients]
        if term.coefficient != 1 or not factors:
            factors.insert(0, str(term.coefficient))
        terms.append(" * ".join(factors))
    return " + ".join(terms) or "0"


def _constant(constant: Constant) -> str:
    match constant.WhichOneof("kind"):
        case "tuple":
            return _tuple(list(map(_constant, constant.tuple.items)))
        case "slice":
            return f"slice({', '.join(map(_constant, constant.slice.items))})"
        case "frozen_set":
            return f"frozenset([{', '.join(map(_constant, constant.frozen_set.items))}])"
        case "complex":
            return f"complex({number(constant.complex.real)}, {number(constant.complex.imaginary)})"
        case "real":
            return number(constant.real)
        case "named":
            return _named(constant.named)
    return repr(constants.decode(constant))


def number(value: float) -> str:
    return repr(value) if math.isfinite(value) else f"float({str(value)!r})"


def _named(name: str) -> str:
    owner, _, member = name.partition(".")
    if owner == "dtype":
        return f"core.DataType.{_dotted(member).upper()}"
    if owner == "VarType":
        return f"core.VarDesc.VarType.{_dotted(member)}"
    if owner.endswith("Place"):
        return f"place({places.device_of(member)!r})"
    return _dotted(name)
