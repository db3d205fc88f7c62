"""Matrix products against eager, on each kind of vectors."""

import itertools
import re

import paddle
import paddle.nn.functional as F
import pytest

from tests.compiler.harness import ALL_VECTORS, Case, check_native, normal

pytestmark = pytest.mark.parametrize("vectors", ALL_VECTORS)


def test_batches_of_tiny_products_are_loops(vectors):
    shapes = [((37, 3, 3), (37, 3, 3)), ((5, 4, 1, 6), (5, 4, 6, 2)), ((19, 2, 4), (19, 4, 5))]
    cases = [Case(f"{a} @ {b}", paddle.matmul, normal(*a), normal(*b)) for a, b in shapes]
    tasks = check_native(*cases, vectors=vectors).tasks
    assert tasks
    assert not [task.label for task in tasks if "matmul" in task.label]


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
    """Their gradients take each operand transposed. No size is a multiple of a micro-tile."""
    sizes = [(101, 777, 275), (59, 400, 1031), (1, 35, 4200), (3, 70, 4200), (14, 33, 700)]
    sizes += (7, 523, 131), (31, 27, 2500), (1024, 20, 9), (20, 1024, 9)
    cases = [Case(str(n), paddle.matmul, normal(*n[:2]), normal(*n[1:])) for n in sizes]
    compiled = check_native(*cases, vectors=vectors, has_onednn=False)
    assert all(task.HasField("kernel") for task in compiled.tasks)


def test_a_few_strips_pack_large_weights_as_they_go(vectors):
    def layer(x, w):
        return (x @ w).tanh()

    sizes = [(7, 70, 1100), (11, 131, 517), (13, 2000, 33), (18, 64, 2064), (24, 257, 256)]
    cases = [Case(str(n), layer, normal(*n[:2]), normal(*n[1:]) / 30) for n in sizes]
    check_native(*cases, vectors=vectors, has_onednn=False)


def test_one_row_meets_large_weights(vectors):
    """Their bands do not divide them evenly."""
    cases = [
        Case(f"{k} {n}", lambda x, w: x @ w.T, normal(1, k), normal(n, k))
        for k, n in [(130, 1021), (30000, 5)]
    ]
    cases += [Case(str(k), paddle.matmul, normal(1, k), normal(k, 70000 // k)) for k in (2, 5, 97)]
    check_native(*cases, vectors=vectors)


def test_few_rows_read_what_their_operand_is_copied_from(vectors):
    def attend(query, past, new):
        keys = paddle.concat([past, new], 1).transpose([0, 2, 1, 3]).repeat_interleave(3, 1)
        return F.softmax(paddle.matmul(query, keys * 0.5, transpose_y=True)) @ keys

    def case(rows, size, needs_gradient):
        shapes = (2, 6, rows, size), (2, 11, 2, size), (2, rows, 2, size)
        inputs = (normal(*shape, needs_gradient=needs_gradient) for shape in shapes)
        return Case(f"{rows} {size}", attend, *inputs, tolerance=1e-3)

    check_native(case(1, 8, True), case(3, 130, True), vectors=vectors)
    compiled = check_native(case(1, 8, False), vectors=vectors)
    assert not [task.label for task in compiled.tasks if re.search(r"\b12\b.*\b8\]", task.label)]
