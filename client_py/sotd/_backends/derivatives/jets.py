"""The autograd node of a jet.

Its outputs are the coefficients of each path. A derivative by the coordinates is then just a
product of a seed with those of the next path, and the last backward runs the network once for all.
"""

from __future__ import annotations

import dataclasses
import sys
from typing import Any

from sotd import _leaves, _native
from sotd._backends import recomputation
from sotd._backends.derivatives.demand import Demand, Use
from sotd._backends.derivatives.tables import Entry, Path, Table


def contracted(seed: Any, coefficients: Any) -> Any:
    """The gradient of an original, from that of the derivative before."""
    ops = sys.modules["paddle"]._C_ops
    points, numbers, columns = coefficients.shape
    product = ops.matmul(ops.reshape(seed, [points, 1, numbers]), coefficients, False, False)
    return ops.reshape(product, [points, columns])


def expand(
    table: Table, demand: Demand, use: Use, originals: list[Any], expressions: list[int]
) -> dict[Path, Any]:
    """The coefficients of each path. Empty if no jet can stand for eager's nodes."""
    sources = {i: _native.relayed(x) for i, x in enumerate(originals) if not x.stop_gradient}
    tensors = [sources.get(place, x) for place, x in enumerate(originals)]
    arguments = table.rerun.arguments(tensors, expressions)
    if not (reach := table.reach(sources, arguments)):
        return {}
    joined, tracked = table.joined(arguments)
    is_finite = _is_finite(joined)  # Or a seed's zeros would make NaN where eager has none.
    if not is_finite or _native.notes_of(joined) is None:
        demand.note_setback()
    if not is_finite:
        return {}
    values = dict(zip(table.paths, table.split(joined.detach(), use.points), strict=True))
    reached = {place: sources[place] for place in reach}
    outputs = {path: each.detach() for path, each in values.items()}
    jet = _Jet(table, demand, use, joined, tracked, values, reached, expressions)
    _native.record_jet([originals[place] for place in reach], [*outputs.values()], originals, jet)
    return outputs


@dataclasses.dataclass(eq=False)
class _Jet:
    """The node calls `serve`, and `rerun` if that gives None or a tensor has changed."""

    table: Table
    demand: Demand
    use: Use
    joined: Any  # Its history leads to the sources,
    tracked: frozenset[Entry]  # for these entries.
    values: dict[Path, Any]  # Of the node's outputs.
    sources: dict[int, Any]  # One for each of its inputs.
    expressions: list[int]

    def serve(self, seeds: list[Any], wanted: list[bool], results: list[Any]) -> list[Any] | None:
        """Each input's gradient. `results` have the outputs' histories, if it needs any."""
        given = {p: seed for p, seed in zip(self.values, seeds, strict=True) if seed is not None}
        targets = [place for place, is_in in zip(self.sources, wanted, strict=True) if is_in]
        requests = [(*path, target) for path in given for target in targets]
        histories = dict(zip(self.values, results, strict=False))
        with sys.modules["paddle"].set_grad_enabled(bool(histories)):
            if all(map(self.values.__contains__, requests)):
                self.use.requests += requests if histories else []
                gradients = [self._derivative(given, target, histories) for target in targets]
            elif histories or not (gradients := self._backward(given, targets)):
                return None
        for gradient in gradients:
            gradient.stop_gradient = False  # As in eager's backwards. A leaf's `grad` keeps it.
        return list(map(dict(zip(targets, gradients, strict=True)).get, self.sources))

    def rerun(self, tensors: list[tuple[Any, bool, bool, Any]]) -> tuple[list[Any], list[Any]]:
        """Tensors with Paddle's own nodes, which stand for the outputs and the inputs."""
        self.use.is_known = False
        self.demand.note_surprise()
        kept = [recomputation.Kept(*fields) for fields in tensors]
        originals = [each.original for each in kept]
        with recomputation.unnoticed():
            arguments = self.table.rerun.arguments(originals, self.expressions)
            outputs = self.table.separately(*arguments)
            recomputation.show_changes(kept)
        return outputs, [originals[place] for place in self.sources]

    def _derivative(self, given: dict[Path, Any], target: int, histories: dict[Path, Any]) -> Any:
        terms = []
        for path, seed in given.items():
            further = *path, target
            coefficients = _leaves.with_history(self.values[further], histories.get(further), False)
            terms.append(contracted(seed, coefficients))
        return sum(terms[1:], terms[0])

    def _backward(self, given: dict[Path, Any], targets: list[int]) -> list[Any]:
        """Empty if it cannot."""
        numpy, paddle = sys.modules["numpy"], sys.modules["paddle"]
        seeded = {
            (path, index)
            for path, seed in given.items()
            for index in numpy.flatnonzero(seed.numpy().any(0)).tolist()
        }
        self.table.seeded |= seeded
        if not seeded <= self.tracked:
            return []
        seeds = [given[p] if p in given else paddle.zeros_like(x) for p, x in self.values.items()]
        seed = paddle.concat([each.flatten() for each in seeds])
        sources = [self.sources[target] for target in targets]
        gradients = _native.differentiate([self.joined], [seed], sources, [], False)
        for target, gradient in zip(targets, gradients, strict=True):
            # Zeros may have met an infinite slope that eager does not. That reaches the points.
            if gradient is None or (target in self.use.coordinates and not _is_finite(gradient)):
                return []
        self.demand.note_success()
        return gradients


def _is_finite(tensor: Any) -> bool:
    return bool(sys.modules["numpy"].isfinite(tensor.numpy()).all())
