"""Spares a loop over many objects a round trip for each."""

from __future__ import annotations

import collections
import dataclasses
import itertools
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


@dataclasses.dataclass
class _Series:
    members: list[Any] = dataclasses.field(default_factory=list)
    run_end: int = 0  # The position of the member that went last.
    run_length: int = 0


class Runs:
    """Like `Pages`, but only a loop gets any: one that asks for more than `patience` neighbours.

    A page goes on in the loop's direction, and is as long as its run so far.
    """

    def __init__(self, *, patience: int) -> None:
        self._patience = patience
        self._series: dict[Hashable, _Series] = collections.defaultdict(_Series)
        self._waiting: dict[int, tuple[_Series, int]] = {}  # The place of each object, by its id.

    def add(self, name: Hashable, value: Any) -> None:
        if id(value) not in self._waiting:
            series = self._series[name]
            self._waiting[id(value)] = series, len(series.members)
            series.members.append(value)

    def discard(self, value: Any) -> None:
        self._waiting.pop(id(value), None)

    def after(self, value: Any) -> list[Any]:
        """What goes with `value`, which the daemon has asked for."""
        if id(value) not in self._waiting:
            return []
        series, position = self._waiting.pop(id(value))
        step, stop = (1, len(series.members)) if position >= series.run_end else (-1, -1)
        if self._first_waiting(series, range(series.run_end, position, step), 1):
            series.run_length = 0  # It has skipped one.
        series.run_length += 1
        count = series.run_length if series.run_length > self._patience else 0
        page = self._first_waiting(series, range(position, stop, step), count)
        series.run_end = page[-1] if page else position
        series.run_length += len(page)
        for index in page:
            self.discard(series.members[index])
        return [series.members[index] for index in page]

    def _first_waiting(self, series: _Series, positions: range, count: int) -> list[int]:
        waiting = (index for index in positions if id(series.members[index]) in self._waiting)
        return list(itertools.islice(waiting, count))
