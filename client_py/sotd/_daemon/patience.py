"""The account of waiting, which bounds the cost of a daemon that does not answer.

Every wait for a name server, a launch, a connection or a reply takes its limit from a `Patience`.
A conversation that fails leaves what it spent as a debt for the next, until a daemon speaks.
"""

import contextlib
import math
import time
from collections.abc import Iterator

_LEAST_USEFUL = 0.1  # Of a timeout. Less would not give a sound daemon a fair chance.


class Patience:
    """The seconds that one conversation may still wait, over all of its attempts."""

    debt = 0.0  # Of the process.

    def __init__(self, timeout: float, spent: float = 0) -> None:
        self._timeout = timeout
        self._left = timeout - spent
        self._renewable = timeout
        self._reserved = 0.0  # For the attempts after this one.
        self.limit = timeout  # Of this attempt, for messages.

    @classmethod
    def is_used_up(cls, timeout: float) -> bool:
        return timeout - cls.debt < _LEAST_USEFUL * timeout

    @contextlib.contextmanager
    def wait(self, at_most: float = math.inf) -> Iterator[float]:
        """Gives the limit for one wait, which may be zero, and charges for it."""
        seconds, started = max(0, min(at_most, self._left - self._reserved)), time.monotonic()
        try:
            yield seconds
        finally:
            self._left -= min(seconds, time.monotonic() - started)

    def begin_attempt(self, share: float) -> None:
        """It gets only `share`, unless its daemon speaks."""
        self._reserved, self.limit = max(0, self._left - share), share

    def renew(self) -> None:
        """A daemon has spoken. What failed attempts have cost stays spent."""
        self._left, self._reserved, self.limit = self._renewable, 0, self._timeout
        Patience.debt = 0

    def fail_attempt(self, share: float) -> bool:
        """Returns whether enough is left for another."""
        self._renewable, self._reserved = self._left, 0
        return self._left >= _LEAST_USEFUL * share

    def give_up(self) -> None:
        Patience.debt = max(Patience.debt, self._timeout - self._left)
