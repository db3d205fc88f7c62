"""Which sizes of a call's tensors are expected to vary before they have been seen to."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from sotd import _names, _native, _portable
from sotd.v1 import facts_pb2, translation_pb2

if TYPE_CHECKING:
    from sotd._lookup import Variant

Axes = dict[int, list[int]]  # By the id of a tensor.

_MARKER = "__sot_dynamic_dims"  # Where `paddle.jit.marker.dynamic_dims` leaves them.


def marked(tensor: Any, rank: int) -> Sequence[int]:
    axes = (_native.instance_dict(tensor) or {}).get(_MARKER)
    if type(axes) is not tuple:
        return ()
    return [axis % rank for axis in axes if type(axis) is int and -rank <= axis < rank]


def expected(
    entry: Any, roots: tuple[Any, ...], specs: Sequence[Any] | None, held: Sequence[Variant]
) -> Axes:
    """`entry` is as the native dispatcher gives it."""
    if isinstance(entry, tuple) and isinstance(entry[0], bytes):
        return _after_break(entry, roots, held)
    return _declared(specs, entry, roots) if specs else {}


def _declared(specs: Sequence[Any], entry: Any, roots: tuple[Any, ...]) -> Axes:
    """By an `input_spec`, whose items follow the parameters. It is never enforced."""
    count, *keywords = entry if isinstance(entry, tuple) else (entry,)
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
    if _portable.is_tensor(value) and hasattr(spec, "shape"):
        yield id(value), [axis for axis, size in enumerate(spec.shape) if size in (None, -1)]
    elif isinstance(spec, dict) and type(value) is dict:
        for key in spec.keys() & value.keys():
            yield from _unknown_axes(spec[key], value[key])
    elif isinstance(spec, list | tuple) and type(value) in (list, tuple):
        for pair in zip(spec, value, strict=False):
            yield from _unknown_axes(*pair)


def _after_break(entry: tuple[bytes, ...], roots: tuple[Any, ...], held: Sequence[Variant]) -> Axes:
    """What follows from the variant that broke. `held` are all of the function's."""
    axes: Axes = {}
    for variant in held:
        if not any(code.point == entry[-1] for code in variant.message.resume_code):
            continue
        for tensor in filter(_portable.is_tensor, roots):
            sizes = enumerate(_names.resolve("Tensor.shape").__get__(tensor))
            axes.setdefault(id(tensor), []).extend(i for i, n in sizes if n in variant.sizes)
        if variant.message.interruption.code == "shape-from-data":
            # The op's results are on top of the stack, with a row for each item that it found.
            results = roots[-1] if type(roots[-1]) in (list, tuple) else roots[-1:]
            for result in results:
                axes.setdefault(id(result), []).append(0)
    return axes


def sizes_of(message: translation_pb2.Variant, values: Sequence[Any]) -> frozenset[int]:
    """What the symbolic sizes are in this call, to know them again after a break."""
    guards = message.guards
    starts = [0, *itertools.accumulate(guards.operand_counts)]

    def is_size(node: int) -> bool:
        for _ in "shape", "meta":
            if guards.reads[node] != facts_pb2.READ_ITEM:
                return False
            node = guards.operands[starts[node]]
        return bool(guards.reads[node] == facts_pb2.READ_META)

    inputs = set(message.graph_inputs)
    return frozenset(
        values[node] for node in guards.symbols if node in inputs and is_size(node)
    ) - {1}
