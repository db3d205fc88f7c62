"""Tensors, without their data."""

from __future__ import annotations

import sys
from typing import Any

from sotd import _native
from sotd._values import naming

Axes = dict[int, list[int]]  # Some axes of each tensor, by its id.

FIELDS = ("dtype", "shape", "strides", "stop_gradient", "place", "is_frozen")


def meta_of(tensor: Any) -> tuple[Any, ...]:
    """Goes through the native getters, which a subclass cannot replace."""
    is_sparse = naming.resolve("Tensor.is_selected_rows")(tensor)
    if not ((is_sparse or naming.resolve("Tensor.is_dense")(tensor)) and _holds_data(tensor)):
        raise TypeError("only a dense or SelectedRows tensor that holds data has a meta")
    dtype, shape, strides, place = (
        naming.resolve(f"Tensor.{field}").__get__(tensor)
        for field in ("dtype", "shape", "strides", "place")
    )
    stop_gradient = stops_gradient(tensor)
    place = naming.resolve(naming.name_of(place) or "")
    if is_sparse:
        height = naming.resolve("Tensor.get_selected_rows")(tensor).height()
        return dtype, tuple(shape), height, stop_gradient, place, False
    return dtype, tuple(shape), tuple(strides), stop_gradient, place, _native.is_frozen(tensor)


def stops_gradient(tensor: Any) -> bool:
    """Unlike Paddle's getter, it leaves a bare tensor bare. See `Shim::IsBare`."""
    return _native.is_bare(tensor) or naming.resolve("Tensor.stop_gradient").__get__(tensor)


def shielded(value: Any) -> Any:
    """For a bare tensor, an alias that takes whatever state Paddle makes. Else the value itself."""
    if not _native.is_bare(value):
        return value
    alias = naming.resolve("Tensor")()
    value._share_underline_tensor_to(alias)
    return alias


def _holds_data(tensor: Any) -> bool:
    is_empty = 0 in shape_of(tensor)
    return is_empty or bool(naming.resolve("Tensor._is_initialized")(tensor))


def is_tensor(value: Any) -> bool:
    return "paddle" in sys.modules and issubclass(type(value), naming.resolve("Tensor"))


def shape_of(tensor: Any) -> list[int]:
    return list(naming.resolve("Tensor.shape").__get__(tensor))
