"""Paddle's static mode keeps state for the whole process, and locks none of it."""

import os
import threading

building = threading.Lock()  # There is one insertion point.
running = threading.RLock()  # A run may add to the executor's cache, and to a device's pools.


def _renew_locks() -> None:
    global building, running
    building, running = threading.Lock(), threading.RLock()


os.register_at_fork(after_in_child=_renew_locks)  # The threads that held them are not there.
