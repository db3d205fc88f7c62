"""Learns which derivatives the caller takes of a network, and whether a jet would cost less.

Work is counted in passes through the network. In reverse mode, a derivative of order k takes 2**k.
"""

from __future__ import annotations

import collections
import dataclasses
import functools

from sotd._backends.derivatives.reruns import Rerun
from sotd._backends.derivatives.tables import Path, Table

_CALLS_KNOWN = 16
_MOST_TABLES = 8
_MOST_WIDTH = 512  # The numbers of a jet at one point.
_MOST_EXCESS = 2  # Over the points and passes of known calls. It bounds the memory of a jet.
_LONGEST_PAUSE = 1024
# The time of a jet's small ops, in multiplications, for each pass of the caller's.
_OVERHEAD = 1 << 19


@dataclasses.dataclass
class Use:
    """The derivatives that the caller has taken of one call."""

    points: int
    weights: int  # Their number, which is about that of a pass's multiplications for one point.
    places: dict[int, int]  # Those of the originals, by their addresses.
    coordinates: list[int]
    requests: set[Path] = dataclasses.field(default_factory=set)
    passes: int = 0  # Those that the requests take without a jet.
    is_known: bool = True  # False if some may have gone unseen, or no jet could answer one.

    def add(self, requests: list[Path]) -> None:
        self.requests.update(requests)
        self.passes += sum(1 << len(path) for path in requests)

    def gain_from(self, table: Table) -> int:
        """In multiplications."""
        return (self.passes - table.passes) * self.points * self.weights - self.passes * _OVERHEAD


class Demand:
    def __init__(self, rerun: Rerun, widths: dict[int, int]) -> None:
        self._uses: collections.deque[Use] = collections.deque(maxlen=_CALLS_KNOWN)
        self._table = functools.lru_cache(_MOST_TABLES)(functools.partial(Table, rerun, widths))
        self._pause = 0  # The calls that still go without a jet,
        self._next_pause = 0  # and as many after the next setback.

    def table_for(self, use: Use) -> Table | None:
        """Takes each call's use before its first request, and judges by the earlier ones."""
        earlier = list(self._uses)
        self._uses.append(use)
        if self._pause > 0:
            self._pause -= 1
            return None
        if not earlier or not earlier[-1].is_known:
            return None
        known = [each for each in earlier if each.is_known]
        table = self._table(frozenset().union(*(each.requests for each in known)))
        if table.width > _MOST_WIDTH:
            return None
        # A call with far more points is probably for a plot, and needs few derivatives.
        gainers = [each for each in known if each.gain_from(table) > 0]
        most_points = _MOST_EXCESS * max((each.points for each in gainers), default=-1)
        is_worthwhile = (
            use.points <= most_points
            and table.eager_passes <= _MOST_EXCESS * max(each.passes for each in gainers)
            and sum(each.gain_from(table) for each in known if each.points <= most_points) > 0
        )
        return table if is_worthwhile else None

    def note_success(self) -> None:
        self._next_pause //= 2

    def note_setback(self) -> None:
        """A jet has needed Paddle's kernels. Calls without one have compiled code already."""
        self._pause = self._next_pause
        self._next_pause = min(2 * self._next_pause + 1, _LONGEST_PAUSE)

    def note_surprise(self) -> None:
        """A jet could not answer. Only calls without one show what the caller does then."""
        self.note_setback()
        self._pause = max(self._pause, _CALLS_KNOWN)
