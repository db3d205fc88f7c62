"""The iterator of a `for` loop that holds a break, as the next graph's guards look into it."""

from __future__ import annotations

import collections
import gc
import itertools
from collections.abc import Iterator
from typing import Any

from sotd._builtins import __builtins__  # noqa: F401

_LONGEST_TABLE = 1000  # Copying an iterator over a dict takes all that it has left.


def _types(*iterables: Any) -> frozenset[type]:
    return frozenset(type(iter(iterable)) for iterable in iterables)


class _Indexed:
    def __getitem__(self, index: int) -> None: ...


_OVER_SEQUENCES = _types([], (), range(0), reversed([]))
_OVER_TABLES = _types({}, {}.values(), {}.items(), collections.OrderedDict())
_BY_INDEX = _types(_Indexed())


class Loop(itertools.chain):  # type: ignore[type-arg]
    """Marks an iterator that a script made, and so one that no other thread can be advancing."""

    __slots__ = ("iterator",)
    iterator: Any


def loop_over(iterator: Iterator[Any]) -> Loop:
    loop = Loop(iterator)
    loop.iterator = iterator
    return loop


def state_of(loop: Any) -> tuple[tuple[Any, ...], Any, int | None] | None:
    """The iterators within it, and then its sequence and index, or its containers and None."""
    if type(loop) is not Loop:
        return None
    if type(loop.iterator) in _BY_INDEX:
        _, (sequence,), *index = loop.iterator.__reduce__()
        return ((loop.iterator,), sequence, index[0]) if index else None
    parts: list[Any] = []
    if _copy(loop.iterator, parts) is None:
        return None
    containers = tuple(part for part in parts if isinstance(part, list | dict))
    return tuple(part for part in parts if not isinstance(part, list | dict)), containers, None


def upcoming(loop: Loop, count: int) -> tuple[Any, ...]:
    return tuple(itertools.islice(_copy(loop.iterator, []) or (), count))


def advance(loop: Loop, count: int) -> None:
    for _ in range(count):
        next(loop, None)


def seek(loop: Loop, index: int) -> None:
    loop.iterator.__setstate__(index)


def _copy(iterator: Any, parts: list[Any]) -> Any:
    """None if advancing it could run the user's code. Adds all that can change to `parts`."""
    kind = type(iterator)
    parts.append(iterator)
    if kind is enumerate:
        inner, start = iterator.__reduce__()[1]
        return (copy := _copy(inner, parts)) and enumerate(copy, start)
    if kind is zip:
        _, inners, *is_strict = iterator.__reduce__()
        copies = [_copy(inner, parts) for inner in inners]
        return None if None in copies else zip(*copies, strict=any(is_strict))
    if kind in _OVER_TABLES:
        tables = [each for each in gc.get_referents(iterator) if isinstance(each, dict)]
        if any(dict.__len__(table) > _LONGEST_TABLE for table in tables):
            return None
        parts += tables
    elif kind in _OVER_SEQUENCES:
        sources = gc.get_referents(iterator)
        if any(type(source) not in (list, tuple) for source in sources):
            return None
        parts += (source for source in sources if type(source) is list)
    else:
        return None
    start, arguments, *position = iterator.__reduce__()
    copy = start(*arguments)
    if position and position[0] is not None:
        copy.__setstate__(position[0])
    return copy
