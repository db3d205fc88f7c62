"""Shows what sotd is busy with: in `paddle.profiler`, and on a terminal if it takes long."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sotd import _native, _settings
from sotd._telemetry import log
from sotd._telemetry.counting import counters
from sotd._telemetry.text import duration, graph_id, printable

_PATIENCE = 1.0  # Seconds before a wait is shown.

_waits = threading.local()
_waiting: set[int] = set()  # Threads.
_has_told = False


def profiled(name: str) -> contextlib.AbstractContextManager[Any]:
    utils = sys.modules.get("paddle.profiler.utils")
    if utils is None or not utils.in_profiler_mode():
        return contextlib.nullcontext()
    event: contextlib.AbstractContextManager[Any] = utils.RecordEvent(f"sotd {printable(name)}")
    return event


@dataclass
class Compilation:
    is_compiled: bool = True  # False if the graph turned out to gain nothing.


@contextlib.contextmanager
def compiling(digest: bytes) -> Iterator[Compilation]:
    """If the block succeeds, its time is logged, and kept for `sotd.explain`."""
    subject, started = f"graph {graph_id(digest)}", time.perf_counter()
    with profiled(f"compile {subject}"):
        yield (compilation := Compilation())
    if compilation.is_compiled:
        seconds = time.perf_counter() - started
        counters.compilations.setdefault(digest, []).append(seconds)
        log.info(f"{subject}: compiled in {duration(seconds)}")


@contextlib.contextmanager
def waiting_for(subject: str) -> Iterator[None]:
    """Of nested waits, the innermost is shown."""
    subjects: list[str] = vars(_waits).setdefault("subjects", [])
    subjects.append(subject)
    try:
        _native.begin_wait()
        _waiting.add(threading.get_ident())
        with _Notice(subjects) if len(subjects) == 1 and os.isatty(2) else contextlib.nullcontext():
            yield
    finally:
        _native.end_wait()
        subjects.pop()
        if not subjects:
            _waiting.discard(threading.get_ident())


def is_waiting() -> bool:
    """Whether any thread waits for the daemon."""
    return bool(_waiting)


def tell_of_compiling(seconds: float) -> None:
    """Once, on a terminal, if the job has gone on for so long without its compiled code."""
    global _has_told
    is_quiet = _has_told or _waiting or _settings.log_level() in ("error", "off")
    if seconds >= _PATIENCE and not is_quiet and os.isatty(2):
        _has_told = True
        _write("compiling in the background; the job will speed up when that is done")


def _write(line: str) -> None:
    # Not through sys.stderr, whose lock a fork could catch held.
    with contextlib.suppress(OSError):
        os.write(2, f"sotd: {printable(line)}\n".encode())


class _Notice(threading.Thread):
    """Prints whole lines, since other ranks and warnings may write to the terminal meanwhile."""

    def __init__(self, subjects: list[str]) -> None:
        super().__init__(name="sotd-notice", daemon=True)
        self._subjects = subjects
        self._is_over = threading.Event()

    def __enter__(self) -> None:
        with contextlib.suppress(RuntimeError):  # No thread starts while Python exits.
            self.start()

    def __exit__(self, *_: object) -> None:
        self._is_over.set()
        if self.is_alive():
            self.join()

    def run(self) -> None:
        shown = None
        while not self._is_over.wait(_PATIENCE):
            if (subject := self._subjects[-1]) != shown:
                shown = subject
                _write(f"waiting for {subject}...")
