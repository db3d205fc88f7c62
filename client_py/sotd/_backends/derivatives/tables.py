"""The function that computes a *jet*: several derivatives of a network, at each of its points.

A *path* names a derivative by the originals that it is taken by, in turn. Its *coefficients* are a
tensor [points, numbers, columns]: each number of the derivative before it, by each column of the
last original. For an output of one column and `x` of two, the path (x, x) has the Hessians.
"""

from __future__ import annotations

import collections
import functools
import itertools
import math
from collections.abc import Container, Iterator
from typing import Any

from sotd import _native
from sotd._backends.derivatives import reruns

Path = tuple[int, ...]
Direction = tuple[int, int]  # An original, and one of its columns.
Entry = tuple[Path, int]  # One of a path's coefficients, at every point.


class Table:
    def __init__(self, rerun: reruns.Rerun, widths: dict[int, int], paths: frozenset[Path]) -> None:
        self.rerun = rerun
        self.paths = sorted(paths)
        self.width = rerun.columns * sum(math.prod(widths[x] for x in path) for path in paths)
        self.seeded: frozenset[Entry] = frozenset()  # Those whose gradient has not always been 0.
        self._widths = widths
        self._reach: list[int] | None = None
        self._joiners: dict[frozenset[Entry], reruns.Function] = {}

    @functools.cached_property
    def passes(self) -> int:
        """Through the network, when compiled. All outputs share those of forward mode."""
        return 1 + len({each for path in self.paths for each in self._partials(path)})

    @functools.cached_property
    def eager_passes(self) -> int:
        """On Paddle's kernels."""
        grads = {(*each[:-1], each[-1][0]) for path in self.paths for each in self._partials(path)}
        return self.rerun.columns * sum(1 << len(each) for each in grads)

    @functools.cached_property
    def separately(self) -> reruns.Function:
        """Gives the coefficients of each path, with Paddle's own nodes."""
        return self.rerun.followed_by([*self._lines(self._entries()), "return coefficients"])

    def joined(self, arguments: list[Any]) -> tuple[Any, frozenset[Entry]]:
        """All coefficients as one vector, which has one backward, and the entries that this covers.

        A Laplacian seeds only the diagonal of the Hessian. So the first call is not worth
        compiling: it shows which entries need a backward.
        """
        entries = self.seeded or frozenset(self._entries())
        if entries not in self._joiners:
            lines = *self._lines(entries), "return concat([x.flatten() for x in coefficients])"
            plain = self.rerun.followed_by(lines)
            is_first = not self._joiners
            self._joiners[entries] = reruns.capture(plain)
            if is_first:
                return plain(*arguments), entries
        return self._joiners[entries](*arguments), entries

    def split(self, joined: Any, points: int) -> list[Any]:
        coefficients, start = [], 0
        for path in self.paths:
            *earlier, columns = (self._widths[x] for x in path)
            shape = [points, self.rerun.columns * math.prod(earlier), columns]
            coefficients.append(joined[start : (start := start + math.prod(shape))].reshape(shape))
        return coefficients

    def reach(self, sources: dict[int, Any], arguments: list[Any]) -> list[int]:
        """The originals that a backward from the coefficients gives gradients to.

        An optimizer can tell zeros from no gradient, and all paths share a node. So this is empty
        unless they agree.
        """
        if self._reach is None:
            self._reach = []  # It stays so if Paddle lacks a rule of that order.
            targets = list(sources.values())
            reached = {
                tuple(place for place, dx in zip(sources, gradients, strict=True) if dx is not None)
                for each in self.separately(*arguments)
                for gradients in [_native.differentiate([each], [None], targets, [], False)]
            }
            self._reach = list(reached.pop()) if len(reached) == 1 else []
        return self._reach

    def _partials(self, path: Path) -> Iterator[tuple[Direction, ...]]:
        """The directions of each of an output's numbers, in one order whatever the path's is."""
        directions = ([(x, column) for column in range(self._widths[x])] for x in path)
        return (tuple(sorted(each)) for each in itertools.product(*directions))

    def _entries(self) -> dict[Entry, tuple[int, tuple[Direction, ...]]]:
        """The output and the directions of each."""
        outputs = range(self.rerun.columns)
        return {
            (path, index): partial
            for path in self.paths
            for index, partial in enumerate(itertools.product(outputs, self._partials(path)))
        }

    def _lines(self, tracked: Container[Entry]) -> list[str]:
        names: dict[str, str] = {}  # By the source of their values.

        def named(source: str) -> str:
            return names.setdefault(source, f"d{len(names)}")

        columns = collections.defaultdict(list)
        for entry, (output, directions) in self._entries().items():
            name = named(f"{self.rerun.output}[:, {output}:{output + 1}]")
            for x, column in directions:
                gradient = named(f"{self.rerun.gradients(name, 'None', [x])}[0]")
                name = named(f"{gradient}[:, {column}:{column + 1}]")
            columns[entry[0]].append(name if entry in tracked else named(f"{name}.detach()"))
        coefficients = (
            f"concat([{', '.join(each)}], 1).reshape([0, -1, {self._widths[path[-1]]}])"
            for path, each in columns.items()
        )
        return [
            *(f"{name} = {source}" for source, name in names.items()),
            f"coefficients = [{', '.join(coefficients)}]",
        ]
