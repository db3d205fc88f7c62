"""The lowerings in float64, to a tolerance that any step in float32 would break."""

import numpy as np
import paddle
import pytest

from tests.compiler import test_saved_tensors as catalog
from tests.compiler.harness import ALL_VECTORS, Case, check, check_native, check_sizes, normal
from tests.compiler.lowerings import edges
from tests.compiler.lowerings.calls import Call
from tests.compiler.lowerings.test_optimizers import SPARSE, check_updates, update
from tests.compiler.lowerings.updates import ALL_TEMPLATES
from tests.support import graphs

pytestmark = [pytest.mark.usefixtures("doubles"), pytest.mark.filterwarnings("ignore:When train")]

LEFT_TO_PADDLE = "conv", "pool", "rnn"


def callees_but_windows(compiled):
    names = (callee for callee in compiled.callees if callee.startswith("ops."))
    return {name for name in names if not any(word in name for word in LEFT_TO_PADDLE)}


@pytest.mark.parametrize("vectors", ALL_VECTORS)
def test_each_op_and_its_gradients(vectors):
    rows = (catalog.POINTWISE | catalog.OTHERS).items()
    cases = [Case(name, f, *(make() for make in makers)) for name, (f, *makers) in rows]
    assert callees_but_windows(check(*cases, vectors=vectors)) == set()


# Paddle's backward of an assignment at indices leaves half of each double unset.
@pytest.mark.parametrize("family", sorted(edges.FAMILIES.keys() - {"images", "assignments"}))
def test_edges(family):
    # What passes through float32 has only that precision.
    sources = [source for source in edges.FAMILIES[family] if "float32" not in source]
    with graphs.intercepting():
        calls = [call for call in map(Call, sources) if call.enters_a_graph()]
    assert check(*calls).plan.native_op_count > len(calls) / 3


def test_windows_and_samples_are_left_to_paddle():
    with graphs.intercepting():
        calls = [call for call in map(Call, edges.FAMILIES["images"]) if call.enters_a_graph()]
    check(*calls, compiles=False)


@pytest.mark.parametrize("number", [float, graphs.Scalar])
def test_updates(number):
    check_updates(
        [
            *(update(template, (5, 7), number=number) for template in ALL_TEMPLATES),
            *(update(template, (7, 5), rows=[6, 2, 0, 2]) for template in SPARSE),
        ]
    )


@pytest.mark.parametrize("vectors", ALL_VECTORS)
def test_products_sums_and_transposes_of_many_sizes(vectors):
    sizes = [(1, 70, 33), (2, 200, 5), (7, 3, 1), (33, 17, 65), (130, 450, 97), (1024, 64, 64)]
    cases = [
        Case(f"{m} {k} {n}", function, normal(m, k), normal(*shape), floor=1e-3)
        for m, k, n in sizes
        for function, shape in [
            (lambda x, y: (x @ y).tanh().sum(0), (k, n)),
            (lambda x, y: paddle.matmul(x, y, False, True).T.contiguous(), (n, k)),
        ]
    ]
    check_native(*cases, vectors=vectors)


def test_symbolic_sizes():
    weights = normal(9, 20)
    case = Case("net", lambda x: (x @ weights).sin().mean(0), leaves=[weights])
    arguments = [(normal(n, 9),) for n in (5, 1, 70)]
    compiled, served = check_sizes([case], arguments, [("n", None)])
    assert not compiled.callees
    assert len(served) == len(arguments)


@pytest.mark.parametrize("vectors", ALL_VECTORS)
def test_both_precisions_in_one_loop(vectors):
    def mixed(x, y):
        narrow = (x * 3).astype("float32") * y + 0.1
        return (
            narrow,
            narrow + x,
            (narrow > x).astype("float64") * 0.1,
            (x.detach() * 9).astype("int32"),
        )

    y = paddle.to_tensor(np.random.standard_normal(37), "float32", stop_gradient=False)
    case = Case("mixed", mixed, normal(37), y)
    paddle.set_default_dtype("float32")
    check_native(case, vectors=vectors)
    check_native(
        Case(
            "exact",
            lambda *x: [y.detach() * 1 for y in mixed(*x)],
            *case.arguments,
            tolerance=0,
            floor=0,
        )
    )
