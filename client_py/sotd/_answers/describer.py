"""Answers the daemon's questions about one call, with much that it will probably ask next.

The guess follows names: a function comes with the globals, and the members of any module, class or
instance, that its code mentions. A wrong guess costs time and nothing else, since only what the
daemon reads is guarded. Strings have stricter rules (strings.py).
"""

from __future__ import annotations

import collections
import functools
import posix
import sys
import types
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

from sotd import _native
from sotd._answers import strings
from sotd._answers.mentions import Mentions, names_in
from sotd._answers.pages import Pages
from sotd._values import constants, digests, metas, naming, partials
from sotd.v1 import facts_pb2 as facts

_MISSING = object()
_MARKER = "__sot_dynamic_dims"  # Where `paddle.jit.marker.dynamic_dims` leaves its axes.
_ENVIRONMENT = posix.environ  # The dict behind `os.environ`. It is never listed.
_PAGE = 256  # Items. A larger container is listed only once the daemon shows an interest in it.
_ITEMS_ASKED_SINGLY = 16  # Of such a container.
_LARGEST_LISTING = 100_000
# A guess follows one more call after every so many answers, so that a small function stays cheap.
_ANSWERS_PER_DEPTH = 3
_DEEPEST_GUESS = 1
_DEEPEST_RESULT = 4  # Of the lists and tuples whose strings go with what was asked for.
_MOST_OBJECTS = 100_000  # In the guesses of one answer.
_OWN_REFERENCES = 2  # To a described object: that of its handle, and the argument of `getrefcount`.

_SCALARS = (type(None), bool, int, float, complex)
_ATOMS = (*_SCALARS, str, bytes)
_DESCRIPTORS = (types.WrapperDescriptorType, types.MethodDescriptorType, types.GetSetDescriptorType)
_WITHOUT_PARTS = frozenset(map(id, (*_ATOMS, *_DESCRIPTORS, types.BuiltinFunctionType)))
_CONTAINERS = (dict, list, tuple, set, frozenset, collections.deque)
_FIELDS: dict[type, tuple[str, ...]] = {
    types.FunctionType: ("__code__", "__defaults__", "__kwdefaults__", "__closure__"),
    types.MethodType: ("__func__", "__self__"),
    types.CellType: ("cell_contents",),
    property: ("fget", "fset"),
    classmethod: ("__func__",),
    staticmethod: ("__func__",),
    functools.partial: ("func", "args", "keywords"),
    slice: ("start", "stop", "step"),
    range: ("start", "stop", "step"),
    _native.Dispatcher: ("_function",),
}
_HOLDERS_OF_FIELDS = tuple(_FIELDS)
# Python calls these without naming them.
_IMPLIED_NAMES = (
    *("__call__", "__getattr__", "__getattribute__", "__get__", "__getitem__", "__iter__"),
    *("__enter__", "__exit__", "__instancecheck__", "__neg__"),
)
# The special methods that simulations often look up. They go with a class, but not their code.
_OPERATORS = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or")
_SLOTS = frozenset(
    f"__{name}__"
    for name in (
        *(prefix + stem for stem in _OPERATORS for prefix in ("", "r", "i")),
        *("eq", "ne", "lt", "le", "gt", "ge", "hash", "bool", "len", "contains", "next"),
        *("new", "init", "del", "class", "dict", "set", "delete", "setattr", "delattr"),
        *("setitem", "delitem", "subclasscheck", "abstractmethods"),
    )
)
# Long simulations make objects of these types without ever meeting one.
_COMMON_TYPES = (
    *("list", "tuple", "dict", "str", "int", "float", "bool", "NoneType", "slice", "range"),
    *("function", "method", "cell", "generator", "builtin_function_or_method", "AttributeError"),
    *("dict_items", "dict_values", "odict_items", "odict_values"),
    *("method_descriptor", "wrapper_descriptor", "getset_descriptor"),
)
_COMMON_OF_PADDLE = ("Tensor", "dtype.float32", "Place.cpu", "CPUPlace.cpu")
_OF_PARAMETERS = ("Tensor._grad_ivar", "Tensor.name")

_uploaded: set[bytes] = set()


def _read(how: int, *operands: Any, key: Any = None) -> Any:
    return _native.read(how, key, _MISSING, *operands)


class Describer:
    """Keeps every object that it has described alive, until `close`."""

    def __init__(
        self, roots: tuple[Any, ...], axes: metas.Axes, breaks: Iterable[facts.Answers.Break]
    ) -> None:
        self._roots = roots
        self._varying = axes
        self._answer_count = 0
        self._handles = _native.Handles(_MISSING, self._meet)
        self._described: set[int] = set()
        self._listed: set[int] = set()
        self._constants: set[int] = set()  # Handles.
        self._code: dict[bytes, bytes] = {}
        self._metas: dict[str, Any] = {}
        self._slots: dict[int, list[tuple[str, Any]]] = {}  # Of each class, by its id.
        self._mentions = Mentions(_IMPLIED_NAMES)

        self._pending: collections.deque[tuple[Any, int]] = collections.deque()
        self._later = Pages(patience=0, shortest=_PAGE)
        self._later_functions = Pages(patience=_ITEMS_ASKED_SINGLY)  # By their code.
        self._items_asked: collections.Counter[int] = collections.Counter()
        self._columns: dict[int, Hashable] = {}  # Where small containers lie within large ones.
        self._parameters: list[Any] = []
        self._asked_of_parameters: list[Any] = []  # Of `_OF_PARAMETERS`.
        self._strings = strings.Strings(self._send_constant)
        self._strings.publish((*_IMPLIED_NAMES, *_SLOTS))
        self._answers = facts.Answers(breaks=breaks)

    def close(self) -> None:
        vars(self).clear()

    def answer(self, questions: facts.Questions) -> facts.Answers:
        if self._answer_count == 0:
            self._introduce_call()
        self._guess_depth = min(self._answer_count // _ANSWERS_PER_DEPTH, _DEEPEST_GUESS)
        self._answer_count += 1
        if self._answer_count == 2 * _ANSWERS_PER_DEPTH:
            names = [*_COMMON_TYPES, *(_COMMON_OF_PADDLE if "paddle" in sys.modules else ())]
            self._pending.extend((naming.resolve(name), 0) for name in names)
        results = [self._answer_read(question) for question in questions.reads]
        limit = self._handles.count() + _MOST_OBJECTS
        while self._pending and self._handles.count() < limit:
            self._describe(*self._pending.popleft())
        for value, _ in self._pending:
            self._later.add("unfinished", value)
        self._pending.clear()

        answers, self._answers = self._answers, facts.Answers()
        kinds, edges = self._handles.take()
        answers.results.extend(results)
        answers.types.extend(kinds)
        answers.edges.extend(edges)
        if questions.code_digests:  # This daemon has lost what was uploaded, or never had it.
            _uploaded.intersection_update(self._code)
            answers.code.extend(self._code.values())
        if questions.inferences:
            from sotd._answers import inference

            answers.inferences.extend(map(inference.infer, questions.inferences))
        return answers

    def _introduce_call(self) -> None:
        self._pending.extend((root, 0) for root in self._roots)
        self._answers.roots.extend(self._handles.of_each(self._roots))

    def _answer_read(self, question: facts.Question) -> int:
        if question.read == facts.READ_UNSHARED:
            count = sys.getrefcount(self._handles.object_at(question.operands[0].handle))
            return self._handles.of(count == 1 + _OWN_REFERENCES)
        try:
            key = constants.decode(question.key)
            operands = [
                self._handles.object_at(o.handle) if o.handle else constants.decode(o.constant)
                for o in question.operands
            ]
        except LookupError:
            return 0
        if question.read == facts.READ_ROOT:
            return 0  # It has had all that there are.
        for operand in operands:
            page = (*self._later.after(operand), *self._later_functions.after(operand))
            self._pending.extend((value, 0) for value in page)
        self._pending.extend((value, 0) for value in operands[:1])
        if question.read == facts.READ_META:
            return self._handles.of(self._meta(operands[0]))
        if question.read in (facts.READ_KEYS, facts.READ_VALUES):
            self._list(operands[0], _LARGEST_LISTING, 0)
            if question.read == facts.READ_KEYS:
                self._disclose_keys(operands[0])
            return 0  # The daemon makes them of the listing.

        result = _read(question.read, *operands, key=key)
        self._ask_of_all_parameters(operands)
        handle = self._handles.of(result)
        if question.read == facts.READ_CONSTANT:
            self._strings.answer(result)
        elif question.read == facts.READ_DIGEST:
            self._describe_code(operands[0])
        elif type(key) is str:
            self._mention([key], 0)
        if question.read == facts.READ_ITEM:
            self._read_ahead(operands[0], key)
        is_of_constants = all(o.handle in self._constants for o in question.operands if o.handle)
        if question.read == facts.READ_CALL and is_of_constants:
            self._disclose_within(result, _DEEPEST_RESULT)
        elif strings.is_string(result) and len(result) <= strings.LONGEST_GUESS:
            self._strings.disclose(result)
        self._pending.append((result, 0))
        return handle

    def _read_ahead(self, container: Any, key: Any) -> None:
        """Lists it once the single items have cost as much as that will."""
        self._items_asked[id(container)] += 1
        asked = self._items_asked[id(container)]
        if asked < _ITEMS_ASKED_SINGLY:
            return
        self._list(container, min(asked * _PAGE, _LARGEST_LISTING), 0)
        if type(key) is int and id(container) not in self._listed:
            for index in range(key + 1, key + _PAGE):
                if (item := _read(facts.READ_ITEM, container, key=index)) is not _MISSING:
                    self._handles.link(container, facts.READ_ITEM, item, index)
                    self._strings.note_item(id(container), item)
                    self._pending.append((item, 0))

    def _disclose_within(self, value: Any, depth: int) -> None:
        if strings.is_string(value):
            self._handles.of(value)
            self._strings.disclose(value)
        elif (type(value) is tuple or type(value) is list) and depth > 0:
            for item in value[:_LARGEST_LISTING]:
                self._disclose_within(item, depth - 1)

    def _disclose_keys(self, table: Any) -> None:
        if id(table) in self._listed and (keys := _read(facts.READ_KEYS, table)) is not _MISSING:
            self._disclose_within(keys, _DEEPEST_RESULT)
            self._send_items_of_tuples(table, keys, _ATOMS)

    def _send_items_of_tuples(
        self, table: Any, keys: tuple[Any, ...], kinds: tuple[type, ...]
    ) -> None:
        """Those whose keys are tuples of such parts or public texts. They are found by value."""

        def may_go(part: Any) -> bool:
            return _is_exactly(part, kinds) or self._strings.is_public(part)

        for key in keys:
            if type(key) is tuple and key and all(map(may_go, key)):
                copy = (*key,)  # The key itself stays an object with items.
                self._send_constant(copy)
                self._handles.link(
                    table, facts.READ_ITEM, _read(facts.READ_ITEM, table, key=key), copy
                )

    def _meet(self, value: Any) -> None:
        kind = type(value)
        if kind is str or kind is bytes:
            self._strings.meet(value)
        elif _is_exactly(value, _SCALARS) or naming.name_of(value) is not None:
            self._send_constant(value)

    def _send_constant(self, value: Any) -> None:
        handle = self._handles.of(value)
        self._constants.add(handle)
        self._answers.constant_handles.append(handle)
        constants.encode(value, self._answers.constants.add())

    def _field(self, owner: Any, kind: type, name: str) -> Any:
        return self._handles.follow(facts.READ_FIELD, owner, vars(kind)[name])

    def _meta(self, tensor: Any) -> Any:
        """Equal ones are one object, which is sent once."""
        meta = _read(facts.READ_META, tensor)
        if meta is _MISSING:
            return meta
        key = repr([id(meta[0]), *meta[1:4], id(meta[4]), *meta[5:]])
        if key not in self._metas:
            self._metas[key] = meta
            self._send_constant(meta)
        return self._metas[key]

    def _list(self, container: Any, limit: int, depth: int) -> None:
        """Unless it has more items than `limit`."""
        if container is _ENVIRONMENT:
            return
        length = _read(facts.READ_LENGTH, container)
        if id(container) in self._listed or length is _MISSING or length > limit:
            return
        values = _read(facts.READ_VALUES, container)
        if values is _MISSING:
            return
        if not values:  # Most are: each layer has several tables of hooks.
            self._listed.add(id(container))
            self._answers.listings.add(handle=self._handles.of(container))
            return
        keys = _read(facts.READ_KEYS, container)
        keys = () if keys is _MISSING else keys
        if _has_collision(container, keys):
            return  # The daemon would take an item from the listing that no guard can find.
        self._listed.add(id(container))
        self._answers.listings.add(
            handle=self._handles.of(container),
            keys=self._handles.of_each(keys),
            values=self._handles.of_each(values),
            key_digests=self._strings.digests_of(keys),
        )
        self._send_items_of_tuples(container, keys, _SCALARS)
        self._note_columns(container, keys, values)
        self._pending.extend((item, depth) for item in (*values[:_PAGE], *keys[:_PAGE]))
        for item in *values[_PAGE:], *keys[_PAGE:]:
            self._later.add(id(container), item)

    def _note_columns(self, container: Any, keys: tuple[Any, ...], values: tuple[Any, ...]) -> None:
        is_large = len(values) > _PAGE
        if not is_large and id(container) not in self._columns:
            return
        for position, value in enumerate(values):
            field = keys[position] if keys and type(keys[position]) is str else position
            column = id(container) if is_large else (self._columns[id(container)], field)
            self._strings.note_item(column, value)
            if issubclass(type(value), _CONTAINERS):
                self._columns[id(value)] = column

    def _describe(self, value: Any, depth: int) -> None:
        """`depth` counts the calls between what was asked about and `value`."""
        kind = type(value)
        if id(value) in self._described or value is _MISSING:
            return
        if id(kind) not in self._described:
            self._describe_class(kind, depth)
        if issubclass(kind, type):
            if depth == 0:  # Most classes that code names, it only tests against.
                self._describe_class(value, depth)
            return
        if id(kind) in _WITHOUT_PARTS:
            return
        if kind is types.FunctionType and depth > self._guess_depth:
            self._later_functions.add(id(value.__code__), value)
            return
        self._described.add(id(value))
        self._later.discard(value)
        self._later_functions.discard(value)
        if issubclass(kind, _CONTAINERS):
            self._list(value, _PAGE, depth)
        elif issubclass(kind, _HOLDERS_OF_FIELDS):
            base = next(base for base in _FIELDS if issubclass(kind, base))
            self._pending.extend((self._field(value, base, name), depth) for name in _FIELDS[base])
        elif metas.is_tensor(value):
            self._describe_tensor(value)
        elif (numpy := sys.modules.get("numpy")) and issubclass(kind, numpy.number | numpy.bool_):
            self._handles.link(
                value, facts.READ_CALL, numpy.generic.item(value), numpy.generic.item
            )

        if kind is types.FunctionType:
            self._describe_function(value, depth)
        elif kind is types.CodeType:
            self._describe_code(value)
        elif not partials.is_partial(value):
            self._describe_attributes(value, depth)
            self._describe_slots(value, depth)

    def _describe_slots(self, owner: Any, depth: int) -> None:
        for name, slot in self._slots[id(type(owner))]:
            value = self._handles.follow(facts.READ_FIELD, owner, slot)
            self._strings.note_attribute(name, value)
            if name in self._mentions.names:
                self._pending.append((value, depth))

    def _describe_tensor(self, tensor: Any) -> None:
        meta = self._meta(tensor)
        self._handles.link(tensor, facts.READ_META, meta)
        rank = 0 if meta is _MISSING else len(meta[1])
        if axes := [*self._varying.get(id(tensor), ()), *_marked_axes(tensor, rank)]:
            self._answers.varying.add(handle=self._handles.of(tensor), axes=axes)
        if _is_parameter(tensor):
            self._parameters.append(tensor)
            for getter in self._asked_of_parameters:
                self._send_part(tensor, getter)

    def _ask_of_all_parameters(self, operands: list[Any]) -> None:
        """What an optimizer reads of one parameter, it will read of the others."""
        if len(operands) != 2 or not any(map(_is_parameter, operands)):
            return
        for getter in map(naming.resolve, _OF_PARAMETERS):
            if id(getter) in map(id, operands) and getter not in self._asked_of_parameters:
                self._asked_of_parameters.append(getter)
                for parameter in self._parameters:
                    self._send_part(parameter, getter)

    def _send_part(self, parameter: Any, getter: Any) -> None:
        if callable(getter):
            part = _read(facts.READ_CALL, getter, parameter)
            self._handles.link(parameter, facts.READ_CALL, part, getter)
            self._pending.append((part, 0))
        else:
            part = self._handles.follow(facts.READ_FIELD, parameter, getter)
            self._strings.note_attribute(getter.__name__, part)

    def _describe_class(self, kind: type, depth: int) -> None:
        if id(kind) in self._described:
            return
        self._described.add(id(kind))
        self._slots[id(kind)] = _slots_of(kind)
        bases = self._field(kind, type, "__mro__")
        self._list(bases, _LARGEST_LISTING, 1)
        self._field(kind, type, "__flags__")
        self._describe_attributes(kind, max(depth, 1))
        for other in *bases, type(kind):
            self._describe_class(other, depth)

    def _describe_attributes(self, owner: Any, depth: int) -> None:
        members = self._handles.follow(facts.READ_DICT, owner)
        if members is not _MISSING:
            self._describe_namespace(members, depth, is_class=issubclass(type(owner), type))

    def _describe_namespace(self, members: Any, depth: int, *, is_class: bool = False) -> None:
        """All its names, and the values of those that are mentioned, now or later."""
        if id(members) in self._described:
            return
        self._described.add(id(members))
        names = list(dict.keys(members))
        if set(map(type, names)) - {str}:
            return
        joined = "\n".join(["", *names, ""]).encode("utf-8", "surrogatepass")
        self._answers.names.add(handle=self._handles.of(members), names=joined)
        for name in self._mentions.watch(members, names):
            self._pending.append((self._send_item(members, name), depth))
        for name in filter(_SLOTS.__contains__, names) if is_class else ():
            if name not in self._mentions.names:
                self._send_item(members, name)

    def _send_item(self, namespace: dict[str, Any], name: str) -> Any:
        item = dict.get(namespace, name, _MISSING)
        self._handles.link(namespace, facts.READ_ITEM, item, name)
        if type(item) is str:
            self._strings.note_attribute(name, item)
        return item

    def _mention(self, names: list[str], depth: int) -> None:
        self._strings.publish(names)
        for namespace, name in self._mentions.add(names):
            self._pending.append((self._send_item(namespace, name), depth))

    def _describe_code(self, code: types.CodeType) -> None:
        digest = self._handles.follow(facts.READ_DIGEST, code)
        self._strings.disclose(digest)
        if digest is _MISSING or digest in self._code:
            return
        self._strings.publish(_texts_in(code.co_consts))
        self._code[digest] = digests.serialized(code)[1]
        if digest not in _uploaded:
            _uploaded.add(digest)
            self._answers.code.append(self._code[digest])

    def _describe_function(self, function: types.FunctionType, depth: int) -> None:
        for field in "__globals__", "__builtins__":
            self._describe_namespace(self._field(function, types.FunctionType, field), depth + 1)
        self._mention(names_in(function.__code__), depth + 1)


def _is_exactly(value: Any, kinds: tuple[type, ...]) -> bool:
    return type(type(value)) is type and type(value) in kinds  # A metaclass may define `==`.


def _slots_of(kind: type) -> list[tuple[str, Any]]:
    names = _read(facts.READ_LOOKUP, kind, key="__slots__")
    if type(names) is not tuple:
        return []
    members = ((name, _read(facts.READ_LOOKUP, kind, key=name)) for name in names)
    return [(name, slot) for name, slot in members if type(slot) is types.MemberDescriptorType]


def _has_collision(table: Any, keys: tuple[Any, ...]) -> bool:
    """Whether the lookup of a plain key would call the `__eq__` of another."""
    plain = list(filter(_is_plain, keys))
    return len(plain) < len(keys) and any(
        _read(facts.READ_ITEM, table, key=key) is _native.Undecided for key in plain
    )


def _is_plain(key: Any) -> bool:
    return all(map(_is_plain, key)) if type(key) is tuple else _is_exactly(key, _ATOMS)


def _is_parameter(value: Any) -> bool:
    """Any other tensor may lack a name, and reading that would give it one."""
    framework = sys.modules.get("paddle.base.framework")
    return framework is not None and issubclass(type(value), framework.EagerParamBase)


def _marked_axes(tensor: Any, rank: int) -> list[int]:
    axes = (_native.instance_dict(tensor) or {}).get(_MARKER)
    if type(axes) is not tuple:
        return []
    return [axis % rank for axis in axes if type(axis) is int and -rank <= axis < rank]


def _texts_in(literals: Iterable[Any]) -> Iterator[str]:
    for literal in literals:
        if type(literal) is str:
            yield literal
        elif type(literal) is tuple or type(literal) is frozenset:
            yield from _texts_in(literal)
        elif type(literal) is types.CodeType:
            yield from _texts_in(literal.co_consts)
