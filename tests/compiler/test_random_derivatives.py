"""Seeded random graphs with derivatives up to the fourth order, against eager.

Those in float64 are also held against finite differences. SOTD_TEST_DERIVATIVES sets how many.
"""

import contextlib
import math
import os

import numpy as np
import paddle
import paddle.nn.functional as F
import pytest

from sotd import _leaves
from tests.compiler import writes
from tests.compiler.harness import ALL_VECTORS, Case, check, normal
from tests.compiler.test_random_graphs import RandomGraph
from tests.support import graphs

GRAPHS_PER_BATCH = 20
BATCHES = int(os.environ.get("SOTD_TEST_DERIVATIVES", "200")) // GRAPHS_PER_BATCH
MAX_ELEMENTS = 300
# The first ones have rules of any order.
UNARY = [
    paddle.tanh, paddle.tanh, lambda x: (x.tanh() * x).tanh(), lambda x: x * 0.5 - 1, F.silu,
    lambda x: (x * x * -0.5).exp(), lambda x: (x * x + 1).log(), paddle.clone,
    F.sigmoid, paddle.sin, paddle.cos, F.softplus, F.elu, lambda x: x.tanh() ** 3,
]  # fmt: skip


class DerivedGraph(RandomGraph):
    """Takes derivatives of what it has, and goes on from those."""

    def __init__(self, seed):
        super().__init__(seed)
        self.is_network = self.rng.random() < 0.5  # It keeps its rows apart, as forward mode needs.
        self.order = 0
        self.gates = []
        self.has_stopped = False
        self.is_honest = True  # Whether its gradients are those of its values.

    def size(self):
        return self.rng.choice([1, 2, 2, 3, 5, 9])

    def unary(self, x):
        return self.rng.choice(UNARY[: self.rng.choice([8, 8, len(UNARY)])])(x)

    def layer(self, x):
        width = self.rng.choice([1, 3, 16, 19])
        weights = self.leaf([x.shape[1], width])
        return self.unary(F.linear(x * x.shape[1] ** -0.5, weights, self.leaf([width])))

    def columns(self, x):
        start = self.rng.randrange(x.shape[1])
        return self.rng.choice(
            [
                lambda: x[:, start : start + 1],
                lambda: x.sum(1, keepdim=True) / x.shape[1],
                lambda: paddle.concat([x, self.rng.choice(self.rows_like(x))], 1),
                lambda: x * self.rng.choice(self.rows_like(x))[:, :1].tanh(),
            ]
        )()

    def rows_like(self, x):
        return [y for y in self.values if y.ndim == 2 and y.shape[0] == x.shape[0]]

    def frozen(self, x):
        self.is_honest = False
        return x * x.detach().tanh()

    def gated(self, x):
        """Paddle crashes if it is told to stop at the result of most other ops."""
        self.gates.append(x * x)
        return (self.gates[-1] * x).tanh()

    def step(self):
        x = self.rng.choice([*self.values[-3:], *self.values[-1:] * 4])
        steps = [self.unary, self.unary, self.binary, self.binary, self.mask, self.gated]
        if self.is_network and x.ndim == 2:
            steps += [self.layer] * 9 + [self.columns] * 5 + [self.center]
        elif x.ndim:
            steps += [self.reduce, self.center, self.transpose, self.reshape, self.index, self.join]
            steps += [self.expand, self.product, self.product, self.gather, self.frozen]
        y = self.rng.choice(steps)(x)
        if y.size <= MAX_ELEMENTS and y.ndim <= 4:
            self.values.append(y)

    def derive(self, points):
        if self.divides and self.order:
            return  # Paddle has no rule for that, and may crash before it says so.
        tracked = [x for x in self.values if not x.stop_gradient]
        roots = [tracked[-1], *self.rng.sample(tracked, self.rng.random() < 0.15)]
        pool = points if self.rng.random() < 0.8 else tracked + self.leaves
        pool = list({id(x): x for x in pool if not x.stop_gradient}.values())
        targets = self.rng.sample(pool, self.rng.randint(1, min(len(pool), 2)))
        seeds = [self.rng.choice([None, None, self.leaf(y.shape)]) for y in roots]
        stops = [x for x in self.gates if not x.stop_gradient and self.rng.random() < 0.5]
        with contextlib.suppress(graphs.RefusedError):
            found = _leaves.gradients(roots, seeds, targets, stops, True, True)
            slopes = [slope * 0.5 for slope in found if slope is not None]
            self.values += slopes
            self.has_stopped |= bool(stops)
            self.order += bool(slopes)

    def __call__(self):
        rows = self.rng.choice([1, 2, 7, 12])
        shapes = [[rows, self.rng.choice([1, 1, 2, 3])] for _ in range(self.rng.randint(1, 3))]
        if not self.is_network:
            shapes = [[self.size() for _ in range(self.rng.randint(0, 3))]]
        points = [normal(*shape) for shape in shapes]
        self.leaves += points
        self.values += [*points, paddle.concat(points, 1) if self.is_network else points[0] * 0.9]
        for turn in range(self.rng.randint(1, 4)):
            for _ in range(self.rng.randint(2, 6) if turn == 0 else self.rng.randint(0, 2)):
                self.step()
            self.derive(points)
        others = self.rng.sample(self.values, self.rng.choice([0, 0, 0, 1]))
        return [self.values[-1] * 2, *others]


class DerivedCase(Case):
    def __init__(self, seed):
        graph = DerivedGraph(seed)
        super().__init__(f"seed {seed}", graph, leaves=graph.leaves, tolerance=1e-3)

    def observe(self, outputs):
        try:
            with paddle.enable_grad():
                return super().observe(outputs)
        except (RuntimeError, ValueError):
            return {"error": np.zeros(1)}

    def differences(self, want, got):
        """Past a stop the tape may be cut into regions, and zeros that only fill a slot be None."""
        if self.function.has_stopped:
            want = {key: x for key, x in want.items() if key in got or x.any()}
        return super().differences(want, got)

    def floor_for(self, expected):
        """Terms of a high order cancel each other."""
        return self.tolerance * np.abs(expected).max(initial=1)


def projected(y):
    return float((y.numpy() * writes.weights_for(y).numpy()).sum())


def count_slopes_that_match_differences(cases, run):
    """Along one random direction for each case. `run` gives the outputs of each."""
    step, count = 1e-6, 0
    leaves = [x for case in cases for x in case.leaves if not x.stop_gradient]
    starts = {id(x): x.numpy() for x in leaves}
    moves = {id(x): np.random.standard_normal(x.shape) for x in leaves}

    def outputs_at(distance):
        for x in leaves:
            writes.set_value(x, starts[id(x)] + distance * moves[id(x)])
        return [outputs[0] for outputs in run()]

    ahead, behind = (list(map(projected, outputs_at(each))) for each in (step, -step))
    for case, y, *ends in zip(cases, outputs_at(0), ahead, behind, strict=True):
        sources = [x for x in case.leaves if not x.stop_gradient]
        slopes = writes.attempt(writes.first_order, y, sources)
        if case.function.is_honest and "error" not in slopes:
            slope = sum((values * moves[id(sources[i])]).sum() for i, values in slopes.items())
            floor = 1e-6 * max(1, abs(ends[0]))
            assert math.isclose(
                (ends[0] - ends[1]) / (2 * step), slope, rel_tol=1e-5, abs_tol=floor
            ), case.name
            count += 1
    return count


def test_the_graphs_reach_every_order():
    made = [DerivedGraph(seed) for seed in range(100)]
    graphs.trace(lambda: graphs.tensors_in([graph() for graph in made]))
    assert {graph.order for graph in made} >= {1, 2, 3, 4}


@pytest.mark.parametrize("batch", range(BATCHES))
def test_random_derivatives(batch, request):
    in_doubles = batch % 4 != 3
    if in_doubles:
        request.getfixturevalue("doubles")
    cases = [DerivedCase(batch * GRAPHS_PER_BATCH + i) for i in range(GRAPHS_PER_BATCH)]
    compiled = check(*cases, vectors=ALL_VECTORS[batch % len(ALL_VECTORS)])
    assert compiled.plan.native_op_count > compiled.plan.op_count / 2
    if in_doubles:
        assert count_slopes_that_match_differences(cases, compiled.run) > len(cases) / 4
