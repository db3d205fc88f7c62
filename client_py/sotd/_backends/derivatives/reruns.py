"""Spells a region's rerun, and derivatives of it, as Python functions."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from types import SimpleNamespace
from typing import Any

from sotd import _leaves
from sotd._backends import recomputation, spelling
from sotd._values import naming
from sotd.v1.plan_pb2 import Recomputation

Function = Callable[..., Any]


def _plain(function: Function) -> Function:
    return function


capture = _plain  # The layer above replaces it.


class Rerun:
    """Its tensors, the *originals*, go by their places among those that the node keeps."""

    def __init__(self, serialized: bytes) -> None:
        self._message = message = Recomputation.FromString(serialized)
        output, *inputs = message.plan.outputs
        places = {each.slot: each.original for each in message.inputs if each.HasField("original")}
        self.output = f"v{output}"
        self.names = {place: f"v{slot}" for slot, place in places.items()}
        self.inputs = [places[slot] for slot in inputs]  # Of the node.
        self.coordinates = [self.inputs[index] for index in message.coordinates]
        self.columns: int = message.output_columns

    def arguments(self, originals: list[Any], expressions: list[int]) -> list[Any]:
        return [
            originals[each.original]
            if each.HasField("original")
            else recomputation.scalar_of(each, expressions)
            for each in self._message.inputs
        ]

    def followed_by(self, lines: Iterable[str], *parameters: str) -> Function:
        """A function that takes the parameters, and then the rerun's `arguments`."""
        calls = [step.call for step in self._message.plan.steps]
        parameters += tuple(f"v{each.slot}" for each in self._message.inputs)
        text = f"def derivative({', '.join(parameters)}):", *map(spelling.statement, calls), *lines
        names = _names_for({call.callee for call in calls})
        exec(compile("\n    ".join(text), "<derivative of a captured call>", "exec"), names)
        function: Function = names["derivative"]
        return function

    def gradients(self, root: str, seed: str, targets: Iterable[int]) -> str:
        """The source of a `grad` by some of the originals."""
        names = ", ".join(self.names[target] for target in targets)
        return f"gradients([{root}], [{seed}], [{names}], [], True, True)"


def spread(gradients: list[Any], targets: Iterable[int], inputs: Iterable[int]) -> list[Any]:
    """The targets' gradients as a node gives them, with None for its other inputs."""
    return list(map(dict(zip(targets, gradients, strict=True)).get, inputs))


def _names_for(callees: set[str]) -> dict[str, Any]:
    """The globals that `spelling` counts on."""
    paddle = sys.modules["paddle"]
    names = {
        **vars(_leaves),
        "__name__": __name__,
        "concat": paddle.concat,
        "core": paddle.base.core,
        "place": {"cpu": naming.resolve("Place.cpu")}.__getitem__,
    }
    for callee in callees:
        owner, _, name = callee.partition(".")
        if name and owner not in ("core", "sotd"):
            setattr(names.setdefault(owner, SimpleNamespace()), name, naming.resolve(callee))
    return names
