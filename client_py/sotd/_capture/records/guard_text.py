"""Guards in the user's terms: what each reads, and which one a call fails. Runs no user code."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from types import CodeType, FunctionType, MethodType
from typing import Any, NamedTuple

from sotd import _native
from sotd._capture import entries
from sotd._capture.variant import Mismatch, Variant
from sotd._values import digests, metas, naming
from sotd._values.guard_nodes import GuardNodes
from sotd.v1 import facts_pb2 as facts
from sotd.v1.resume_pb2 import ResumePoint

_ABSENT = object()
_LONGEST_VALUE = 120
# The keys of these read as the attributes of their Layer, as in a state_dict.
_LAYER_TABLES = ("_parameters", "_sub_layers", "_buffers")
_PATTERNS = {
    facts.READ_TYPE: "type({})",
    facts.READ_LENGTH: "len({})",
    facts.READ_KEYS: "the keys of {}",
    facts.READ_VALUES: "the values of {}",
    facts.READ_DIGEST: "the digest of {}",
    facts.READ_SUBTYPE: "issubclass({})",
    facts.READ_DISTINCT: "distinct({})",
    facts.READ_UNSHARED: "unshared({})",
}
_MODES = {"paddle_modes()[0]": "paddle.is_grad_enabled()", "paddle_modes()[2]": "auto_cast"}
_OPERATORS = {
    **{"add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%"},
    **{"pow": "**", "eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="},
}


class _Name(NamedTuple):
    text: str
    prefix: str | None = None  # If it holds variables or attributes, what goes before their names.


def root_names(entry: entries.Entry, roots: Sequence[Any]) -> list[str]:
    if isinstance(entry, entries.Continuation):
        names: list[str] = []
        for point in map(ResumePoint.FromString, entry.points):
            del names[-1:]  # The top of a caller's stack is its callee's frame, which is no root.
            names += _frame_names(roots[len(names) + 1], point)
        return names
    code = digests.code_of(roots[0])
    parameters = code.co_varnames[type(roots[0]) is MethodType : code.co_argcount] if code else ()
    rest = (f"args[{index}]" for index in itertools.count())
    positional = itertools.islice(itertools.chain(parameters, rest), entry.positional_count)
    return [code.co_name if code else "self", *positional, *entry.keywords]


def _frame_names(code: CodeType, point: ResumePoint) -> list[str]:
    slots = [*code.co_varnames, *code.co_cellvars, *code.co_freevars]
    if len(slots) > len(point.bound_slots):  # From 3.11 on, a parameter that is a cell has one.
        slots = list(dict.fromkeys(slots))
    stack = [f"<temporary {index}>" for index in range(list(point.stack_nulls).count(False))]
    function = code.co_name
    return [function, f"{function}.__code__", *itertools.compress(slots, point.bound_slots), *stack]


class GuardText:
    """`values` are what the nodes found in one call, as far as they were checked."""

    def __init__(self, guards: facts.Guards, roots: Sequence[str], values: Sequence[Any]) -> None:
        self._nodes = GuardNodes(guards)
        self._roots = roots
        self._values = values
        self._names: dict[int, _Name] = {}

    def name(self, node: int) -> str:
        return self._name(node).text

    def listing(self) -> Iterator[str]:
        """A line for each node that tests more than that something is there."""
        for node, test in enumerate(self._nodes.tests):
            if test != facts.Guards.FOUND:
                yield f"{self.name(node)} is {self._expectation(node)}"

    def mismatch(self) -> Mismatch:
        """For `values` that end at a node whose test failed."""
        node = len(self._values) - 1
        found, name = self._values[node], self.name(node)
        is_compared = self._nodes.tests[node] == facts.Guards.EQUALS and found is not _ABSENT
        if is_compared and self._nodes.reads[node] == facts.READ_META:
            expected = self._nodes.expected_constant(node)
            for field, old, new in zip(metas.FIELDS, expected, found, strict=False):
                if not _fits(new, old):
                    return Mismatch(f"{name}.{field}", _show_field(old), _show_field(new))
        is_other = self._nodes.tests[node] == facts.Guards.SAME and found is not _ABSENT
        return Mismatch(
            name, self._expectation(node), "another object" if is_other else show(found)
        )

    def _expectation(self, node: int) -> str:
        match self._nodes.tests[node]:
            case facts.Guards.EQUALS:
                return show(self._nodes.expected_constant(node))
            case facts.Guards.SAME:
                return f"the same object as {self.name(self._nodes.expected[node])}"
            case facts.Guards.ABSENT:
                return "absent"
        return "present"

    def _name(self, node: int) -> _Name:
        # Operands first, and without recursion, since a chain of reads may be very long.
        pending = [node]
        while pending:
            if unnamed := [
                each for each in self._nodes.operands(pending[-1]) if each not in self._names
            ]:
                pending += unnamed
            elif (ready := pending.pop()) not in self._names:
                text, prefix = self._derive(ready)
                self._names[ready] = _Name(_shortened(text), prefix and _shortened(prefix))
        return self._names[node]

    def _derive(self, node: int) -> _Name:
        read, operands = self._nodes.reads[node], self._nodes.operands(node)
        key = self._nodes.key(node)
        texts = [self._names[operand].text for operand in operands]
        match read:
            case facts.READ_ROOT:
                return _Name(self._roots[key] if key < len(self._roots) else f"<root {key}>")
            case facts.READ_CONSTANT if not operands:
                return _Name(show(key))
            case facts.READ_LOOKUP:
                return _Name(f"{texts[0]}.{key}")
            case facts.READ_DICT:
                return _Name(f"vars({texts[0]})", f"{texts[0]}.")
            case facts.READ_ITEM if len(operands) == 2:  # The second is the key.
                return _Name(f"{texts[0]}[{texts[1]}]")
            case facts.READ_ITEM:
                return self._item(operands[0], key)
            case facts.READ_FIELD:
                return self._field(operands[0], texts[1].rpartition(".")[2])
            case facts.READ_CALL:
                function = texts[0].removeprefix("sotd._runtime.queries.")
                if function == "sotd._native.upcoming":
                    return _Name("the loop's remaining items")
                symbol = _OPERATORS.get(function.removeprefix("_operator."))
                if symbol and len(texts) == 3:
                    return _Name(f"({texts[1]} {symbol} {texts[2]})")
                return _Name(f"{function}({', '.join(texts[1:])})")
        return _Name(_PATTERNS.get(read, "{}").format(", ".join(texts)))

    def _item(self, container: int, key: Any) -> _Name:
        if self._nodes.reads[container] == facts.READ_VALUES:
            container = self._nodes.operands(container)[0]
            if keys := _native.read(facts.READ_KEYS, None, (), self._values[container]):
                key = keys[key]
        text, prefix = self._names[container]
        if self._nodes.reads[container] == facts.READ_META:
            return _Name(f"{text}.{metas.FIELDS[key]}")
        if prefix is not None and type(key) is str:
            return _Name(prefix + key, prefix if key in _LAYER_TABLES else None)
        if text.endswith(".__closure__"):
            function = self._values[self._nodes.operands(container)[0]]
            if type(function) is FunctionType:
                return _Name(function.__code__.co_freevars[key])
        text = f"{text}[{show(key)}]"
        return _Name(_MODES.get(text, text))

    def _field(self, owner: int, field: str) -> _Name:
        text = self._names[owner].text
        if field == "__self__" and self._nodes.reads[owner] == facts.READ_ROOT:
            code = digests.code_of(self._values[owner])
            return _Name(code.co_varnames[0] if code and code.co_argcount else "self")
        if field in ("__func__", "_function", "cell_contents"):
            return _Name(text)
        return _Name(f"{text}.{field}", "" if field in ("__globals__", "__builtins__") else None)


def nearest_mismatch(
    tried: Sequence[Variant], entry: entries.Entry, roots: tuple[Any, ...]
) -> Mismatch | None:
    """Of the guards that the call got furthest through, the test that it failed."""
    runs = ((variant, variant.guards.first_failure(roots, _ABSENT)) for variant in tried)
    variant, values = max(runs, key=lambda run: len(run[1]))
    if not values:
        return None
    return GuardText(variant.message.guards, root_names(entry, roots), values).mismatch()


def show(value: Any) -> str:
    kind = type(value)
    if value is _ABSENT:
        return "absent"
    if kind is bytes:
        return str(value[:4].hex())
    if kind is int and value.bit_length() > 256:
        return "a huge int"
    if value is None or any(kind is plain for plain in (bool, int, float, complex, str)):
        return _shortened(repr(value))
    if kind is tuple:
        items = ", ".join(map(_show_field, value[:20]))
        return _shortened(f"({items}{',' * (len(value) == 1)})")
    if name := naming.name_of(value):
        return name
    if kind is FunctionType:
        return str(value.__qualname__)
    if issubclass(kind, type):
        return str(type.__getattribute__(value, "__qualname__"))
    return f"a {type.__getattribute__(kind, '__qualname__')}"


def _show_field(value: Any) -> str:
    if type(value) is not tuple:
        return show(value).removeprefix("dtype.").removeprefix("Place.")
    return f"[{', '.join('...' if type(item) is tuple else show(item) for item in value[:20])}]"


def _fits(found: Any, expected: Any) -> bool:
    if type(found) is tuple and type(expected) is tuple:
        return len(found) == len(expected) and all(map(_fits, found, expected))
    return show(found) == show(expected)


def _shortened(text: str) -> str:
    half = _LONGEST_VALUE // 2
    return text if len(text) <= _LONGEST_VALUE else f"{text[:half]}...{text[-half:]}"
