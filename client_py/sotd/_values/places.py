"""Devices, by names that every rank of a job has in common.

An accelerator is numbered from the one of its kind that the process was using when sotd first met
that kind. So `gpu:+0` is each rank's own, whichever that is.
"""

from __future__ import annotations

import sys
from typing import Any

from sotd._builtins import __builtins__  # noqa: F401

OWNERS = "Place", "CPUPlace", "CUDAPlace", "XPUPlace", "CustomPlace"

_origins: dict[str, int] = {}  # By kind.
_named: set[str] = set()  # The accelerators that have been given a name.


def _split(place: Any) -> tuple[str, str]:
    kind, _, number = str(place).removeprefix("Place(").removesuffix(")").partition(":")
    return kind, number


def _origin_of(kind: str) -> int | None:
    if kind not in _origins:
        current, number = _split(sys.modules["paddle"].base.framework._global_expected_place_)
        if current == kind:
            _origins.setdefault(kind, int(number))
    return _origins.get(kind)


def name_of(place: Any) -> str:
    kind, number = _split(place)
    if not number or kind == "undefined":
        return f"{kind}:{number}" if number else kind
    _named.add(f"{kind}:{number}")
    _origin_of(kind)
    return f"{kind}:{int(number) - _origins.setdefault(kind, int(number)):+}"


def device_of(name: str) -> str:
    """As `paddle.set_device` takes it. Raises LookupError if this process has no such device."""
    kind, _, offset = name.partition(":")
    if not offset:
        return name
    origin = _origin_of(kind)
    device = None if origin is None else f"{kind}:{origin + int(offset)}"
    # Paddle ends a process that makes a place for a device which is not there.
    if device not in sys.modules["paddle"].base.core.get_available_device():
        raise LookupError(f"this process has no device {name}")
    return str(device)


def make(name: str, *, is_generic: bool = False) -> Any:
    paddle = sys.modules["paddle"]
    place = paddle.device._convert_to_place(device_of(name))
    if not is_generic:
        return place
    generic = paddle.base.core.Place()
    generic.set_place(place)
    return generic


def _generator_of(device: str) -> Any:
    paddle = sys.modules["paddle"]
    core, (kind, _, number) = paddle.base.core, device.partition(":")
    if kind == "cpu":
        return core.default_cpu_generator()
    if kind in ("gpu", "xpu"):
        is_gpu = kind == "gpu"
        return (core.default_cuda_generator if is_gpu else core.default_xpu_generator)(int(number))
    return core.default_custom_device_generator(core.CustomPlace(kind, int(number)))


def random_states() -> dict[str, Any]:
    """Of the CPU, and of every device that a graph can have met."""
    return {device: _generator_of(device).get_state() for device in ("cpu", *_named)}


def restore_random_states(states: dict[str, Any]) -> None:
    for device, state in states.items():
        _generator_of(device).set_state(state)
