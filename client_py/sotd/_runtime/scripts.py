"""What generated code calls, to apply side effects and rebuild objects."""

from __future__ import annotations

import functools
import itertools
import warnings
from collections.abc import Callable, Iterable, Iterator
from types import CodeType
from typing import Any

from sotd._builtins import __builtins__  # noqa: F401
from sotd._values import naming

_FINISHED = (item for item in range(0))
_FINISHED.close()


def warn(
    message: str, category: type[Warning], code: CodeType, line: int, namespace: dict[str, Any]
) -> None:
    """`line` is relative to the first line of `code`."""
    module = namespace.get("__name__", "<string>")
    registry = namespace.setdefault("__warningregistry__", {})
    line += code.co_firstlineno
    warnings.warn_explicit(message, category, code.co_filename, line, module, registry)


def log(
    logger: Any, level: int, message: Any, arguments: tuple[Any, ...], code: CodeType, line: int
) -> None:
    """`line` is relative to the first line of `code`."""
    place = code.co_filename, code.co_firstlineno + line
    logger.handle(
        logger.makeRecord(logger.name, level, *place, message, arguments, None, code.co_name)
    )


def receive(error: BaseException | None) -> None:
    """What the last yield of a generator gives; see `sotd._runtime.paused`."""
    try:
        if error is not None:
            _FINISHED.throw(error)  # Unlike `raise`, it leaves the error's context alone.
    finally:
        del error  # Its traceback holds this frame.


def constant_of(code: CodeType, index: int) -> Any:
    return code.co_consts[index]


def set_field(descriptor: Any, owner: Any, *value: Any) -> None:
    """Deletes the field if there is no value."""
    if value:
        descriptor.__set__(owner, *value)
    else:
        descriptor.__delete__(owner)


def bind(descriptor: Any, owner: Any) -> Any:
    if naming.name_of(type(descriptor)) == "classmethod_descriptor":
        return descriptor.__get__(None, owner)
    return descriptor.__get__(owner, type(owner))


def partial(function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    return functools.partial(function, *arguments, **keywords)


def iterate_from(start: Callable[[Any], Any], sequence: Any, index: int) -> Iterator[Any]:
    """An index of -1 gives an exhausted iterator."""
    if index < 0:
        return iter([] if type(sequence) is list else ())
    iterator = start(sequence)
    iterator.__setstate__(index)
    return iterator  # type: ignore[no-any-return]


def iterate_after(view: Callable[[Any], Iterable[Any]], table: Any, taken: int) -> Iterator[Any]:
    """A count of -1 gives an exhausted iterator."""
    iterator = iter(view(table) if taken >= 0 else ())
    for _ in range(taken):
        next(iterator)
    return iterator


def chain_after(current: Iterator[Any], rest: Iterator[Iterable[Any]]) -> Iterator[Any]:
    return itertools.chain.from_iterable(itertools.chain([current], rest))
