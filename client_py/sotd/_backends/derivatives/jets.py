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
from sotd._backends.derivatives.reruns import spread
from sotd._backends.derivatives.tables import Evaluation, Path, Table, refined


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
    evaluation = table.evaluate(table.rerun.arguments(tensors, expressions), sources)
    if evaluation is None:
        return {}
    # Otherwise a seed's zeros would make NaN where eager has none.
    is_finite = all(map(_is_finite, evaluation.values.values()))
    if not is_finite or _native.notes_of(evaluation.sums) is None:
        demand.note_setback()
    if not is_finite:
        return {}
    reached = {place: sources[place] for place in table.reach or ()}
    outputs = {path: each.detach() for path, each in evaluation.values.items()}
    jet = _Jet(table, demand, use, evaluation, reached, expressions)
    _native.record_jet([originals[place] for place in reached], [*outputs.values()], originals, jet)
    return outputs


@dataclasses.dataclass(eq=False)
class _Jet:
    """The node calls `serve`, and `rerun` if that gives None or a tensor has changed."""

    table: Table
    demand: Demand
    use: Use
    evaluation: Evaluation
    sources: dict[int, Any]  # One for each of the node's inputs. The sums' history leads to them.
    expressions: list[int]

    def serve(self, seeds: list[Any], wanted: list[bool], results: list[Any]) -> list[Any] | None:
        """Each input's gradient. `results` have the outputs' histories, if it needs any."""
        values = self.evaluation.values
        given = {p: seed for p, seed in zip(values, seeds, strict=True) if seed is not None}
        targets = [place for place, is_in in zip(self.sources, wanted, strict=True) if is_in]
        requests = [(*path, target) for path in given for target in targets]
        histories = dict(zip(values, results, strict=False))
        with sys.modules["paddle"].set_grad_enabled(bool(histories)):
            if all(map(values.__contains__, requests)):
                self.use.add(requests if histories else [])
                gradients = [self._derivative(given, target, histories) for target in targets]
            elif histories or not (gradients := self._backward(given, targets)):
                return None
        for gradient in gradients:
            gradient.stop_gradient = False  # As in eager's backwards. A leaf's `grad` keeps it.
        return spread(gradients, targets, self.sources)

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
            values = self.evaluation.values[further]
            coefficients = _leaves.with_history(values, histories.get(further), False)
            terms.append(contracted(seed, coefficients))
        return sum(terms[1:], terms[0])

    def _backward(self, given: dict[Path, Any], targets: list[int]) -> list[Any]:
        """Empty if it cannot."""
        numpy, paddle = sys.modules["numpy"], sys.modules["paddle"]
        _, sums, groups = self.evaluation
        columns = {
            (path, index): column
            for path, seed in given.items()
            for index, column in enumerate(seed.numpy().reshape(self.use.points, -1).T.copy())
            if column.any()
        }
        seeds = {entry: column.tobytes() for entry, column in columns.items()}
        self.table.groups = refined(self.table.groups, seeds)
        if refined(groups, seeds) != groups:
            return []
        seed = numpy.zeros(sums.shape, sums.dtype.name.lower())
        for index, group in enumerate(groups):
            seed[:, index] = columns.get(group[0], 0)
        sources = [self.sources[target] for target in targets]
        seed = paddle.Tensor(value=seed, place=sums.place)
        gradients = _native.differentiate([sums], [seed], sources, [], False)
        for target, gradient in zip(targets, gradients, strict=True):
            # Zeros may have met an infinite slope that eager does not. That reaches the points.
            if gradient is None or (target in self.use.coordinates and not _is_finite(gradient)):
                return []
        self.demand.note_success()
        return gradients


def _is_finite(tensor: Any) -> bool:
    return bool(sys.modules["numpy"].isfinite(tensor.numpy()).all())
