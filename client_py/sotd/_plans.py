"""Plans from the daemon, as graphs that the native module runs; and what that module calls back."""

from __future__ import annotations

import json
import os
import platform
import sys
import threading
import warnings
from pathlib import Path
from typing import Any

from sotd import _leaves, _native, _settings
from sotd._constants import decode as decode
from sotd._names import resolve as resolve
from sotd._native import Graph as Graph
from sotd.v1.plan_pb2 import Plan, Target

_SHIM = Path(__file__).with_name("libsotd_shim.so")
_SHIM_RECORD = _SHIM.with_suffix(".json")  # The build of Paddle that it was made for.
_VECTORS = {512: Target.AVX512, 256: Target.AVX2}

_target: Target | None = None
_target_lock = threading.Lock()
_warned_of_fault = False


class PlanWarning(RuntimeWarning):
    """Compiled code cannot be used, so graphs run on Paddle's kernels."""


class PlanError(RuntimeError):
    """A plan failed through no fault of the program's, under SOTD_STRICT=1."""


def load_graph(plan: Plan) -> Graph:
    """The graph keeps this plan for good, to use where a later one cannot be: give it replay."""
    if plan.native_op_count:
        target()
    return Graph(plan)


def upgrade(graph: Graph, plan: Plan) -> None:
    """Makes later calls use `plan`. Any thread may do so; running calls keep the plan they have."""
    target()
    try:
        graph.upgrade(plan)
    except (LookupError, RuntimeError, ValueError) as fault:
        report_fault(str(fault))


def target(*, may_warn: bool = True) -> Target:
    """What this process can run. The first call after Paddle is imported loads the shim."""
    global _target
    with _target_lock:
        if _target is not None:
            return _target
        has_paddle = "paddle" in sys.modules
        trouble = _load_shim() if has_paddle else None
        found = Target(
            machine=platform.machine(),
            vectors=_VECTORS.get(_native.vector_bits(), Target.PORTABLE),
            has_autograd_shim=has_paddle and trouble is None,
            has_onednn=_native.has_onednn(),
        )
        if has_paddle:
            _target = found
    if trouble and may_warn:
        message = f"sotd: graphs that need gradients will not be compiled: {trouble}"
        warnings.warn(message, PlanWarning, stacklevel=2)
    return found


def _load_shim() -> str | None:
    """Says why, if it cannot."""
    paddle = _paddle()
    core = paddle.base.core
    try:
        built_for = json.loads(_SHIM_RECORD.read_text())
    except FileNotFoundError:
        return "sotd was built without Paddle. Install Paddle, then reinstall sotd."
    running = [paddle.version.full_version, paddle.version.commit, paddle.version.cuda()]
    if running != built_for:
        theirs, ours = (
            f"{version} (commit {commit[:10]}, CUDA {cuda})"
            for version, commit, cuda in (running, built_for)
        )
        return f"sotd was built for Paddle {ours}, and this is {theirs}."
    try:
        _native.load_shim(os.fsencode(_SHIM), core.eager._run_custom_op)
        core.load_op_meta_info_and_register_op(str(_SHIM))
    except RuntimeError as error:
        return str(error)
    return None


def _paddle() -> Any:
    return sys.modules["paddle"]


def _forget_lock() -> None:
    global _target_lock
    _target_lock = threading.Lock()


os.register_at_fork(after_in_child=_forget_lock)


# The native module calls the rest, and `decode` and `resolve`.


def report_fault(reason: str) -> None:
    global _warned_of_fault
    if _settings.strict():
        raise PlanError(f"a plan failed: {reason}")
    if not _warned_of_fault:
        _warned_of_fault = True
        message = f"sotd: a plan failed, so its graph runs on Paddle's kernels: {reason}"
        warnings.warn(message, PlanWarning, stacklevel=2)


class Checkpoint:
    """The state that a graph may change before one of its steps raises."""

    def __init__(self, tensors: tuple[Any, ...], saves_random_state: bool, saves_amp: bool) -> None:
        paddle = _paddle()
        self._grad_mode = paddle.base.core._has_grad()
        self._amp = _leaves.amp_state() if saves_amp else None
        self._random_state = paddle.get_rng_state() if saves_random_state else None
        self._tensors = [(x, x.stop_gradient, paddle._C_ops.assign(x.detach())) for x in tensors]

    def restore_modes(self) -> None:
        _paddle().base.core._set_has_grad(self._grad_mode)
        if self._amp is not None:
            _leaves.set_amp(self._amp)

    def restore(self) -> None:
        self.restore_modes()
        if self._random_state is not None:
            _paddle().set_rng_state(self._random_state)
        for tensor, stop_gradient, data in self._tensors:
            # Through an alias, so that views see it and autograd does not.
            alias = tensor.detach()
            if alias.is_contiguous():
                alias.copy_(data, True)  # It moves no version counter; nor does batch norm.
            else:
                alias[...] = data
            tensor.stop_gradient = stop_gradient


def address_of(tensor: Any) -> int:
    if not (tensor.is_dense() and tensor._is_initialized() and tensor.place.is_cpu_place()):
        raise ValueError("a region needs a dense tensor that holds data on the CPU")
    address: int = tensor.data_ptr()
    return address


def empty(shape: list[int], dtype: str) -> Any:
    return _paddle()._C_ops.empty(shape, resolve(f"dtype.{dtype}"), resolve("CPUPlace.cpu"))


def size_of(dtype: str) -> int:
    size: int = _paddle().base.core.size_of_dtype(resolve(f"dtype.{dtype}"))
    return size
