"""Gives a backward with `create_graph` a compiled form.

A region's rerun and the derivative of that are spelled as a Python function, which is captured like
any other. Its graph is cached for all workers, and its results have derivable backwards in turn.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

from sotd import _leaves, _signals
from sotd._backends import recomputation, spelling
from sotd._daemon.errors import DaemonError
from sotd._values import naming
from sotd.v1.plan_pb2 import Recomputation

_MOST_TARGETS = 4  # Each gradient gets a backward of its own, through the whole region.
_MOST_KNOWN = 256

Function = Callable[..., Any]


def _plain(function: Function) -> Function:
    return function


capture = _plain  # The layer above replaces it.


def derive(
    serialized: bytes, wanted: list[bool], seed: Any, originals: list[Any], expressions: list[int]
) -> list[Any] | None:
    """The gradient of each input of a v1.Backward, or None if that is left to Paddle's nodes."""
    if not 0 < sum(wanted) <= _MOST_TARGETS:
        return None
    function, inputs = _derivative(serialized, tuple(wanted))
    arguments = (
        originals[given.original]
        if given.HasField("original")
        else recomputation.scalar_of(given, expressions)
        for given in inputs
    )
    try:
        gradients = iter(function(seed, *arguments))
    except DaemonError:
        raise  # Under SOTD_STRICT=1.
    except Exception as error:  # Paddle's nodes raise it again, with the type that eager gives it.
        _signals.pass_on(error)
        sys.modules["paddle"].base.core._set_has_grad(True)
        return None
    return [next(gradients) if is_wanted else None for is_wanted in wanted]


def reset() -> None:
    _derivative.cache_clear()


@functools.lru_cache(_MOST_KNOWN)
def _derivative(
    serialized: bytes, wanted: tuple[bool, ...]
) -> tuple[Function, Sequence[Recomputation.Input]]:
    message = Recomputation.FromString(serialized)
    calls = [step.call for step in message.plan.steps]
    root, *sources = message.plan.outputs
    targets = (f"v{slot}" for slot, is_wanted in zip(sources, wanted, strict=True) if is_wanted)
    lines = [
        f"def derivative(seed, {', '.join(f'v{given.slot}' for given in message.inputs)}):",
        *map(spelling.statement, calls),
        f"return gradients([v{root}], [seed], [{', '.join(targets)}], [], True, True)",
    ]
    names = _names_for({call.callee for call in calls})
    exec(compile("\n    ".join(lines), "<derivative of a captured call>", "exec"), names)
    return capture(names["derivative"]), list(message.inputs)


def _names_for(callees: set[str]) -> dict[str, Any]:
    """The globals that `spelling` counts on."""
    names = {
        **vars(_leaves),
        "__name__": __name__,
        "core": sys.modules["paddle"].base.core,
        "place": {"cpu": naming.resolve("Place.cpu")}.__getitem__,
    }
    for callee in callees:
        owner, _, name = callee.partition(".")
        if name and owner not in ("core", "sotd"):
            setattr(names.setdefault(owner, SimpleNamespace()), name, naming.resolve(callee))
    return names
