"""Which sizes of a call's tensors are expected to vary before they have been seen to."""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Sequence
from typing import Any

from sotd import _native, _portable

Axes = dict[int, Sequence[int]]  # By the id of a tensor.

_MARKER = "__sot_dynamic_dims"  # Where `paddle.jit.marker.dynamic_dims` leaves them.


def marked(tensor: Any, rank: int) -> Sequence[int]:
    axes = (_native.instance_dict(tensor) or {}).get(_MARKER)
    is_valid = type(axes) is tuple and all(type(axis) is int for axis in axes)
    return [axis % rank for axis in axes if -rank <= axis < rank] if is_valid else ()


def declared(specs: Sequence[Any], entry: Any, roots: tuple[Any, ...]) -> Axes:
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


def _unknown_axes(spec: Any, value: Any) -> Iterator[tuple[int, Sequence[int]]]:
    if _portable.is_tensor(value) and hasattr(spec, "shape"):
        yield id(value), [axis for axis, size in enumerate(spec.shape) if size in (None, -1)]
    elif isinstance(spec, dict) and type(value) is dict:
        for key in spec.keys() & value.keys():
            yield from _unknown_axes(spec[key], value[key])
    elif isinstance(spec, list | tuple) and type(value) in (list, tuple):
        for pair in zip(spec, value, strict=False):
            yield from _unknown_axes(*pair)


def from_data(result: Any) -> Axes:
    """Of the result of an op whose shape depends on data: it has a row for each item found."""
    tensors = result if type(result) in (list, tuple) else [result]
    return {id(tensor): [0] for tensor in tensors if _portable.is_tensor(tensor)}
