"""What the daemon is told, so that it can expect sizes to vary before they have been seen to."""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sotd._capture import entries
from sotd._capture.variant import Variant
from sotd._values import metas
from sotd._values.metas import Axes
from sotd.v1 import facts_pb2


def breaks_before(
    entry: entries.Entry, variants: Mapping[Any, Sequence[Variant]]
) -> list[facts_pb2.Answers.Break]:
    """Those that lead to the entry. `variants` are all that the function has."""
    if not isinstance(entry, entries.Continuation):
        return []
    held = [variant for known in list(variants.values()) for variant in known]
    return [
        facts_pb2.Answers.Break(
            code=variant.interruption.code,
            sizes=variant.sizes,
            learned_axes=variant.message.interruption.learned_axes,
        )
        for variant in held
        if variant.interruption and entry.points[-1] in variant.resume_points
    ]


def declared(entry: entries.Entry, roots: tuple[Any, ...], specs: Sequence[Any] | None) -> Axes:
    """By an `input_spec`, whose items follow the parameters. It is never enforced."""
    if not specs or not isinstance(entry, entries.Call):
        return {}
    count, keywords = entry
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
