"""The function that computes a *jet*: several derivatives of a network, at each of its points.

A *path* names a derivative by the originals that it is taken by, in turn. Its *coefficients* are a
tensor [points, numbers, columns]: each number of the derivative before it, by each column of the
last original. For an output of one column and `x` of two, the path (x, x) has the Hessians.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator
from typing import Any

from sotd import _native
from sotd._backends.derivatives import reruns

Path = tuple[int, ...]
Direction = tuple[int, int]  # An original, and one of its columns.


class Table:
    def __init__(self, rerun: reruns.Rerun, widths: dict[int, int], paths: frozenset[Path]) -> None:
        self.rerun = rerun
        self.paths = sorted(paths)
        self._widths = widths
        self._reach: list[int] | None = None
        self.width = rerun.columns * sum(math.prod(widths[x] for x in path) for path in paths)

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
        return self.rerun.followed_by([*self._lines(), "return coefficients"])

    @functools.cached_property
    def jointly(self) -> reruns.Function:
        """Gives them all as one vector, so that the compiled code has just one backward."""
        joined = "return concat([each.flatten() for each in coefficients])"
        return reruns.capture(self.rerun.followed_by([*self._lines(), joined]))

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

    def _lines(self) -> list[str]:
        names: dict[str, str] = {}  # By the source of their values.

        def named(source: str) -> str:
            return names.setdefault(source, f"d{len(names)}")

        def partial(output: int, directions: tuple[Direction, ...]) -> str:
            name = named(f"{self.rerun.output}[:, {output}:{output + 1}]")
            for x, column in directions:
                gradient = named(f"{self.rerun.gradients(name, 'None', [x])}[0]")
                name = named(f"{gradient}[:, {column}:{column + 1}]")
            return name

        coefficients = []
        for path in self.paths:
            numbers = itertools.product(range(self.rerun.columns), self._partials(path))
            columns = ", ".join(itertools.starmap(partial, numbers))
            coefficients.append(
                f"concat([{columns}], 1).reshape([0, -1, {self._widths[path[-1]]}])"
            )
        return [
            *(f"{name} = {source}" for source, name in names.items()),
            f"coefficients = [{', '.join(coefficients)}]",
        ]
