"""Paddle's static mode keeps state for the whole process, and locks none of it."""

import contextlib
import os
import sys
import threading
from collections.abc import Iterator
from typing import Any

building = threading.Lock()  # There is one insertion point.
running = threading.RLock()  # A run may add to the executor's cache, and to a device's pools.


@contextlib.contextmanager
def kept_to_this_thread() -> Iterator[None]:
    """Paddle starts a new thread in the mode that any thread set last. Its ops would crash."""
    framework = sys.modules["paddle"].base.framework
    modes: Any = type(framework.global_var)
    builder, publish = threading.get_ident(), modes.__setattr__

    def assign(mode: Any, name: str, value: Any) -> None:
        if name == "_dygraph_tracer_" and threading.get_ident() == builder:
            framework.core._switch_tracer(value)
            vars(mode)[name] = value
        else:
            publish(mode, name, value)

    modes.__setattr__ = assign
    try:
        yield
    finally:
        modes.__setattr__ = publish


def _renew_locks() -> None:
    global building, running
    building, running = threading.Lock(), threading.RLock()


os.register_at_fork(after_in_child=_renew_locks)  # The threads that held them are not there.
