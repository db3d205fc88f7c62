"""Paddle has one insertion point for the process, so one thread at a time may build static ops."""

import os
import threading

lock = threading.Lock()


def _renew_lock() -> None:
    global lock
    lock = threading.Lock()


os.register_at_fork(after_in_child=_renew_lock)  # The thread that held it is not there.
