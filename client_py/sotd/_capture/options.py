"""The arguments of `to_static`, checked."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from typing import Any

from sotd import _settings
from sotd._backends.options import CompilerOptions

# Paddle's values of `backend`, and what each means as a `compiler`.
_COMPILERS = {"CINN": "CINN", "PCC": "PCC", "PHI": None, "NONE": None}


@dataclass(frozen=True)
class Options(CompilerOptions):
    backend: str  # One of _settings.BACKENDS.
    allow_breaks: bool
    input_spec: tuple[Any, ...] | None
    precision: str  # One of _settings.PRECISIONS.
    is_marked: bool = True  # If not, nobody has asked for it, so nobody is told of its troubles.

    def backend_now(self) -> str:
        """`auto` is `paddle` where that brings CINN, which depends on the current device."""
        backend = _settings.backend(self.backend)
        utils = sys.modules.get("paddle.jit.dy2static.utils")
        has_cinn = self.compiler == "CINN" and utils is not None and utils.cinn_is_available()
        return "paddle" if backend == "auto" and has_cinn else backend


def parse_options(
    input_spec: Any = None,
    build_strategy: Any = None,
    backend: Any = "auto",
    allow_breaks: bool = True,
    precision: Any = "float32",
) -> Options:
    if input_spec is not None and not isinstance(input_spec, list | tuple):
        raise TypeError(f"input_spec must be a list or a tuple, not {type(input_spec).__name__}")
    paddles_name = str(getattr(backend, "name", backend)).upper()
    if paddles_name in _COMPILERS:
        backend = "paddle" if paddles_name == "PCC" else "auto"
    return Options(
        backend=_settings.backend(backend),
        allow_breaks=bool(allow_breaks),
        input_spec=None if input_spec is None else tuple(input_spec),
        # A dtype of Paddle's or NumPy's spells its name too.
        precision=_settings.precision(str(precision).removeprefix("paddle.")),
        compiler=_COMPILERS.get(paddles_name, "CINN"),
        strategy=() if build_strategy is None else _changes_in(build_strategy),
    )


def _changes_in(strategy: Any) -> tuple[tuple[str, Any], ...]:
    """Unlike a BuildStrategy, these can be pickled, and be part of a key."""
    paddle = sys.modules.get("paddle")
    if paddle is None or not isinstance(strategy, paddle.static.BuildStrategy):
        kind = type(strategy).__name__
        raise TypeError(f"build_strategy must be a paddle.static.BuildStrategy, not {kind}")
    default = paddle.static.BuildStrategy()
    names = [name for name, member in vars(type(default)).items() if isinstance(member, property)]
    values = ((name, getattr(strategy, name)) for name in names)
    return tuple((name, value) for name, value in values if value != getattr(default, name))
