"""The generator of a `@contextmanager` block that holds a break.

No suspended generator can be made, so this stands in for one that has yielded for the last time.
The next simulation goes on in its frame; if the interpreter gets there first, resume code does.
"""

from __future__ import annotations

from collections.abc import Iterator
from types import CodeType, FunctionType, GeneratorType
from typing import Any, NoReturn

from sotd import _native
from sotd._builtins import __builtins__  # noqa: F401

Frame = tuple[bytes, list[Any], FunctionType, CodeType]


def _yield_once() -> Iterator[None]:
    yield


_SUSPENDED, _CLOSED = _yield_once(), _yield_once()
next(_SUSPENDED)
list(_CLOSED)


class Paused:
    __slots__ = ("__name__", "__qualname__", "__weakref__", "frame", "gi_code")
    frame: Frame | None

    def __init__(self, frame: Frame) -> None:
        _, _, function, self.gi_code = self.frame = frame
        self.__name__, self.__qualname__ = function.__name__, function.__qualname__

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return GeneratorType

    def __getattr__(self, name: str) -> Any:
        """For `inspect`: the attributes of some generator that is in the same state."""
        return getattr(_CLOSED if self.frame is None else _SUSPENDED, name)

    def __iter__(self) -> Paused:
        return self

    def __next__(self) -> NoReturn:
        frame, self.frame = self.frame, None
        raise StopIteration(frame and finish(frame, None))

    def send(self, _: Any) -> NoReturn:
        """Only a generator that ignores the value is paused."""
        self.__next__()

    def throw(self, *exception: Any) -> NoReturn:
        """Before Python 3.11, contextlib gives the type, the exception and the traceback."""
        error = exception[len(exception) > 1]
        if not isinstance(error, BaseException):
            error = _made_of(*exception)
        frame, self.frame = self.frame, None
        try:
            if frame is None:
                raise error
            raise StopIteration(finish(frame, error))
        finally:
            del error, exception  # The traceback holds this frame.

    def close(self) -> None:
        frame, self.frame = self.frame, None
        try:
            if frame is not None:
                finish(frame, GeneratorExit())
        except GeneratorExit:
            return

    __del__ = close


def _made_of(kind: type[BaseException], value: Any = None, _: Any = None) -> BaseException:
    return kind(*(value if isinstance(value, tuple) else () if value is None else (value,)))


def pause(*frame: Any) -> Paused:
    return Paused(frame)


def finish(frame: Frame, error: BaseException | None) -> Any:
    values = frame[1]
    values[-1] = error
    try:
        return _native.function_for(*frame)(values)
    except StopIteration as stop:
        raise RuntimeError("generator raised StopIteration") from stop
    finally:
        del error  # Its traceback holds this frame.
