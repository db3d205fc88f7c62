"""Spares a loop over many objects a round trip for each."""

from __future__ import annotations

import collections
from collections.abc import Hashable
from typing import Any


class Pages:
    """Series of objects that were held back, of which the daemon tends to want one after another.

    Once it has asked for more than `patience` of a series, each question also gets a page of those
    that follow. A page is as long as all that went before it, but at least `shortest`.
    """

    def __init__(self, *, patience: int, shortest: int = 0) -> None:
        self._patience = patience
        self._shortest = shortest
        self._series: dict[Hashable, list[Any]] = collections.defaultdict(list)
        self._taken: collections.Counter[Hashable] = collections.Counter()
        self._waiting: dict[int, Hashable] = {}  # The series of each object, by its id.

    def add(self, series: Hashable, value: Any) -> None:
        if id(value) not in self._waiting:
            self._waiting[id(value)] = series
            self._series[series].append(value)

    def discard(self, value: Any) -> None:
        self._waiting.pop(id(value), None)

    def after(self, value: Any) -> list[Any]:
        """What goes with `value`, which the daemon has asked for."""
        series = self._waiting.pop(id(value), None)
        if series is None:
            return []
        self._taken[series] += 1
        if self._taken[series] <= self._patience:
            return []
        members = self._series[series]
        position = list(map(id, members)).index(id(value))
        rest = [m for m in members[position:] + members[:position] if id(m) in self._waiting]
        page = rest[: max(self._taken[series], self._shortest)]
        self._taken[series] += len(page)
        for member in page:
            self.discard(member)
        return page
