"""Measures the waiting that a worker's main thread asks of the system.

A wait counts for its length or its time limit, whichever is less, so a busy machine adds nothing.
"""

import math
import socket
import subprocess
import threading
import time


class Meter:
    def __init__(self):
        self.silence = 0.0  # The waits since a byte last arrived.
        self.longest_silence = 0.0
        for name in ("connect", "sendall", "recv"):
            self._watch(socket.socket, name, lambda connection, *_: connection.gettimeout())
        self._watch(subprocess.Popen, "communicate", lambda _, timeout=None: timeout)
        self._watch(threading.Thread, "join", lambda _, timeout=None: timeout)
        self._watch(time, "sleep", lambda seconds: seconds)
        self._is_waiting = False

    def _watch(self, owner, name, limit_of):
        real = getattr(owner, name)

        def watched(*arguments, **keywords):
            if threading.current_thread() is not threading.main_thread() or self._is_waiting:
                return real(*arguments, **keywords)
            limit, started = limit_of(*arguments, **keywords), time.monotonic()
            self._is_waiting = True
            try:
                result = real(*arguments, **keywords)
            finally:
                self._is_waiting = False
                limit = math.inf if limit is None else max(0, limit)
                self.silence += min(limit, time.monotonic() - started)
                self.longest_silence = max(self.longest_silence, self.silence)
            if name == "recv" and result:
                self.silence = 0.0
            return result

        setattr(owner, name, watched)
