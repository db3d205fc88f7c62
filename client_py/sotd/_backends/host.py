"""What compiled code this process can run: its CPU, oneDNN, and the autograd shim."""

from __future__ import annotations

import json
import os
import sys
import threading
import warnings
from pathlib import Path

from sotd import _native
from sotd.v1.plan_pb2 import Target

_SHIM = Path(_native.__file__).with_name("libsotd_shim.so")
_SHIM_RECORD = _SHIM.with_suffix(".json")  # The build of Paddle that it was made for.
_VECTORS = {512: Target.AVX512, 256: Target.AVX2}

_target: Target | None = None
_target_lock = threading.Lock()


class PlanWarning(RuntimeWarning):
    """Compiled code cannot be used, so graphs run on Paddle's kernels."""


def target(*, may_warn: bool = True) -> Target:
    """What this process can run. The first call after Paddle is imported loads the shim."""
    global _target
    with _target_lock:
        if _target is not None:
            return _target
        has_paddle = "paddle" in sys.modules
        trouble = None
        if has_paddle:
            _native.find_flags(os.fsencode(sys.modules["paddle"].base.libpaddle.__file__))
            trouble = _load_shim()
        found = Target(
            machine=os.uname().machine,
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


def bfloat16() -> Target.Bfloat16:
    """How this CPU multiplies operands that are rounded to bfloat16."""
    has_dot_products, has_amx = _native.bfloat16_units()
    if not has_dot_products or target(may_warn=False).vectors != Target.AVX512:
        return Target.UNUSED
    return Target.AMX if has_amx else Target.DOT_PRODUCTS


def _load_shim() -> str | None:
    """Says why, if it cannot."""
    paddle = sys.modules["paddle"]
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
        _native.load_shim(os.fsencode(_SHIM))
    except RuntimeError as error:
        return str(error)
    return None


def _forget_lock() -> None:
    global _target_lock
    _target_lock = threading.Lock()


os.register_at_fork(after_in_child=_forget_lock)
