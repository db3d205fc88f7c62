"""What the native module calls while it loads and runs a plan."""

from __future__ import annotations

import sys
from typing import Any

from sotd import _leaves
from sotd._backends.derivatives import derive as derive
from sotd._backends.graphs import expect_derivatives as expect_derivatives
from sotd._backends.graphs import fix_sizes as fix_sizes
from sotd._backends.graphs import wake as wake
from sotd._backends.plans import report_fault as report_fault
from sotd._backends.recomputation import recompute as recompute
from sotd._values import places
from sotd._values.constants import decode as decode
from sotd._values.naming import resolve as resolve


class Checkpoint:
    """The state that a graph may change before one of its steps raises."""

    def __init__(
        self, written: list[Any], toggled: list[Any], saves_random_state: bool, saves_amp: bool
    ) -> None:
        paddle = _paddle()
        self._grad_mode = paddle.base.core._has_grad()
        self._amp = _leaves.amp_state() if saves_amp else None
        self._random_state = places.random_states() if saves_random_state else None
        self._copies = [(x, paddle._C_ops.assign(x.detach())) for x in written]
        self._flags = [(x, x.stop_gradient) for x in (*written, *toggled)]

    def restore_modes(self) -> None:
        _paddle().base.core._set_has_grad(self._grad_mode)
        if self._amp is not None:
            _leaves.set_amp(self._amp)

    def restore(self) -> None:
        self.restore_modes()
        if self._random_state is not None:
            places.restore_random_states(self._random_state)
        for tensor, data in self._copies:
            # Through an alias, so that views see it and autograd does not.
            alias = tensor.detach()
            if not alias._is_initialized() and data._is_initialized():  # A gradient was cleared.
                alias.get_tensor()._share_data_with(data.get_tensor())
            elif alias.is_contiguous():
                alias.copy_(data, True)  # It moves no version counter; nor does batch norm.
            else:
                alias[...] = data
        for tensor, stop_gradient in self._flags:
            tensor.stop_gradient = stop_gradient


def address_of(tensor: Any) -> int:
    if not (tensor.is_dense() and tensor._is_initialized() and tensor.place.is_cpu_place()):
        raise ValueError("a region needs a dense tensor that holds data on the CPU")
    address: int = tensor.data_ptr()
    return address


def lie_apart(tensors: tuple[Any, ...]) -> bool:
    """Tensors that share a gradient also share their memory."""
    return len({tensor.data_ptr() for tensor in tensors}) == len(tensors)


def empty(shape: list[int], dtype: str) -> Any:
    return _paddle()._C_ops.empty(shape, resolve(f"dtype.{dtype}"), resolve("CPUPlace.cpu"))


def size_of(dtype: str) -> int:
    size: int = _paddle().base.core.size_of_dtype(resolve(f"dtype.{dtype}"))
    return size


def _paddle() -> Any:
    return sys.modules["paddle"]
