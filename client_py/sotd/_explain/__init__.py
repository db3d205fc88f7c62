"""`sotd.explain`: what was captured, where it broke, and what it cost."""

from __future__ import annotations

import atexit
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sotd import _capture, _daemon, _observation, _options
from sotd._explain import collect
from sotd._explain.report import Report

__all__ = ["Report", "explain", "report_at_exit"]


def explain(fn: Callable[..., Any]) -> Callable[..., Report]:
    """Returns a function that calls `fn`, and reports on all its calls so far.

    `fn` is captured for these calls if it is not yet, and is left as it is. The calls wait for
    compilations, so that the times are those of a job that has warmed up.
    """
    captured = fn if _is_captured(fn) else _capture.capture(fn, _options.parse())
    recording = _observation.Recording()

    def explained(*args: Any, **kwargs: Any) -> Report:
        _daemon.wait()
        recording.start()
        try:
            result = captured(*args, **kwargs)
        finally:
            recording.stop()
        report = collect.report_of(recording)
        report.result = result
        return report

    return explained


def _is_captured(fn: Any) -> bool:
    paddle = sys.modules.get("paddle")
    if paddle is not None and isinstance(fn, paddle.nn.Layer):
        fn = fn.forward
    return isinstance(getattr(fn, "__func__", fn), _capture.StaticFunction) or isinstance(
        fn, _capture.StaticFunction
    )


def report_at_exit(folder: Path) -> None:
    """For `sotd explain`: records all that this process does, and leaves the report in `folder`."""
    recording, process = _observation.Recording(), os.getpid()
    recording.start()

    def write() -> None:
        if recording.functions and os.getpid() == process:
            rank = os.environ.get("PADDLE_TRAINER_ID", "")
            label = f"rank {int(rank)}" if rank.isdecimal() else f"process {process}"
            draft = folder / f"{process}.tmp"
            draft.write_text(collect.report_of(recording).to_json())
            draft.replace(folder / f"{label}.{process}.json")

    atexit.register(write)
