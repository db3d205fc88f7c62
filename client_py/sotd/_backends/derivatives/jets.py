"""The autograd node of a jet.

Its outputs are the coefficients of each path. A derivative by the coordinates is then just a
product of a seed with those of the next path, and the last backward runs the network once for all.
"""

from __future__ import annotations

import sys
from typing import Any

from sotd import _leaves, _native
from sotd._backends import recomputation
from sotd._backends.derivatives.demand import Demand, Use
from sotd._backends.derivatives.tables import Path, Table


def contracted(seed: Any, coefficients: Any) -> Any:
    """The gradient of an original, from that of the derivative before."""
    ops = sys.modules["paddle"]._C_ops
    points, numbers, columns = coefficients.shape
    product = ops.matmul(ops.reshape(seed, [points, 1, numbers]), coefficients, False, False)
    return ops.reshape(product, [points, columns])


def expand(
    table: Table, demand: Demand, use: Use, originals: list[Any], expressions: list[int]
) -> dict[Path, Any]:
    """The coefficients of each of the table's paths. Empty if no jet can stand for eager's nodes."""
    sources = {
        place: _native.relayed(x) for place, x in enumerate(originals) if not x.stop_gradient
    }
    arguments = table.rerun.arguments(
        [sources.get(place, x) for place, x in enumerate(originals)], expressions
    )
    if not (reach := table.reach(sources, arguments)):
        return {}
    joined = table.jointly(*arguments)
    is_finite = _is_finite(joined)  # Or a seed's zeros would make NaN where eager has none.
    if not is_finite or _native.notes_of(joined) is None:
        demand.note_setback()
    if not is_finite:
        return {}
    jet = _Jet(table, demand, use, joined, {place: sources[place] for place in reach}, expressions)
    outputs = [each.detach() for each in jet.values.values()]
    _native.record_jet([originals[place] for place in reach], outputs, originals, jet)
    return dict(zip(table.paths, outputs, strict=True))


class _Jet:
    """The node calls `serve`, and `rerun` if that gives None or a tensor has changed."""

    def __init__(
        self,
        table: Table,
        demand: Demand,
        use: Use,
        joined: Any,
        sources: dict[int, Any],
        expressions: list[int],
    ) -> None:
        self.values = dict(zip(table.paths, table.split(joined.detach(), use.points), strict=True))
        self._table = table
        self._demand = demand
        self._use = use
        self._joined = joined
        self._sources = sources  # One for each input of the node.
        self._expressions = expressions

    def serve(self, seeds: list[Any], wanted: list[bool], results: list[Any]) -> list[Any] | None:
        """The gradient of each input. With `create_graph`, `results` have the outputs' histories."""
        given = {p: seed for p, seed in zip(self.values, seeds, strict=True) if seed is not None}
        targets = [place for place, is_in in zip(self._sources, wanted, strict=True) if is_in]
        requests = [(*path, target) for path in given for target in targets]
        histories = dict(zip(self.values, results, strict=False))
        with sys.modules["paddle"].set_grad_enabled(bool(histories)):
            if all(map(self.values.__contains__, requests)):
                self._use.requests += requests if histories else []
                gradients = [self._derivative(given, target, histories) for target in targets]
            elif histories or not (gradients := self._backward(given, targets)):
                return None
        for gradient in gradients:
            gradient.stop_gradient = False  # As in eager's backwards. A leaf's `grad` keeps it.
        return list(map(dict(zip(targets, gradients, strict=True)).get, self._sources))

    def rerun(self, tensors: list[tuple[Any, bool, bool, Any]]) -> tuple[list[Any], list[Any]]:
        """Tensors with Paddle's own nodes, which stand for the outputs and the inputs."""
        self._use.is_known = False
        self._demand.note_setback()
        kept = [recomputation.Kept(*fields) for fields in tensors]
        originals = [each.original for each in kept]
        with recomputation.unnoticed():
            arguments = self._table.rerun.arguments(originals, self._expressions)
            outputs = self._table.separately(*arguments)
            recomputation.show_changes(kept)
        return outputs, [originals[place] for place in self._sources]

    def _derivative(self, given: dict[Path, Any], target: int, histories: dict[Path, Any]) -> Any:
        terms = []
        for path, seed in given.items():
            further = *path, target
            coefficients = _leaves.with_history(self.values[further], histories.get(further), False)
            terms.append(contracted(seed, coefficients))
        return sum(terms[1:], terms[0])

    def _backward(self, given: dict[Path, Any], targets: list[int]) -> list[Any]:
        paddle = sys.modules["paddle"]
        seeds = [given[p] if p in given else paddle.zeros_like(x) for p, x in self.values.items()]
        seed = paddle.concat([each.flatten() for each in seeds])
        sources = [self._sources[target] for target in targets]
        gradients = _native.differentiate([self._joined], [seed], sources, [], False)
        # Where eager has no seed, zeros may have met an infinite slope. That reaches the points.
        for target, gradient in zip(targets, gradients, strict=True):
            if target in self._use.coordinates and not _is_finite(gradient):
                return []
        self._demand.note_success()
        return gradients


def _is_finite(tensor: Any) -> bool:
    return bool(sys.modules["numpy"].isfinite(tensor.numpy()).all())
