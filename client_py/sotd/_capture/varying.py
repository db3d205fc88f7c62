"""Which sizes of a call's tensors are expected to vary before they have been seen to."""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sotd._capture import entries
from sotd._capture.variant import Variant
from sotd._values import metas
from sotd._values.guard_nodes import GuardNodes
from sotd._values.metas import Axes
from sotd.v1 import facts_pb2, translation_pb2


def expected(
    entry: entries.Entry,
    roots: tuple[Any, ...],
    specs: Sequence[Any] | None,
    variants: Mapping[Any, Sequence[Variant]],
) -> Axes:
    """`variants` are all that the function has."""
    if isinstance(entry, entries.Continuation):
        held = [variant for known in list(variants.values()) for variant in known]
        return _after_break(
            [each for each in held if entry.points[-1] in each.resume_points], roots
        )
    return _declared(specs, entry, roots) if specs else {}


def _declared(specs: Sequence[Any], call: entries.Call, roots: tuple[Any, ...]) -> Axes:
    """By an `input_spec`, whose items follow the parameters. It is never enforced."""
    count, keywords = call
    function, *arguments = roots
    try:
        names = list(inspect.signature(function).parameters)
    except (TypeError, ValueError):
        names = []
    if names[:1] == ["self"]:  # The specs of a method leave it out.
        specs = [None, *specs]
    by_name = dict(zip(names, specs, strict=False))
    given = [*specs[:count], *[None] * (count - len(specs)), *map(by_name.get, keywords)]
    return dict(_unknown_axes(given, arguments))


def _unknown_axes(spec: Any, value: Any) -> Iterator[tuple[int, list[int]]]:
    if metas.is_tensor(value) and hasattr(spec, "shape"):
        yield id(value), [axis for axis, size in enumerate(spec.shape) if size in (None, -1)]
    elif isinstance(spec, dict) and type(value) is dict:
        for key in spec.keys() & value.keys():
            yield from _unknown_axes(spec[key], value[key])
    elif isinstance(spec, list | tuple) and type(value) in (list, tuple):
        for pair in zip(spec, value, strict=False):
            yield from _unknown_axes(*pair)


def _after_break(breakers: Sequence[Variant], roots: tuple[Any, ...]) -> Axes:
    """What follows from the variants that break here."""
    axes: Axes = {}
    for variant in breakers:
        for tensor in filter(metas.is_tensor, roots):
            sizes = enumerate(metas.shape_of(tensor))
            axes.setdefault(id(tensor), []).extend(i for i, n in sizes if n in variant.sizes)
        if variant.interruption and variant.interruption.code == "shape-from-data":
            # The op's results are on top of the stack, with a row for each item that it found.
            results = roots[-1] if type(roots[-1]) in (list, tuple) else roots[-1:]
            for result in results:
                axes.setdefault(id(result), []).append(0)
    return axes


def sizes_of(message: translation_pb2.Variant, values: Sequence[Any]) -> frozenset[int]:
    """What the symbolic sizes are in this call, to know them again after a break."""
    nodes = GuardNodes(message.guards)

    def is_size(node: int) -> bool:
        for _ in "shape", "meta":
            if nodes.reads[node] != facts_pb2.READ_ITEM:
                return False
            node = nodes.operands(node)[0]
        return bool(nodes.reads[node] == facts_pb2.READ_META)

    inputs = set(message.graph_inputs)
    return frozenset(
        values[node] for node in message.guards.symbols if node in inputs and is_size(node)
    ) - {1}
