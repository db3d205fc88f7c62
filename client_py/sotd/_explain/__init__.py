"""`sotd.explain`: what was captured, where it broke, and what it cost."""

from __future__ import annotations

import atexit
import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, cast

from sotd import _outcome, _settings
from sotd._backends import graphs
from sotd._capture import static_function
from sotd._capture.options import parse_options
from sotd._capture.records import observation
from sotd._explain import collect
from sotd._explain.reports import Report
from sotd._explain.sampling import Sampler, Samples
from sotd._telemetry import times
from sotd._telemetry.counting import counters

__all__ = ["Report", "explain", "report", "report_at_exit"]


def explain(fn: Callable[..., Any]) -> Callable[..., Report]:
    """Returns a function that calls `fn`, and reports on all its calls so far.

    `fn` is captured for these calls if it is not yet, and is left as it is. The calls wait for
    compilations, so that the times are those of a job that has warmed up.
    """
    paddle = sys.modules.get("paddle")
    is_layer = paddle is not None and isinstance(fn, paddle.nn.Layer)
    if is_layer and _is_frozen(fn):
        is_layer, captured = False, fn
    else:
        captured = _captured(cast(Any, fn).forward if is_layer else fn)
    recording = observation.Recording(is_of_calls=True)
    calls: list[times.Parts] = []

    def explained(*args: Any, **kwargs: Any) -> Report:
        graphs.wait()
        with _as_forward(fn, captured) if is_layer else contextlib.nullcontext():
            recording.start()
            before = times.so_far()
            try:
                result = (fn if is_layer else captured)(*args, **kwargs)
            finally:
                calls.append(times.so_far() - before)
                recording.stop()
        whole = collect.report_of(recording, list(calls), Samples())
        whole.result = result
        return whole

    return explained


def _is_frozen(layer: Any) -> bool:
    from sotd._capture import frozen  # It needs Paddle.

    return frozen.is_frozen(layer)


def _captured(function: Any) -> Any:
    parts = function, getattr(function, "__func__", None)
    if any(isinstance(part, static_function.StaticFunction) for part in parts):
        return function
    _settings.check()
    return static_function.capture(function, parse_options())


@contextlib.contextmanager
def _as_forward(layer: Any, captured: Any) -> Iterator[None]:
    """As `to_static` would have it, but only for a while."""
    attributes = vars(layer)
    own = attributes.get("forward")
    attributes["forward"] = captured
    try:
        yield
    finally:
        del attributes["forward"]
        if own is not None:
            attributes["forward"] = own


def report() -> Report:
    """On this process so far. It slows nothing down, so it does not name the inputs of graphs."""
    return _of_process(collect.from_counters(), Samples())


def _of_process(recording: observation.Recording, samples: Samples) -> Report:
    whole = collect.report_of(recording, times.timeline(samples.while_compiling), samples)
    whole.unmarked = list(counters.verdicts.values())
    if not whole.graphs:
        whole.why_nothing = _outcome.why_nothing()
    return whole


def report_at_exit(folder: Path) -> None:
    """For `sotd explain`: records all that this process does, and leaves the report in `folder`."""
    recording, process = observation.Recording(is_of_calls=False), os.getpid()
    sampler = Sampler()
    recording.start()

    def write() -> None:
        if os.getpid() == process:
            rank = os.environ.get("PADDLE_TRAINER_ID", "")
            label = f"rank {int(rank)}" if rank.isdecimal() else f"process {process}"
            draft = folder / f"{process}.tmp"
            draft.write_text(_of_process(recording, sampler.finish()).to_json())
            draft.replace(folder / f"{label}.{process}.json")

    atexit.register(write)
