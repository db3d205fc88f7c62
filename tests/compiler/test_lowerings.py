"""Every lowering against eager, in outputs and gradients, on each kind of vectors."""

import itertools
import operator
from functools import partial

import numpy as np
import paddle
import paddle.nn.functional as F
import pytest

from tests.compiler.harness import ALL_VECTORS, Case, check, check_native, normal, tensor

pytestmark = pytest.mark.parametrize("vectors", ALL_VECTORS)

EDGES = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1, -1, 3, -3, 6, 0.5, -2.5, 1e-9]
UNARY = {
    **{
        n: getattr(F, n)
        for n in ["relu", "relu6", "silu", "sigmoid", "hardswish", "hardsigmoid", "hardtanh"]
    },
    **{
        n: getattr(paddle, n)
        for n in ["abs", "sqrt", "rsqrt", "reciprocal", "square", "exp", "log", "tanh", "erf"]
    },
    **{f"power {p}": lambda x, p=p: x.pow(p) for p in (1, 2, 3, -1, -2, 0.5, 1.7)},
    **{
        n: getattr(paddle, n)
        for n in ["sin", "cos", "log2", "log10", "log1p", "expm1", "floor", "ceil", "round", "sign"]
    },
    **{n: getattr(paddle, n) for n in ["isnan", "isinf", "isfinite"]},
    **{n: getattr(F, n) for n in ["elu", "softplus", "mish", "log_sigmoid"]},
    **{
        n: getattr(F, n)
        for n in ["celu", "selu", "hardshrink", "softshrink", "tanhshrink", "softsign"]
    },
    "power of two": lambda x: 2**x,
    "leaky_relu": lambda x: F.leaky_relu(x, 0.2),
    "hardtanh by ints": lambda x: F.hardtanh(x, -3, 6),
    "gelu": F.gelu,
    "approximate gelu": lambda x: F.gelu(x, approximate=True),
    "clip": lambda x: x.clip(-1, 3),
    "clip from below": lambda x: x.clip(min=0.5),
    "negative": operator.neg,
    "scale": lambda x: paddle.scale(x, 3.0, 2.0, bias_after_scale=False),
    "numbers": lambda x: 2 / (1.5 - x * 3) + 1,
    "through bool": lambda x: x.detach().astype("bool").astype("float32"),
    "clone": lambda x: x.clone(),
}
# Here Paddle's result or gradient has the wrong sign, or is NaN for no reason.
NOT_IEEE_IN_PADDLE = {
    "silu": ["inf"],
    "log_sigmoid": ["-inf"],
    "sqrt": ["inf", "-0.0"],
    "power 3": ["-inf"],
    "power -1": ["-0.0"],
    "power -2": ["-0.0"],
}
BINARY = {
    **{
        n: getattr(operator, n)
        for n in ["add", "sub", "mul", "truediv", "eq", "ne", "lt", "le", "gt", "ge"]
    },
    "masked_fill": lambda a, b: a.masked_fill(b > 0, -1e9),
    "power": paddle.pow,
    "maximum": paddle.maximum,
    "minimum": paddle.minimum,
    "fmax": paddle.fmax,
    "fmin": paddle.fmin,
    "huber": lambda a, b: paddle._C_ops.huber_loss(a, b, 2.0),
    "divergence": partial(F.kl_div, reduction="none"),
    "divergence of logs": partial(F.kl_div, reduction="none", log_target=True),
    "sigmoid cross entropy": partial(F.binary_cross_entropy_with_logits, reduction="none"),
    "where": lambda a, b: paddle.where(a > b, a, b),
    "logic": lambda a, b: paddle.logical_xor(
        paddle.logical_and(a > 0, paddle.logical_not(b > 0)), paddle.logical_or(a > 1, b > 1)
    ),
}


def test_unary(vectors):
    def case(name, function):
        values = [x for x in EDGES if str(x) not in NOT_IEEE_IN_PADDLE.get(name, ())]
        return Case(name, function, tensor([*values, *np.random.standard_normal(24) * 2]))

    check_native(*itertools.starmap(case, UNARY.items()), vectors=vectors)


def test_binary(vectors):
    pairs = np.array(list(itertools.product(EDGES[:-1], repeat=2))).T
    cases = (Case(name, f, tensor(pairs[0]), tensor(pairs[1])) for name, f in BINARY.items())
    check_native(*cases, vectors=vectors)


def test_broadcasts_and_strides(vectors):
    def mix(a, b):
        return paddle.maximum(a * b, b) - a / (b * b + 1)

    def masked(mask, x):
        return paddle.where(mask, x, paddle.zeros_like(x)), paddle.logical_not(mask)

    shapes = [((), ()), ((5,), ()), ((3, 1), (1, 19)), ((2, 1, 32), (3, 1)), ((1, 1), (7, 1, 1))]
    base = normal(6, 37)
    flags = tensor(np.random.rand(6, 37) < 0.5)
    check_native(
        *(Case(f"{a} and {b}", mix, normal(*a), normal(*b)) for a, b in shapes),
        Case("transposed", mix, base.T, normal(37, 6)),
        Case("overlapping", mix, base[1:, ::2], base[:-1, :19]),
        Case("reversed", mix, base.detach()[::-1, ::-1], normal(37)),
        Case("bools", masked, flags, base),
        Case("strided bools", masked, flags[::2, 1::3], normal(3, 12)),
        vectors=vectors,
    )


def test_reductions(vectors):
    cases = [
        Case(
            f"{name} of {shape} over {axes}",
            lambda x, n=name, a=axes: getattr(x, n)(a) * 2,
            normal(*shape),
        )
        for name in ("sum", "max")
        for shape, axes in [((3, 35, 19), a) for a in (None, 0, 1, 2, [0, 1], [0, 2])]
        + [((), None)]
    ]
    edges = [
        [1, np.nan, 3, 3],
        [1, 3, 3, -200],
        [-np.inf] * 4,
        [1, -np.inf, 2, 2],
        [np.inf, 1, 2, 3],
    ]
    for name, function in {
        "min": paddle.min,
        "amax": paddle.amax,
        "amin": paddle.amin,
        "prod": lambda x, axis: paddle.prod(x * 0.1 + 1, axis),
        "1-norm": lambda x, axis: paddle.norm(x, 1, axis),
        "2-norm": lambda x, axis: paddle.norm(x, 2, axis),
        "mean": paddle.mean,
        "argmax": paddle.argmax,
        "argmin": paddle.argmin,
        "cumsum": paddle.cumsum,
        "logsumexp": paddle.logsumexp,
        "softmax": F.softmax,
        "log_softmax": F.log_softmax,
    }.items():
        cases += [
            Case(f"{name} at edges", lambda x, f=function: f(x, -1), tensor(edges)),
            Case(f"{name} of columns", lambda x, f=function: f(x, 1), normal(2, 21, 18)),
            Case(f"{name} of long rows", lambda x, f=function: f(x, 0), normal(3, 200).T),
        ]
    zeros = [[0.0, 0, 0], [2, 0, -3], [1, 2, 3]]
    for name, function in {
        "prod": lambda x: (x.prod(1), x.prod(), (x.detach().astype("int32") + 1).prod(0)),
        "norms": lambda x: (F.normalize(x), *(F.normalize(x, p, epsilon=0.5) for p in (1, 2))),
        "flat cumsum": paddle.cumsum,
    }.items():
        cases.append(Case(f"{name} of zeros", function, tensor(zeros)))
    cancelling = tensor([[1e3, 1e-3], [1e-3, 1e3]] * 16)
    cases.append(Case("prod of factors that cancel", lambda x: x.prod(0), cancelling))
    check_native(*cases, vectors=vectors)


def slow_to_split(size):
    """Values that defeat the median of three, so that sorting falls back on a heap."""
    half = size // 2
    front = [i + 1 if i % 2 == 0 else half + i + half % 2 for i in range(half)]
    return [value // 2 for value in [*front, *range(2, size + 1, 2)]]


def test_equal_elements_keep_paddles_order(vectors):
    def orders(x, axis):
        size = x.shape[axis]
        calls = [
            paddle._C_ops.topk(x, k, axis, largest, is_sorted)
            for k in sorted({1, min(3, size), size // 2 + 1, size})
            for largest, is_sorted in [(True, True), (False, True), (True, False)]
        ]
        calls += [
            paddle._C_ops.argsort(x, axis, *flags)
            for flags in itertools.product((False, True), repeat=2)
        ]
        positions = [positions.detach() + 0 for _, positions in calls]
        return calls[0][0], calls[-1][0], paddle.concat(positions, axis)

    def tied(*shape):
        return tensor(np.random.choice([*EDGES, *range(20)], shape))

    slow = np.array([slow_to_split(300)], "float32")
    check_native(
        Case("rows", orders, tied(40, 300), 1),
        Case("columns", orders, tied(19, 2, 30), 0),
        Case("short", orders, tied(30, 3), 1),
        Case("heaps", orders, tensor(np.concatenate([slow, -slow] * 20)), 1),
        Case("integers", orders, tensor(np.random.randint(-3, 3, [5, 19], "int32")), 1),
        vectors=vectors,
    )


def test_losses(vectors):
    def likelihood(**options):
        return lambda x: F.nll_loss(x, labels, ignore_index=3, **options)

    labels, weights = tensor([0, 18, 3, 7, 7]), normal(19).abs()
    pixels = tensor(np.random.randint(0, 5, [1, 19, 1]))
    unseen = tensor([np.inf] + [1.0] * 18).detach()
    functions = {
        **{r: likelihood(reduction=r) for r in ("none", "sum", "mean")},
        **{f"weighted {r}": likelihood(reduction=r, weight=weights) for r in ("none", "mean")},
        "all ignored": lambda x: F.nll_loss(x, labels * 0, ignore_index=0),
        "ignored weight": lambda x: F.nll_loss(x, labels, unseen, ignore_index=0),
        "of images": lambda x: F.nll_loss(x[None, :, :, None], pixels, reduction="none"),
        "smoothed": lambda x: (F.label_smooth(x), F.cross_entropy(x, labels, label_smoothing=0.1)),
        "ignored logits": lambda x: paddle._C_ops.sigmoid_cross_entropy_with_logits(
            x, x.detach() * 2, None, False, -1
        ),
    }
    pairs = np.array(list(itertools.product([0, 1e-3, 0.3, 0.999], [0, 0.4, 1]))).T
    binary = partial(F.binary_cross_entropy, reduction="none")
    padded = partial(F.binary_cross_entropy_with_logits, reduction="none")
    check_native(
        *(Case(name, f, normal(5, 19)) for name, f in functions.items()),
        Case("binary", binary, tensor(pairs[0, 3:]), tensor(pairs[1, 3:])),
        Case("padded", padded, tensor([np.nan, np.inf, 1]), tensor([-100.0, -100, 0]).detach()),
        Case("binary at edges", binary, tensor([0, 0, 1, 1.0]), tensor([0, 0.4, 0.4, 1])),
        vectors=vectors,
    )


def test_softmax_of_masked_rows(vectors):
    def rows(length):
        values = np.random.standard_normal([6, length])
        values[0] = -np.inf
        values[1, 1], values[2, 0], values[3, -1], values[4, 2] = np.nan, np.nan, np.nan, np.inf
        return tensor(values)

    labels = tensor([[1]] * 6)
    functions = {
        "softmax": F.softmax,
        "of columns": lambda x: F.softmax(x.T, 0),
        "log_softmax": F.log_softmax,
        "cross entropy": lambda x: F.cross_entropy(x, labels, reduction="none") * 2,
    }
    cases = (
        Case(f"{name} of {n}", f, rows(n)) for name, f in functions.items() for n in (7, 16, 19)
    )
    check_native(*cases, vectors=vectors)


def test_data_movement(vectors):
    def assigned(x):
        y = x * 2
        y[1, :, 3:9] = x[0, :, :1]
        y[:, 2] = 0.5
        y[x[:, :, 0] > 0] = -1
        return y

    functions = {
        "slices": lambda x: x[1, ::3, None, 2:-1] * x[0, :2, None, 3:],
        "overlapping slices": lambda x: x[..., 1:] * x[..., :-1],
        "reshape that copies": lambda x: x.transpose([2, 0, 1]).reshape([-1, 6]),
        "flatten": lambda x: x.flatten(1).unsqueeze(0).squeeze() * 2,
        "transpose": lambda x: x.transpose([0, 2, 1]) + 1,
        "concat": lambda x: paddle.concat([x.exp(), x[..., :1], -x], -1),
        "stack": lambda x: paddle.stack([x, x * x], 2),
        "split": lambda x: operator.mul(*paddle.split(x, [1, 2, 1], 1)[:2]),
        "unbind": lambda x: operator.sub(*paddle.unbind(x, 0)[1:]),
        "expand": lambda x: x[:, :1].expand([2, 3, 5, 21]),
        "tile": lambda x: x.tile([2, 1, 3, 1]),
        "reversed": lambda x: x[::-1, :, 19:2:-3] * 2,
        "flip": lambda x: x.flip([0, 2]),
        "roll": lambda x: x.roll([1, -5], [0, 2]) + x.roll(7),
        "repeat": lambda x: x.repeat_interleave(3, 1),
        "triangles": lambda x: x.tril(2) + x.triu(-1),
        "contiguous": lambda x: (x * 2).transpose([2, 0, 1]).contiguous(),
        "in place": lambda x: F.relu_((x * 2).add_(x).scale_(0.5)),
        "assignment": assigned,
        "crop": lambda x: paddle.crop(x, [2, -1, 5], [1, 2, 3]),
        "add_n": lambda x: paddle.add_n([x, x.exp(), x]),
        "swiglu": lambda x: F.swiglu(x[..., 1:]) + F.swiglu(x[..., :10], x[..., 11:]),
        "prelu": lambda x: F.prelu(x, x[0, :, 0]),
        "full": lambda x: paddle.full([21], 2.5) * x + paddle.ones_like(x),
    }
    check_native(*(Case(n, f, normal(3, 4, 21)) for n, f in functions.items()), vectors=vectors)


def test_matrix_products(vectors):
    def product(transpose_x, transpose_y):
        return lambda a, b: paddle.matmul(a, b, transpose_x, transpose_y)

    cases = [
        Case(f"{a} @ {b}", paddle.matmul, normal(*a), normal(*b))
        for a, b in [
            ((9,), (9,)), ((9,), (9, 5)), ((3, 9), (9,)), ((1, 40), (40, 130)), ((7, 1), (1, 9)),
            ((2, 1, 13, 5), (1, 3, 5, 19)), ((3, 17), (2, 17, 2)), ((70, 600), (600, 450)),
            ((13, 1100), (1100, 70)), ((3, 1100), (1100, 21)), ((9, 1030), (1030, 3)),
        ]
    ]  # fmt: skip
    for flip_a, flip_b in itertools.product((False, True), repeat=2):
        a, b = normal(*(13, 37)[:: 1 - 2 * flip_a]), normal(*(37, 70)[:: 1 - 2 * flip_b])
        cases.append(Case(f"transposed {flip_a} {flip_b}", product(flip_a, flip_b), a, b))
    check_native(
        *cases,
        Case("strided", paddle.matmul, normal(12, 20)[::2, ::2], normal(30, 20)[::3, 1:]),
        *(
            Case(f"dots {m} {k} {n}", product(False, True), normal(m, k), normal(n, k))
            for m, k, n in [(2, 128, 9), (7, 150, 3), (4, 256, 64)]
        ),
        Case("linear", F.linear, normal(2, 5, 7), normal(7, 19), normal(19)),
        Case(
            "addmm", lambda *a: paddle.addmm(*a, 0.5, 2), normal(1, 5), normal(3, 4), normal(4, 5)
        ),
        *(
            Case(rule, lambda *a, r=rule: paddle.einsum(r, *a), normal(2, 3, 4), normal(2, 4, 5))
            for rule in ("bij,bjk->kbi", "bij,cjk->ik", "bij,bjk->bijk")
        ),
        Case("constant", lambda x: paddle.ones([3, 7]) @ x, normal(7, 19)),
        Case("in a loop", lambda x, w: ((x @ w).tanh() @ w).tanh() @ w, normal(3, 8), normal(8, 8)),
        vectors=vectors,
    )


def test_products_of_several_blocks(vectors):
    """Their gradients take each operand transposed. No size is a multiple of a tile."""
    sizes = [(101, 777, 275), (59, 400, 1031), (1, 35, 4200), (3, 70, 4200), (14, 33, 700)]
    cases = [Case(str(n), paddle.matmul, normal(*n[:2]), normal(*n[1:])) for n in sizes]
    compiled = check_native(*cases, vectors=vectors, has_onednn=False)
    assert all(task.HasField("kernel") for task in compiled.tasks)


def test_convolutions(vectors):
    def case(channels, weights, **options):
        shape = (2, 9, 8, channels) if "data_format" in options else (2, channels, 9, 8)
        return Case(
            f"{weights} {options}",
            lambda *arguments: F.conv2d(*arguments, **options),
            normal(*shape), normal(*weights), normal(weights[0]),
        )  # fmt: skip

    check_native(
        case(3, (5, 3, 3, 3), padding=1),
        case(18, (20, 18, 3, 2), stride=[2, 1], padding=[0, 1, 1, 0]),
        case(4, (6, 2, 3, 3), groups=2, dilation=2, padding="SAME"),
        case(19, (21, 19, 1, 1)),
        case(19, (21, 19, 1, 1), stride=2),
        case(1, (1, 1, 3, 3)),
        case(19, (19, 1, 3, 3), groups=19, padding=1),
        case(19, (19, 1, 5, 3), groups=19, padding=[2, 1], stride=2),
        case(3, (3, 1, 2, 1), groups=3, stride=[3, 2]),
        case(4, (8, 1, 3, 3), groups=4),
        case(5, (6, 5, 3, 3), data_format="NHWC"),
        vectors=vectors,
    )


def test_transposed_convolutions(vectors):
    def case(weights, **options):
        def function(x, filters):
            return F.conv2d_transpose(x, filters, **options)

        return Case(f"{weights} {options}", function, normal(2, weights[0], 5, 4), normal(*weights))

    check_native(
        case((6, 5, 3, 3), stride=2, padding=1, output_padding=1),
        case((6, 2, 2, 3), groups=2, dilation=2),
        case((19, 1, 4, 4), groups=19, stride=2, padding=1),
        case((7, 9, 1, 1)),
        vectors=vectors,
    )


def test_pooling(vectors):
    functions = {
        "max": lambda x: F.max_pool2d(x, 3, 2, 1),
        "uneven max": lambda x: F.max_pool2d(x, [2, 3], [1, 2]),
        "max of ties": lambda x: F.max_pool2d(F.relu(x), 2, 1, data_format="NHWC"),
        "average": lambda x: F.avg_pool2d(x, 2),
        "exclusive average": lambda x: F.avg_pool2d(x, 3, 2, 1),
        "inclusive average": lambda x: F.avg_pool2d(x, 3, 2, 1, exclusive=False),
        "unevenly padded average": lambda x: F.avg_pool2d(x, 2, 1, "SAME"),
        "unevenly padded max": lambda x: F.max_pool2d(x, 2, 1, [1, 0, 0, 1]),
        "ceil max": lambda x: F.max_pool2d(x, 3, 2, ceil_mode=True),
        "ceil average": lambda x: F.avg_pool2d(x, 2, ceil_mode=True, exclusive=False),
        "padded ceil average": lambda x: F.avg_pool2d(x, 3, 2, 1, ceil_mode=True),
        "uneven adaptive": lambda x: F.adaptive_avg_pool2d(x, [2, 6]),
        "adaptive max": lambda x: F.adaptive_max_pool2d(F.relu(x), [3, 2]),
        "global": lambda x: F.adaptive_avg_pool2d(x, 1),
        "adaptive": lambda x: F.adaptive_avg_pool2d(x, [3, 2]),
    }
    edges = np.random.choice(EDGES, [2, 19, 9, 8])
    check_native(
        *(Case(name, f, normal(2, 19, 9, 8)) for name, f in functions.items()),
        Case("max at edges", functions["max"], tensor(edges)),
        vectors=vectors,
    )


@pytest.mark.filterwarnings("ignore:When training")
def test_norms(vectors):
    def batch_norm(shape, training, data_format):
        channels = shape[data_format.index("C")]
        mean = normal(channels, needs_gradient=False)
        variance = tensor(np.random.rand(channels) + 0.5, needs_gradient=False)
        return Case(
            f"batch norm {shape} {training} {data_format}",
            lambda x, *a: F.batch_norm(x, mean, variance, *a, training, data_format=data_format),
            normal(*shape), normal(channels), normal(channels),
            state=(mean, variance),
        )  # fmt: skip

    formats = [((3, 5, 4, 7), "NCHW"), ((3, 4, 7, 19), "NHWC"), ((40, 6), "NC"), ((2, 3, 9), "NCL")]
    check_native(
        *(batch_norm(shape, mode, name) for shape, name in formats for mode in (True, False)),
        Case(
            "layer norm",
            lambda x, *a: F.layer_norm(x, 37, *a),
            normal(2, 3, 37),
            normal(37),
            normal(37),
        ),
        Case(
            "group norm",
            lambda x, *a: F.group_norm(x, 2, 1e-5, *a),
            normal(2, 6, 5, 4),
            normal(6),
            normal(6),
        ),
        Case(
            "group norm, channels last",
            lambda x, w: F.group_norm(x, 3, 1e-5, w, data_format="NHWC"),
            normal(2, 5, 4, 6),
            normal(6),
        ),
        Case(
            "instance norm",
            lambda x, *a: F.instance_norm(x, None, None, *a),
            normal(2, 3, 19),
            normal(3),
            normal(3),
        ),
        Case("bare layer norm", lambda x: F.layer_norm(x + 10, [3, 16]), normal(2, 3, 16)),
        vectors=vectors,
    )


def test_integers(vectors):
    functions = {
        "arithmetic": lambda a, b: (a * b - b + 3, -a, a.abs(), a * a * 7, a**3),
        "quotients": lambda a, b: (a // 3, a % 5),
        "comparisons": lambda a, b: (a < b, a <= b, a == b, a != 2, a > 0),
        "extremes": lambda a, b: (a.maximum(b), a.minimum(b), a.clip(-2, 5), a.max(0), a.min(1)),
        "sums": lambda a, b: (a.sum(), a.sum(0), (a > b).sum(1), a.cumsum(1), a.T.cumsum(1)),
        "truths": lambda a, b: (
            (a > b).any(1),
            (a != b).all(0),
            (a > 0) + (b > 0),
            a.astype("bool"),
        ),
        "casts": lambda a, b: (a.astype("int32"), a.astype("int64") * 4, a.astype("float32") / 7),
        "floats": lambda a, b: (b % 9 + 0.5, ((b % 9 - 4) * 0.7).astype(a.dtype)),
        "movement": lambda a, b: (
            paddle.concat([a, b[:, ::2]], 1).T + 1,
            paddle.where(a > 0, a, b),
        ),
        "positions": lambda a, b: (a.argmax(1), a.argmin(0), a.argmax()),
        "creation": lambda a, b: paddle.arange(3, 41, 2, a.dtype) + paddle.full_like(a, 2),
    }

    def integers(dtype):
        values = np.random.randint(-9, 9, [5, 19], dtype)
        values[np.random.randint(5), :2] = np.iinfo(dtype).min + 1, np.iinfo(dtype).max
        return tensor(values)

    check_native(
        *(
            Case(f"{name} of {dtype}", function, integers(dtype), integers(dtype))
            for name, function in functions.items()
            for dtype in ("int32", "int64")
        ),
        vectors=vectors,
    )


def test_lookups(vectors):
    ids = tensor(np.random.randint(0, 5, [5, 3]))
    # Paddle's own backward writes out of bounds for these.
    signed = tensor(np.array([-1, 2, 2, -5], "int32"))
    labels = tensor([[0], [18], [-100], [7], [7]])
    functions = {
        "embedding": lambda x: F.embedding(ids, x, padding_idx=2),
        "gather": lambda x: (paddle.gather(x, signed.abs() - 1), paddle.gather(ids, signed)),
        "index_select": lambda x: paddle.index_select(x, ids[0], 1),
        "index by a tensor": lambda x: (x[ids], x.detach()[signed]),
        "take_along_axis": lambda x: paddle.take_along_axis(x, ids, 1, broadcast=False),
        "index_sample": lambda x: paddle.index_sample(x, ids),
        "gather_nd": lambda x: paddle.gather_nd(x, ids[:, :2]),
        "index_add": lambda x: paddle.index_add(x, ids[0], 0, x[:3].exp()),
        "put_along_axis": lambda x: paddle.put_along_axis(x, ids, x[:, :3].exp(), 1),
        "add along an axis": lambda x: paddle.put_along_axis(x, ids, x[:, :3].exp(), 1, "add"),
        "scatter": lambda x: paddle.scatter(x, signed, x[:4].exp()),
        "scatter sums": lambda x: paddle.scatter(x, signed, x[:4].exp(), overwrite=False),
        "scatter_nd_add": lambda x: paddle.scatter_nd_add(x, ids[:, :2], x[:, 0].exp()),
        "index by tensors": lambda x: (x[ids, ids[0]], x[1:, ids] * 1, x[ids[0], ids[1], None]),
        "index apart": lambda x: x[:, 1:].reshape([5, 2, 9])[ids[0], :, ids[1]] * 1,
        "index by a position": lambda x: (
            x[ids[0, 0]] * 2,
            x[signed[0], ids] * x[1:, signed[3]][0],
        ),
        "index by topk": lambda x: x.exp().take_along_axis(x[:1].topk(4)[1], 1),
        "one_hot": lambda x: F.one_hot(ids, 19) * x[0],
        "cross entropy": lambda x: F.cross_entropy(x * 30, labels),
        "cross entropy of columns": lambda x: F.cross_entropy(x, ids.tile([1, 7])[:1, :19], axis=0),
        "soft labels": lambda x: F.cross_entropy(x, F.softmax(x.detach() * 2), soft_label=True),
        "grid": lambda x: paddle.meshgrid(ids[0], ids[:, 0]),
    }
    check_native(*(Case(n, f, normal(5, 19)) for n, f in functions.items()), vectors=vectors)


def test_resampling(vectors):
    def resize(**options):
        return Case(str(options), lambda x: F.interpolate(x, **options), normal(2, 3, 7, 10))

    def pad(mode):
        return Case(mode, lambda x: F.pad(x, [2, 0, 1, 3], mode, 1.5) * 2, normal(2, 3, 4, 5))

    sizes = [{"size": size} for size in ([1, 23], [14, 1], [21, 6], [7, 10])]
    sizes += [{"scale_factor": factor} for factor in (2, 0.75, 1.5)]
    linear = [{"align_corners": True}, {"align_mode": 0}, {"align_mode": 1}]
    check_native(
        *(resize(**size) for size in sizes),
        *(resize(mode="bilinear", **size, **kind) for size in sizes for kind in linear),
        resize(mode="bilinear", size=[5, 9], data_format="NHWC"),
        *map(pad, ["constant", "reflect", "replicate", "circular"]),
        *(
            Case(
                f"{shuffle.__name__} {layout}",
                partial(shuffle, data_format=layout),
                normal(2, 4, 4, 8),
                2,
            )
            for shuffle in (F.pixel_shuffle, F.pixel_unshuffle, F.channel_shuffle)
            for layout in ("NCHW", "NHWC")
        ),
        vectors=vectors,
    )


def test_recurrent_layers(vectors):
    def case(mode, gates, directions):
        widths = [3, 5] * directions + [5 * directions, 5] * directions
        weights = [normal(5 * gates, width) for width in widths]
        weights += [normal(5 * gates) for _ in widths]
        states = [normal(2 * directions, 3, 5) for _ in range(2 if mode == "LSTM" else 1)]
        unused = paddle.empty([0], "uint8")

        def function(x, states, weights):
            options = 0.0, directions == 2, 3, 5, 2, mode, 0, False
            y, _, last = paddle._C_ops.rnn(x, states, weights, None, unused, *options)
            return y, last

        return Case(mode, function, normal(4, 3, 3), states, weights, tolerance=1e-4)

    cases = case("LSTM", 4, 2), case("GRU", 3, 1), case("RNN_TANH", 1, 1), case("RNN_RELU", 1, 1)
    check_native(*cases, vectors=vectors)


def test_dropout(vectors):
    check_native(
        *(
            Case(
                f"{mode} {training}",
                lambda x, m=mode, t=training: F.dropout(x, 0.3, training=t, mode=m) * 2,
                tensor([EDGES] * 3),
            )
            for mode in ("upscale_in_train", "downscale_in_infer")
            for training in (True, False)
        ),
        vectors=vectors,
    )


def test_what_is_left_to_paddle(vectors):
    def around(function):
        return lambda x: function(x * 2) + 1

    functions = {
        "empty": lambda x: paddle.concat([x[:0], x]),
        "float64": lambda x: x.astype("float64").exp().astype("float32"),
        "no form": lambda x: paddle.diagonal(x, 0, 2, 3),
        "uneven padding": lambda x: F.avg_pool2d(x, 2, 1, "SAME", exclusive=False),
        "group norm without a scale": lambda x: F.group_norm(x, 1),
        "bicubic": lambda x: F.interpolate(x, [7, 3], mode="bicubic"),
    }
    check(*(Case(n, around(f), normal(2, 3, 5, 5)) for n, f in functions.items()), vectors=vectors)
