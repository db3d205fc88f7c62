"""Matrix products against eager, on each kind of vectors."""

import itertools

import paddle
import paddle.nn.functional as F
import pytest

from tests.compiler.harness import ALL_VECTORS, Case, check_native, normal

pytestmark = pytest.mark.parametrize("vectors", ALL_VECTORS)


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
