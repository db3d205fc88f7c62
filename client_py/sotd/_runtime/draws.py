"""Draws from `random` and `numpy.random`, for a call that is captured whole.

Guards may run any number of times, so they draw from a copy of the generator. The script then makes
the same draws from the generator itself.
"""

from __future__ import annotations

import _random
import ctypes
import functools
import random
import sys
import threading
from collections.abc import Callable
from typing import Any

from sotd import _signals
from sotd._builtins import __builtins__  # noqa: F401

Draw = tuple[str, tuple[Any, ...], tuple[str, ...]]  # A method, its arguments and its keywords.

_MOST_NUMBERS = 1024  # Of one draw. It is made more than once.
_NO_DRAWS = frozenset({"seed", "get_state", "set_state", "shuffle", "spawn"})
# These methods of a RandomState never use the normal number that it keeps for the next draw.
_UNIFORM = frozenset(
    {"choice", "permutation", "rand", "randint", "random", "random_sample", "uniform"}
)
_TWISTER_BYTES = 625 * 4  # NumPy's Mersenne Twister is 624 words, and a position among them.


def name_of(function: Any) -> str | None:
    """Of a method that draws from one of NumPy's generators."""
    module = sys.modules.get("numpy.random")
    name = str(getattr(function, "__name__", "_"))
    kinds = (module.RandomState, module.Generator) if module else ()
    is_method = any(vars(kind).get(name) is function for kind in kinds)
    return name if is_method and name[0] != "_" and name not in _NO_DRAWS else None


def is_alone() -> bool:
    """Another thread could draw between the guards and the script."""
    others = (each for each in threading.enumerate() if not each.name.startswith("sotd-"))
    return sum(1 for _ in others) == 1 and threading.current_thread() is threading.main_thread()


def are_apart(first: Any, second: Any) -> bool:
    """Several of NumPy's generators may draw from one bit generator."""
    return getattr(first, "_bit_generator", first) is not getattr(second, "_bit_generator", second)


def make(generator: Any, draw: Draw) -> Any:
    name, arguments, keywords = draw
    count = len(arguments) - len(keywords)
    method = getattr(
        random.Random if isinstance(generator, _random.Random) else type(generator), name
    )
    return method(
        generator, *arguments[:count], **dict(zip(keywords, arguments[count:], strict=True))
    )


def peek(generator: Any, *draws: Draw) -> Any:
    """What the last of the draws would give."""
    copy = _copy_of(generator, draws)
    return [make(copy, draw) for draw in draws][-1]


def can_peek(generator: Any, *draws: Draw) -> bool:
    try:
        return bool(getattr(peek(generator, *draws), "size", 1) <= _MOST_NUMBERS)
    except Exception as error:
        _signals.pass_on(error)
        return False


def _copy_of(generator: Any, draws: tuple[Draw, ...]) -> Any:
    """It lasts until the next copy is made. Reading a Twister's state would make 625 objects."""
    if type(generator) is random.Random and vars(generator).keys() <= {"gauss_next"}:
        copy = _spare(random.Random)
        start, end = object.__basicsize__, _random.Random.__basicsize__  # It holds no pointers.
        ctypes.memmove(id(copy) + start, id(generator) + start, end - start)
        return copy
    module = sys.modules["numpy.random"]
    if type(generator) is module.RandomState:
        copy = _spare(module.RandomState)
        bits = generator._bit_generator
        if type(bits) is module.MT19937 and all(name in _UNIFORM for name, _, _ in draws):
            to = copy._bit_generator.ctypes.state_address
            ctypes.memmove(to, bits.ctypes.state_address, _TWISTER_BYTES)
        else:
            copy.set_state(generator.get_state(legacy=False))
    elif type(generator) is module.Generator and type(generator.bit_generator) is module.PCG64:
        copy = _spare(module.default_rng)
        copy.bit_generator.state = generator.bit_generator.state
    else:
        raise TypeError("such a generator cannot be copied")
    return copy


_spare: Callable[[Any], Any] = functools.cache(lambda maker: maker(0))
