"""A slow network between workers and a daemon."""

import contextlib
import queue
import socket
import threading
import time


class Proxy:
    """Adds `delay` to each round trip, the TCP handshake's included, and counts them."""

    def __init__(self, port, delay):
        self._port, self._delay = port, delay
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"localhost:{self._listener.getsockname()[1]}"
        self.connections = 0
        self.round_trips = 0  # An upper bound: the times that a worker spoke after its daemon had.
        _spawn(self._accept)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self._listener:
            self._listener.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                _spawn(self._relay, self._listener.accept()[0])

    def _relay(self, worker):
        self.connections += 1
        self.round_trips += 1
        time.sleep(self._delay)
        last_speaker = None

        def carry(source, target):
            nonlocal last_speaker
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            in_flight = queue.SimpleQueue()
            delivery = _spawn(_deliver, in_flight, target)
            with contextlib.suppress(OSError):
                while data := source.recv(1 << 20):
                    self.round_trips += source is worker and last_speaker is not worker
                    last_speaker = source
                    in_flight.put((time.monotonic() + self._delay / 2, data))
            in_flight.put(None)
            delivery.join()

        with worker, socket.create_connection(("127.0.0.1", self._port)) as daemon:
            back = _spawn(carry, daemon, worker)
            carry(worker, daemon)
            back.join()


def _deliver(in_flight, target):
    with contextlib.suppress(OSError):
        for due, data in iter(in_flight.get, None):
            time.sleep(max(0, due - time.monotonic()))
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)


def _spawn(work, *arguments):
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread
