"""Matrix products and convolutions, in every layout that a plan may use."""

import itertools
import multiprocessing
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import paddle
import paddle.nn.functional as F
import pytest

from sotd.v1.program_pb2 import Convolution, MatrixProduct, Task
from tests.runtime.plans import random_floats, run_task, stored, task_graph, view


def dense(shape, *, is_transposed):
    *batch, rows, columns = range(len(shape))
    order = (*batch, columns, rows) if is_transposed else (*batch, rows, columns)
    return stored(random_floats(*shape), order)


def check_product(batch, rows, depth, columns, transposes):
    operands = [
        dense([*batch, rows, depth], is_transposed=transposes[0]),
        dense([*batch, depth, columns], is_transposed=transposes[1]),
        dense([*batch, rows, columns], is_transposed=False),
    ]
    views = [view(index, *operand) for index, operand in enumerate(operands)]
    for operand, is_transposed in zip(views, [*transposes, False], strict=True):
        *_, height, width = operand.shape  # NumPy gives an axis of size 1 any stride.
        operand.strides[-2:] = [1, height] if is_transposed else [width, 1]
    memories, (left, right, result) = zip(*operands, strict=True)
    product = MatrixProduct(left=views[0], right=views[1], result=views[2])
    result[...] = np.nan
    run_task(Task(matrix_product=product), memories)
    np.testing.assert_allclose(result, left @ right, atol=2e-4, err_msg=str(product))


@pytest.mark.parametrize("seed", range(20))
def test_matrix_products(seed):
    rng = random.Random(seed)
    for _ in range(10):
        sizes = (rng.choice([1, 2, 7, 16, 33, 64, 130, 300]) for _ in range(3))
        batch = [rng.randint(1, 3) for _ in range(rng.randint(0, 2))]
        check_product(batch, *sizes, [rng.random() < 0.5 for _ in "lr"])


@pytest.mark.parametrize("batch", [[], [1], [3]])
def test_matrices_of_one_row_or_column(batch):
    """oneDNN caches its code under one key for both orders, so the transposed ones go first."""
    for sizes in itertools.product([1, 2, 16, 64, 130], repeat=3):
        for transposes in itertools.product([True, False], repeat=2) if 1 in sizes else ():
            check_product(batch, *sizes, transposes)


def square_product(size):
    matrix = random_floats(size, size)
    left, right, result = (view(index, matrix, matrix) for index in range(3))
    return task_graph(Task(matrix_product=MatrixProduct(left=left, right=right, result=result)), 3)


def squares_correctly(graph, size):
    matrix, result = paddle.to_tensor(random_floats(size, size)), paddle.empty([size, size])
    graph.run(matrix, matrix, result)
    return np.allclose(result, matrix.numpy() @ matrix.numpy(), atol=1e-3)


def test_one_product_serves_many_threads():
    with ThreadPoolExecutor(3) as pool:
        graph = pool.submit(square_product, 200).result()
        assert all(pool.map(lambda _: squares_correctly(graph, 200), range(60)))


def test_a_forked_child_can_run_and_make_products():
    inherited = square_product(100)
    assert squares_correctly(inherited, 100)

    def work():
        assert squares_correctly(inherited, 100)
        assert squares_correctly(square_product(50), 50)

    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


def test_shapes_that_do_not_fit_are_refused():
    wide, tall = random_floats(2, 3), random_floats(3, 2)
    product = MatrixProduct(
        left=view(0, wide, wide), right=view(1, tall, tall), result=view(2, wide, wide)
    )
    with pytest.raises(RuntimeError, match="do not fit"):
        task_graph(Task(matrix_product=product), 3)


def check_convolution(input_shape, weight_shape, strides, dilations, padding, order):
    groups = input_shape[1] // weight_shape[1]
    x, w = (
        paddle.to_tensor(random_floats(*shape), "float64", stop_gradient=False)
        for shape in (input_shape, weight_shape)
    )
    top, bottom, left, right = padding
    padded = F.pad(x, [left, right, top, bottom])
    y = F.conv2d(padded, w, stride=strides, dilation=dilations, groups=groups)
    dy = paddle.to_tensor(random_floats(*y.shape), "float64")
    dx, dw = paddle.grad(y, [x, w], dy)
    passes = [
        (Convolution.FORWARD, 2, y),
        (Convolution.INPUT_GRADIENT, 0, dx),
        (Convolution.WEIGHT_GRADIENT, 1, dw),
    ]
    for kind, written, want in passes:
        orders = (0, 2, 3, 1), order, (0, 2, 3, 1)
        values = (tensor.numpy().astype(np.float32) for tensor in (x, w, dy))
        operands = list(itertools.starmap(stored, zip(values, orders, strict=True)))
        views = [view(index, *operand) for index, operand in enumerate(operands)]
        convolution = Convolution(
            input=views[0],
            weights=views[1],
            output=views[2],
            strides=strides,
            dilations=dilations,
            padding_before=[top, left],
            padding_after=[bottom, right],
            groups=groups,
            **{"pass": kind},
        )
        got = operands[written][1]
        got[...] = np.nan
        run_task(Task(convolution=convolution), [memory for memory, _ in operands])
        np.testing.assert_allclose(got, want, atol=1e-3, err_msg=str(convolution))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("family", ["plain", "pointwise", "wide", "grouped", "depthwise"])
def test_convolutions(family, seed):
    rng = random.Random(f"{family}{seed}")
    for _ in range(6):
        groups, inputs, outputs = {
            "plain": (1, rng.choice([1, 3, 16, 20]), rng.choice([1, 5, 16, 40])),
            "pointwise": (1, rng.choice([3, 16, 50]), rng.choice([5, 64])),
            "wide": (1, rng.choice([16, 37, 64]), rng.choice([130, 256])),
            "grouped": (rng.choice([2, 3]), rng.choice([1, 4, 16]), rng.choice([2, 16])),
            "depthwise": (rng.choice([3, 16, 40, 88]), 1, 1),
        }[family]
        window = [1 if family == "pointwise" else rng.choice([1, 2, 3, 3, 5]) for _ in "hw"]
        dilations = [rng.choice([1, 1, 2]) for _ in "hw"]
        spread = 3 if family == "wide" else 12
        size = [
            (k - 1) * d + rng.randint(1, spread) for k, d in zip(window, dilations, strict=True)
        ]
        check_convolution(
            [rng.randint(1, 3), groups * inputs, *size],
            [groups * outputs, inputs, *window],
            strides=[rng.choice([1, 1, 2, 3]) for _ in "hw"],
            dilations=dilations,
            padding=rng.choice([[0] * 4, [1] * 4, [rng.randint(0, 3) for _ in range(4)]]),
            order=rng.choice([(0, 1, 2, 3), (0, 1, 2, 3), tuple(rng.sample(range(4), 4))]),
        )
