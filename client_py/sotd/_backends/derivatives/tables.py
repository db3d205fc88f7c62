"""The function that computes a *jet*: several derivatives of a network, at each of its points.

A *path* names a derivative by the originals that it is taken by, in turn. Its *coefficients* are a
tensor [points, numbers, columns]: each number of the derivative before it, by each column of the
last original. For an output of one column and `x` of two, the path (x, x) has the Hessians.

A *group* holds entries whose seeds have always been equal, as the terms of a Laplacian are. One
backward from their sum serves them all. Entries whose seeds have always been zero need none.
"""

from __future__ import annotations

import collections
import functools
import itertools
import math
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

from sotd import _native
from sotd._backends.derivatives import reruns

Path = tuple[int, ...]
Direction = tuple[int, int]  # An original, and one of its columns.
Entry = tuple[Path, int]  # One of a path's coefficients, at every point.
Groups = tuple[tuple[Entry, ...], ...]


class Evaluation(NamedTuple):
    values: dict[Path, Any]  # The coefficients, without histories.
    sums: Any  # With a history, and a column for each group.
    groups: Groups


class Table:
    def __init__(self, rerun: reruns.Rerun, widths: dict[int, int], paths: frozenset[Path]) -> None:
        self.rerun = rerun
        self.paths = sorted(paths)
        self.width = rerun.columns * sum(math.prod(widths[x] for x in path) for path in paths)
        self.groups: Groups = ()
        self.reach: list[int] | None = None  # The originals that its backward gives gradients to.
        self._widths = widths
        self._functions: dict[Groups, reruns.Function] = {}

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
        return self.rerun.followed_by([*self._source()[0], "return coefficients"])

    def evaluate(self, arguments: list[Any], sources: dict[int, Any]) -> Evaluation | None:
        """None if no jet can stand for eager's nodes.

        The first call is not worth compiling, since its backward shows which groups there are.
        """
        apart: Groups = tuple((entry,) for entry in self._entries)
        if self.reach is None:
            self.reach = []  # It stays so if Paddle lacks a rule of that order.
            coefficients, groups = self.separately(*arguments), apart
            self.reach = _common_reach(coefficients, sources)
            sums = sys.modules["paddle"].concat([each.flatten(1) for each in coefficients], 1)
        elif self.reach:
            groups = self.groups or apart
            coefficients, sums = self._compiled(groups)(*arguments)
        else:
            return None
        values = {path: x.detach() for path, x in zip(self.paths, coefficients, strict=True)}
        return Evaluation(values, sums, groups) if self.reach else None

    def _compiled(self, groups: Groups) -> reruns.Function:
        if groups not in self._functions:
            lines, names = self._source()
            sums = ", ".join(" + ".join(map(names.__getitem__, group)) for group in groups)
            lines.append(f"return [x.detach() for x in coefficients], concat([{sums}], 1)")
            self._functions[groups] = reruns.capture(self.rerun.followed_by(lines))
        return self._functions[groups]

    def _partials(self, path: Path) -> Iterator[tuple[Direction, ...]]:
        """The directions of each of an output's numbers, in one order whatever the path's is."""
        directions = ([(x, column) for column in range(self._widths[x])] for x in path)
        return (tuple(sorted(each)) for each in itertools.product(*directions))

    @functools.cached_property
    def _entries(self) -> dict[Entry, tuple[int, tuple[Direction, ...]]]:
        """The output and the directions of each."""
        outputs = range(self.rerun.columns)
        return {
            (path, index): partial
            for path in self.paths
            for index, partial in enumerate(itertools.product(outputs, self._partials(path)))
        }

    def _source(self) -> tuple[list[str], dict[Entry, str]]:
        """Lines that assign `coefficients`, and the variable of each entry."""
        variables: dict[str, str] = {}  # By the source of their values.

        def named(source: str) -> str:
            return variables.setdefault(source, f"d{len(variables)}")

        names, columns = {}, collections.defaultdict(list)
        for entry, (output, directions) in self._entries.items():
            name = named(f"{self.rerun.output}[:, {output}:{output + 1}]")
            for x, column in directions:
                gradient = named(f"{self.rerun.gradients(name, 'None', [x])}[0]")
                name = named(f"{gradient}[:, {column}:{column + 1}]")
            names[entry] = name
            columns[entry[0]].append(name)
        coefficients = (
            f"concat([{', '.join(each)}], 1).reshape([0, -1, {self._widths[path[-1]]}])"
            for path, each in columns.items()
        )
        lines = [f"{name} = {source}" for source, name in variables.items()]
        return [*lines, f"coefficients = [{', '.join(coefficients)}]"], names


def refined(groups: Groups, seeds: dict[Entry, bytes]) -> Groups:
    """The groups after one more backward. It gives the seeds that are not zero."""
    before = {entry: group for group in groups for entry in group}
    after = collections.defaultdict(list)
    for entry in sorted(before.keys() | seeds.keys()):
        after[before.get(entry), seeds.get(entry)].append(entry)
    return tuple(map(tuple, after.values()))


def _common_reach(roots: list[Any], sources: dict[int, Any]) -> list[int]:
    """An optimizer can tell zeros from no gradient, so this is empty unless all roots agree."""
    reached = {
        tuple(place for place, dx in zip(sources, gradients, strict=True) if dx is not None)
        for root in roots
        for gradients in [_native.differentiate([root], [None], [*sources.values()], [], False)]
    }
    return list(reached.pop()) if len(reached) == 1 else []
