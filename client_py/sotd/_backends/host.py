"""What compiled code this process can run: its CPU, oneDNN, and the autograd shim."""

from __future__ import annotations

import os
import sys
import threading
import warnings

from sotd import _native, _versions
from sotd._backends import shims
from sotd._daemon.errors import warn_once
from sotd.v1.plan_pb2 import Target

_VECTORS = {512: Target.AVX512, 256: Target.AVX2}

_target: Target | None = None
trouble: str | None = None  # With the shim.
_target_lock = threading.Lock()


class PlanWarning(RuntimeWarning):
    """Compiled code cannot be used, so graphs run on Paddle's kernels."""


def target(*, may_warn: bool = True) -> Target:
    """What this process can run. The first call after Paddle is imported loads the shim."""
    global _target, trouble
    with _target_lock:
        if _target is not None:
            return _target
        has_paddle = "paddle" in sys.modules
        if has_paddle:
            _native.find_flags(os.fsencode(sys.modules["paddle"].base.libpaddle.__file__))
            trouble = _load_shim()
        found = Target(
            machine=os.uname().machine,
            vectors=_VECTORS.get(_native.vector_bits(), Target.PORTABLE),
            has_autograd_shim=has_paddle and trouble is None,
            has_onednn=_native.has_onednn(),
            has_paddle_3_2=has_paddle and _versions.of_paddle().startswith("3.2."),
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


def serves_paddle() -> bool:
    """Warns once if not. A release that is newer than sotd must pass the shim's self-test."""
    if _versions.is_tested():
        return True
    if not _versions.is_too_old() and target(may_warn=False).has_autograd_shim:
        return True
    warn_once("version", f"{describe_unserved()}, so nothing is captured")
    return False


def describe_unserved() -> str:
    why = f" ({trouble})" if trouble else ""
    return (
        f"Paddle {', '.join(_versions.TESTED)} are served, and later releases that pass a"
        f" self-test, but this is {_versions.of_paddle()}{why}"
    )


def _load_shim() -> str | None:
    """Says why, if it cannot."""
    if _versions.is_too_old():
        return "it is too old"
    try:
        _native.load_shim(os.fsencode(shims.find()))
    except (shims.NoShimError, RuntimeError) as error:
        return str(error)
    return None


def _forget_lock() -> None:
    global _target_lock
    _target_lock = threading.Lock()


os.register_at_fork(after_in_child=_forget_lock)
