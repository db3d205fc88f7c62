"""Seeded random graphs against eager, with writes before backward, and second derivatives.

Some derivatives are by only a part of the inputs. SOTD_TEST_GRAPHS sets how many.
"""

import math
import os
import random
from functools import partial

import numpy as np
import paddle
import paddle.nn.functional as F
import pytest

from tests.compiler import writes
from tests.compiler.harness import ALL_VECTORS, check, check_sizes, normal
from tests.support.sizes import Symbolic, size_of

GRAPHS_PER_BATCH = 25
BATCHES = int(os.environ.get("SOTD_TEST_GRAPHS", "300")) // GRAPHS_PER_BATCH
SIZES = [1, 1, 2, 2, 3, 4, 5, 8, 16, 19, 32]
MAX_ELEMENTS = 4000
# Of the first step of a large graph: several tiles and a part of one, and work for two threads.
ODD_SIZES = [7, 17, 33, 50, 65, 97, 131, 257]
LARGE_SHARE = 0.12
# Smooth and bounded, or exact, so that rounding is never amplified.
UNARY = [
    paddle.tanh, F.sigmoid, F.gelu, F.silu, paddle.erf, paddle.clone, lambda x: x.detach(),
    lambda x: x * 0.5 - 1, lambda x: paddle.rsqrt(x * x + 1), lambda x: paddle.log(x.pow(2) + 1),
    paddle.sin, lambda x: (x * 1).scale_(0.5), lambda x: (x * 1).contiguous(),
    F.softsign, F.celu, lambda x: F.binary_cross_entropy_with_logits(x, x.tanh(), None, "none"),
    paddle.asinh,  # It ends a region.
]  # fmt: skip
# Those of which eager has a second derivative.
SMOOTH = [
    paddle.tanh, F.sigmoid, F.silu, F.softplus, paddle.clone, paddle.sin, paddle.cos,
    lambda x: x * 0.5 - 1, lambda x: paddle.rsqrt(x * x + 1), lambda x: paddle.log(x.pow(2) + 1),
    lambda x: (x * 1).scale_(0.5), lambda x: (x * 1).tanh_(), lambda x: x * paddle.ones_like(x),
    lambda x: x * x.detach().tanh(), paddle.asinh,
]  # fmt: skip
SMOOTH_SHARE = 0.5


def same(a, b):
    """Whether two sizes are one expression. Asking with == would leave a guard."""
    return size_of(a) == size_of(b)


class RandomGraph:
    """A function that is made up as it first runs. Each step takes a tensor and returns one."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.is_smooth = self.rng.random() < SMOOTH_SHARE
        self.leaves = []
        self.values = []
        self.divides = self.joins = False

    def size(self):
        return self.rng.choice(SIZES)

    def axis(self, x):
        return self.rng.randrange(x.ndim)

    def leaf(self, shape):
        self.leaves.append(normal(*shape, needs_gradient=self.rng.random() < 0.8))
        return self.leaves[-1]

    def fresh(self, shape):
        """A new input, often with unusual strides."""
        if not shape or self.rng.random() < 0.6:
            return self.leaf(shape)
        order = self.rng.sample(range(len(shape)), len(shape))
        wide = self.leaf([2 * shape[order[0]], *(shape[axis] for axis in order[1:])])
        return wide[::2].transpose(np.argsort(order).tolist())

    def partner(self, shape):
        """A tensor that broadcasts to the shape."""

        def fits(y):
            pairs = zip(reversed(y.shape), reversed(shape), strict=False)
            return y.ndim <= len(shape) and all(same(a, 1) or same(a, b) for a, b in pairs)

        known = [y for y in self.values if fits(y)]
        if known and self.rng.random() < 0.7:
            return self.rng.choice(known)
        tail = shape[self.rng.randint(0, len(shape)) :]
        return self.fresh([self.rng.choice([1, size, size]) for size in tail])

    def unary(self, x):
        return self.rng.choice(SMOOTH if self.is_smooth else UNARY)(x)

    def binary(self, x):
        steps = [paddle.add, paddle.subtract, lambda a, b: a * b.tanh(), self.quotient]
        return self.rng.choice(steps)(*self.rng.sample([x, self.partner(x.shape)], 2))

    def quotient(self, a, b):
        self.divides = True
        return a / (b * b + 1)

    def mask(self, x):
        return paddle.where(self.fresh(x.shape) > 0, x, self.partner(x.shape))

    def without_gradient(self, x):
        with paddle.no_grad():
            return self.binary(x)

    def reduce(self, x):
        axes = self.rng.sample(range(x.ndim), self.rng.randint(1, x.ndim))
        return x.mean(axes, keepdim=self.rng.random() < 0.7)

    def center(self, x):
        return x - self.reduce(x).mean() - x.mean(self.axis(x), keepdim=True)

    def softmax(self, x):
        return self.rng.choice([F.softmax, F.log_softmax])(x, self.axis(x))

    def layer_norm(self, x):
        """The ramp keeps it from a constant row, whose rounding it would amplify."""
        row = x.shape[self.axis(x) :]
        ramp = (paddle.arange(math.prod(row)) % 4).astype("float32").reshape(row)
        return F.layer_norm((x + ramp).unsqueeze(0), row, epsilon=0.0009)

    def dropout(self, x):
        return F.dropout(x, 0.3)

    def write(self, x):
        y = x.detach() * 2
        before = y.tanh()
        y[..., :1].scale_(0.5)
        return x + y * before

    def gather(self, x):
        axis = self.axis(x)
        indices = paddle.arange(self.size()) * 3 % x.shape[axis]
        return paddle.index_select(x, indices, axis)

    def gather_pairs(self, x):
        x = x if x.ndim > 1 else x.unsqueeze(0)
        steps, index = paddle.arange(self.size()), [slice(None)] * x.ndim
        for axis in self.rng.sample(range(x.ndim), 2):
            index[axis] = steps * (axis + 2) % x.shape[axis]
        return (x * 1)[tuple(index)] * 1  # Paddle misreads a strided tensor.

    def scatter(self, x):
        indices = paddle.arange(self.size()) * 3 % x.shape[0]
        rows = self.fresh([indices.shape[0], *x.shape[1:]])
        return paddle.scatter(x, indices, rows, overwrite=self.rng.random() < 0.5)

    def route(self, x):
        """The scores are inputs, since rounding could reorder computed ones."""
        axis = self.axis(x)
        best, positions = self.fresh(x.shape).topk((x.shape[axis] + 1) // 2, axis)
        chosen = paddle._C_ops.take_along_axis(x, positions, axis) * best.tanh()
        return paddle._C_ops.put_along_axis(x, positions, chosen, axis, "assign", True)

    def multiply_out(self, x):
        axis = self.axis(x)
        return (x.tanh() / (x.shape[axis] + 1) + 1).prod(axis, keepdim=True)

    def normalize(self, x):
        self.divides = True
        return x / paddle.norm(x * x + 1, 2, self.axis(x), keepdim=True)

    def running_sum(self, x):
        axis = self.axis(x)
        return x.flip(axis).cumsum(axis) / x.shape[axis]

    def triangle(self, x):
        return self.rng.choice([paddle.tril, paddle.triu])(x.unsqueeze(0), self.rng.randint(-1, 1))

    def transpose(self, x):
        return x.transpose(self.rng.sample(range(x.ndim), x.ndim))

    def reshape(self, x):
        shape = list(x.shape)
        axis = self.axis(x)
        size = int(np.prod(shape[axis : axis + 2]))
        factor = self.rng.choice([f for f in SIZES if size % f == 0])
        shape[axis : axis + 2] = self.rng.choice([[size], [factor, size // factor], [size, 1]])
        return x.reshape(shape)

    def index(self, x):
        axis = self.axis(x)
        start = self.rng.randrange(x.shape[axis])
        entry = self.rng.choice([start, slice(start, None), slice(start // 2, None, 2), None])
        return x[(slice(None),) * axis + (entry,)]

    def join(self, x):
        self.joins = True
        alike = [y for y in self.values if y.ndim == x.ndim and all(map(same, y.shape, x.shape))]
        parts = [x, *self.rng.choices(alike, k=self.rng.randint(1, 2))]
        return self.rng.choice([paddle.concat, paddle.stack])(parts, self.axis(x))

    def expand(self, x):
        return x.expand([self.size() if same(size, 1) else size for size in x.shape])

    def product(self, x):
        x = x if x.ndim > 1 else x.unsqueeze(0)
        flip_x, flip_y = self.rng.random() < 0.3, self.rng.random() < 0.3
        depth = x.shape[-1 - flip_x]
        matrix = [self.size(), depth] if flip_y else [depth, self.size()]
        y = self.fresh(self.rng.choice([[], x.shape[:-2]]) + matrix)
        return paddle.matmul(x, y, flip_x, flip_y) * int(depth) ** -0.5

    def window(self, x):
        x = x.reshape([1] * (4 - x.ndim) + [-1] + x.shape[1:][-3:])
        stride, size, channels = self.rng.randint(1, 2), self.rng.choice([1, 3]), x.shape[1]
        groups = self.rng.choice([0, 1, channels])
        if groups == 0:
            return F.avg_pool2d(x, size, stride, size // 2)
        filters = self.size() if groups == 1 else channels
        weights = self.fresh([filters, channels // groups, size, size])
        y = F.conv2d(x, weights, None, stride, size // 2, groups=groups)
        return y * (int(channels) * size * size) ** -0.5

    def large_product(self):
        rows, depth, columns = self.rng.choices(ODD_SIZES, k=3)
        batch = self.rng.choice([[], [], [3]])
        x = self.fresh([*batch, rows, depth])
        if self.rng.random() < 0.1:  # Weights of more than 1 MiB.
            return self.fresh([rows, 515]) @ self.fresh([515, 523]) * 515**-0.5
        if self.rng.random() < 0.3:
            return paddle.matmul(x * depth**-0.5, self.fresh([columns, depth]), False, True)
        weights = self.fresh([*self.rng.choice([[], batch]), depth, columns])
        return (x * depth**-0.5) @ weights + self.fresh([columns])

    def large_convolution(self):
        channels, filters = self.rng.choices([3, *ODD_SIZES[:5]], k=2)
        size, stride = self.rng.choice([1, 3, 3, 5]), self.rng.choice([1, 1, 2])
        groups = self.rng.choice([1, 1, channels])
        x = self.fresh([self.rng.randint(1, 3), channels, *self.rng.choices([5, 9, 14, 23], k=2)])
        weights = self.fresh([filters if groups == 1 else channels, channels // groups, size, size])
        bias = self.rng.choice([None, self.fresh(weights.shape[:1])])
        scaled = x * math.prod(weights.shape[1:]) ** -0.5
        return F.conv2d(scaled, weights, bias, stride, size // 2, groups=groups)

    def attention(self):
        batch, heads = self.rng.randint(1, 2), self.rng.randint(1, 3)
        queries, keys = self.rng.choices([1, *ODD_SIZES[:-1]], k=2)
        width = self.rng.choice([8, 19, 32, 64])
        q, k, v = (
            self.fresh([batch, length, heads, width]).transpose([0, 2, 1, 3])
            for length in (queries, keys, keys)
        )
        scores = paddle.matmul(q, k, transpose_y=True) * width**-0.5
        future = paddle.full([queries, keys], -math.inf).triu(1)
        scores += self.rng.choice([0, future, self.fresh([batch, 1, 1, keys])])
        weights = F.dropout(F.softmax(scores), self.rng.choice([0, 0, 0.2]))
        return (weights @ v).transpose([0, 2, 1, 3]).flatten(2)

    def large_graph(self):
        """A heavy op, and the work that may be fused with it."""
        x = self.rng.choice([self.large_product, self.large_convolution, self.attention])()
        self.values.append(x)
        for _ in range(self.rng.randint(0, 3)):
            steps = [self.unary, self.unary, self.binary, self.binary, self.mask, self.softmax]
            self.values.append(self.rng.choice([*steps, self.transpose])(self.values[-1]))

    def small_graph(self):
        for_any = [self.unary, self.binary, self.binary, self.mask]
        for_arrays = [
            *for_any, *for_any, self.without_gradient, self.reduce, self.center, self.softmax,
            self.layer_norm, self.transpose, self.transpose, self.reshape, self.index, self.join,
            self.expand, self.product, self.product, self.window, self.dropout, self.write,
            self.gather, self.running_sum, self.triangle, self.gather_pairs, self.scatter,
            self.route, self.multiply_out, self.normalize,
        ]  # fmt: skip
        if self.is_smooth:
            for_arrays = [
                *for_any, *for_any, self.unary, self.without_gradient, self.reduce, self.center,
                self.transpose, self.reshape, self.index, self.join, self.expand, self.product,
                self.product, self.window, self.write, self.gather, self.gather_pairs,
            ]  # fmt: skip
        shape = [self.size() for _ in range(self.rng.randint(0, 4))]
        while math.prod(map(int, shape)) > MAX_ELEMENTS:
            shape.pop(0)
        self.values.append(self.fresh(shape))
        for _ in range(self.rng.randint(2, 10)):
            x = self.rng.choice([*self.values[-3:], self.values[-1], self.values[-1]])
            y = self.rng.choice(for_arrays if x.ndim else for_any)(x)
            if y.size <= MAX_ELEMENTS and y.ndim <= 5:
                self.values.append(y)

    def __call__(self):
        (self.large_graph if self.rng.random() < LARGE_SHARE else self.small_graph)()
        return [
            self.values[-1],
            *self.rng.sample(self.values, min(self.rng.choice([0, 0, 1, 3]), len(self.values))),
        ]


class SymbolicGraph(RandomGraph):
    """Many of its sizes are made of two symbols."""

    def __call__(self, *symbols):
        self.symbols = symbols
        return super().__call__()

    def size(self):
        return self.rng.choice([super().size(), self.rng.choice(self.symbols)])

    def leaf(self, shape):
        room = math.prod(4 * int(size) if isinstance(size, Symbolic) else size for size in shape)
        return super().leaf([room])[: math.prod(shape)].reshape(shape)

    def mask(self, x):
        """`paddle.where` hands the shapes to native code, which would fix them."""
        return paddle._C_ops.where(
            self.fresh(x.shape) > 0, x, self.partner(x.shape).expand(x.shape)
        )

    def reshape(self, x):
        axis = self.axis(x)
        if self.rng.random() < 0.3:
            return x.reshape(x.shape[::-1])
        return x.flatten(axis, min(axis + 1, x.ndim - 1))

    def index(self, x):
        axis = self.axis(x)
        half = x.shape[axis] // 2
        entry = self.rng.choice([0, -1, half, slice(half, None), slice(None, None, 2), None])
        return x[(slice(None),) * axis + (entry,)]

    def large_graph(self):
        """Attention, whose lengths and width may be symbols."""
        queries, keys, width = self.size(), self.rng.choice(self.symbols), self.size()
        q, k, v = (self.fresh([2, length, width]) for length in (queries, keys, keys))
        self.values.append(F.softmax(paddle.matmul(q, k, transpose_y=True) / width) @ v)
        self.values.append(self.binary(self.values[-1]))

    def layer_norm(self, x):
        return x * paddle.rsqrt(x.square().sum(-1, keepdim=True) / x.shape[-1] + 1)

    def window(self, x):
        return x if x.ndim != 4 or isinstance(x.shape[1], Symbolic) else super().window(x)


def random_writes(seed, tensors):
    rng = random.Random(seed)
    chosen = rng.sample(tensors, rng.randint(1, len(tensors)))
    yield [(rng.choice(writes.SILENT_WRITES), x) for x in chosen]
    yield [(writes.write_in_place, rng.choice(tensors))]


def split(rng, tensors):
    """Some of them, at least one, and the rest."""
    shuffled, count = rng.sample(tensors, len(tensors)), rng.randint(1, max(len(tensors) - 1, 1))
    return shuffled[:count], shuffled[count:]


class RandomCase(writes.WrittenCase):
    def __init__(self, kind, seed):
        graph = kind(seed)
        choose = partial(random_writes, seed)
        super().__init__(f"seed {seed}", graph, choose=choose, leaves=graph.leaves, tolerance=1e-4)
        self.seed = seed

    def observe(self, outputs):
        return self.derivatives_by_some(outputs[0]) | super().observe(outputs)

    def derivatives_by_some(self, y):
        sources = [x for x in self.leaves if not x.stop_gradient]
        if y.stop_gradient or not sources:
            return {}
        rng = random.Random(self.seed)
        chosen, others = split(rng, sources)

        def pick(ends):
            # Paddle crashes if only the first of two derivatives is by a divisor.
            kept = chosen if self.function.divides else []
            return kept + split(rng, ends[len(kept) :] + others)[0]

        found = {
            "first": writes.attempt(writes.first_order, y, chosen),
            "second": writes.attempt(writes.second_order, y, chosen, pick),
        }
        return {("by some", order, j): x for order in found for j, x in found[order].items()}

    def differences(self, want, got):
        """Past a join, eager also runs branches that lead to nothing wanted, and may raise there.

        Then the slopes must still be those of the first order.
        """
        error = "by some", "second", "error"
        if self.function.joins and error in want and error not in got:
            del want[error]
            for key in [key for key in got if key[:2] == error[:2]]:
                if (first := ("by some", "first", key[2])) in want:
                    want[key] = want[first]
                else:
                    del got[key]
        return super().differences(want, got)

    def floor_for(self, expected):
        """Long chains leave the rounding of their largest terms in all elements.

        A gradient that sums a whole large product has the rounding of all its terms, in eager too.
        """
        largest = np.abs(expected[np.isfinite(expected)], dtype="float64").max(initial=1)
        terms = max(value._numel() for value in self.function.values) / max(expected.size, 1)
        return 2e-5 * max(largest, math.sqrt(terms) / 2 if terms > MAX_ELEMENTS else 0)


def batch_of(kind, batch):
    first = batch * GRAPHS_PER_BATCH
    return [RandomCase(kind, seed) for seed in range(first, first + GRAPHS_PER_BATCH)]


@pytest.mark.parametrize("batch", range(BATCHES // 4))
def test_one_plan_of_random_graphs_serves_all_sizes(batch):
    cases = batch_of(SymbolicGraph, batch)
    sizes = [(7, 11), (1, 1), (2, 3), (3, 35), (6, 17), (9, 6), (21, 10), (13, 33)]
    vectors = ALL_VECTORS[batch % len(ALL_VECTORS)]
    compiled, served = check_sizes(cases, sizes, ["s", "t"], vectors, against_replay=True)
    assert len(served) >= 4
    assert compiled.plan.native_op_count > compiled.plan.op_count / 2


@pytest.mark.parametrize("batch", range(BATCHES))
def test_random_graphs_match_eager(batch):
    cases = batch_of(RandomGraph, batch)
    compiled = check(*cases, vectors=ALL_VECTORS[batch % len(ALL_VECTORS)])
    assert compiled.plan.native_op_count > compiled.plan.op_count / 2
    assert any(case.second_derivative_count for case in cases)
