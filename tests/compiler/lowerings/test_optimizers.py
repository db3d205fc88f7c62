"""The native ops of optimizers, of clipping and of accuracy, against eager."""

import re

import numpy as np
import paddle
import pytest
from paddle import _C_ops as C

from sotd._backends import plans
from sotd.v1.plan_pb2 import Target
from tests.compiler.harness import (
    EDGES,
    Case,
    check,
    check_native,
    check_sizes,
    compile_graph,
    normal,
    target_for,
    tensor,
)
from tests.compiler.lowerings.updates import ALL_TEMPLATES, TEMPLATES, spelled
from tests.sir import oracle
from tests.support import graphs

SGD, MOMENTUM, ADAM = (TEMPLATES[name][0] for name in ("sgd", "momentum", "adam"))
MERGED = next(template for template in TEMPLATES["momentum"] if "merged" in template)
SPARSE = [
    template
    for name in ("sgd", "momentum", "adagrad", "rmsprop", "adam", "lamb")
    for template in TEMPLATES[name]
    if "merged" not in template and not template.endswith("{multi}, True, False)")
]


def random(shape):
    return np.random.standard_normal(shape)


def edges(shape):
    """The square of 1e25 overflows."""
    return np.resize([*EDGES, 1e25], shape)


def sparse(rows, values, height):
    table = normal(height, values.shape[1])
    found = paddle.nn.functional.embedding(tensor(rows), table, sparse=True)
    found.backward(tensor(values, False))
    return table._grad_ivar()


def update(template, shape, gradient=random, parameter=random, number=float, rows=None):
    """A case that compares every dense tensor of the call afterwards, and returns nothing.

    With `rows`, the gradient is sparse.
    """
    makers = {
        "w": lambda: tensor(parameter(shape)),
        "g": lambda: tensor(gradient(shape), False),
        "s": lambda: tensor(np.random.uniform(0.3, 0.7, shape), False),
        "k": lambda: tensor(np.random.uniform(0.3, 0.7, 1), False),
        "r": lambda: tensor(np.random.uniform(0.3, 0.7), False),
        "count": lambda: tensor([3]),
        "range": lambda: tensor([[0.2, 0.7]], False),
        "factors": lambda: tensor([[0.5, 1.2]], False),
        "yes": lambda: tensor([True]),
        "no": lambda: tensor(False),
    }
    if rows:
        makers["g"] = lambda: sparse(rows, gradient((len(rows), shape[1])), shape[0])
    name, _, arguments = spelled(template, **{key: f"{key}()" for key in makers}).partition("(")
    arguments = eval(f"({arguments}", makers | {"S": number})

    def run():
        with paddle.no_grad():
            eval(name)(*arguments)

    state = [x for x in graphs.tensors_in(arguments) if x.is_dense()]
    return Case(f"{template} of {shape}", run, state=state, floor=2e-6)


def check_updates(cases):
    compiled = check(*cases)
    assert not [callee for callee in compiled.callees if callee.startswith("ops.")]


def test_every_option_with_numbers_that_are_inputs():
    check_updates([update(template, (5, 7), number=graphs.Scalar) for template in ALL_TEMPLATES])


def test_gradients_that_are_zero_huge_or_not_finite():
    # Rprop reads unset memory where the gradient is NaN.
    templates = [template for template in ALL_TEMPLATES if "rprop" not in template]
    if target_for().vectors != Target.AVX512:  # See differences.md, on AMSGrad.
        templates = [each for each in templates if not re.fullmatch(r"C\.adamw?_.*True\)", each)]
    check_updates([update(template, (29,), gradient=edges) for template in templates])


def test_one_element_and_zeros():
    last = [family[-1] for family in TEMPLATES.values()]
    no_direction = TEMPLATES["lamb"][1].replace("{s}", "{g}")
    check_updates(
        [
            *(update(template, shape) for template in last for shape in [(), (1, 1)]),
            *(update(template, (8,), np.zeros, np.zeros) for template in last),
            update(no_direction, (8,), gradient=np.zeros),
            update(TEMPLATES["lamb"][-1], (300, 257)),
        ]
    )


def test_sparse_gradients():
    # Paddle's Adam reads past the last row number unless that is the table's last.
    rows = [6, 2, 0, 2, 6, 2, 3]
    check_updates(
        [
            *(update(template, (7, 5), rows=rows) for template in SPARSE),
            *(update(template, (7, 5), rows=rows, gradient=edges) for template in SPARSE),
            update(SGD, (4, 1), rows=[2]),
        ]
    )


def test_clipping_and_regularizing_a_sparse_gradient():
    grad, scale, term = sparse([1, 3, 1], random((3, 2)), 5), tensor([0.5]), normal(5, 2)

    def calls():
        with paddle.no_grad():
            scaled = C.multiply(grad, scale)
            return scaled._get_tensor_from_selected_rows(), C.add_n([scaled, term])

    compiled = check(Case("sparse", calls), compiles=False)
    assert (
        sum(step.call.callee.startswith(("ops", "Tensor")) for step in compiled.replay.steps) == 3
    )


def test_odd_sparse_calls_are_left_to_the_interpreter():
    grad = sparse([1, 3], random((2, 2)), 5)
    calls = [
        update(TEMPLATES["adamw"][0], (5, 2), rows=[1]).function,  # Eager crashes.
        lambda: C.sgd_(other, rate, grad, None, False),
        lambda: C.multiply(grad, rate),
        lambda: C.add_n([grad, grad]),
    ]
    other, rate = normal(4, 2), tensor(0.5, False)
    for call in calls:
        with pytest.raises(graphs.RefusedError):
            graphs.trace(call)


def test_numbers_stay_inputs():
    for template in ALL_TEMPLATES:
        case = update(template, (3,), number=graphs.Scalar)
        inputs = graphs.trace(case.function).sources
        scalars = [source for source in inputs if isinstance(source, graphs.Scalar)]
        assert len(scalars) == template.count("{n}"), template


def test_strided_gradients_and_symbolic_sizes():
    def clipped_step(grad):
        param, velocity = grad.exp(), grad.cos()
        rate = C.squared_l2_norm(grad) * 0.01
        C.momentum_(
            param, C.clip_by_norm(grad, 2.0), velocity, rate, None, 0.9, True, "", 0, False, 1
        )
        return param, velocity

    sizes = [(normal(n, 3, needs_gradient=False),) for n in (5, 1, 40)]
    compiled, served = check_sizes([Case("step", clipped_step)], sizes, [("n", None)])
    assert len(served) == len(sizes)
    assert "ops.momentum_" not in compiled.callees
    param, rate, grad = normal(3, 5), tensor(0.5, False), normal(5, 3).T
    step = Case("sgd", lambda: C.sgd_(param, rate, grad, None, False) and None, state=[param])
    check_native(step)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"dtype": "float64"},
        {"shape": "1", "k": "t()", "r": "t(1)"},
        {"master": "t(4, 6)", "masters": "[t(4, 6), t(4, 6)]", "multi": "True"},
        {"g": "t(6, 4).T"},
    ],
    ids=str,
)
def test_rules_tell_what_is_written_and_cannot_raise(changes):
    for template in ALL_TEMPLATES:
        with graphs.intercepting():
            ops, verdict = oracle.check(spelled(template, **changes))
        assert verdict == "accepted", template
        assert not ops[-1].can_raise, template
        assert not ops[-1].is_inferred, template


def test_half_precision_enters_graphs_where_paddle_has_a_kernel():
    master = {"r": "t()", "master": "t(4, 6)", "multi": "True"}
    with graphs.intercepting():
        for template in SGD, TEMPLATES["rprop"][0]:
            (op,), verdict = oracle.check(spelled(template, "bfloat16", **master))
            assert verdict == "accepted"
            assert not op.can_raise
        assert "fails on made-up data" in oracle.check(spelled(ADAM, "float16"))[1]


@pytest.mark.parametrize(
    "source",
    [
        spelled(SGD, w="xt"),
        spelled(SGD, g="row"),
        spelled(MOMENTUM, s="xt"),
        spelled(MOMENTUM, r="row"),
        spelled(MOMENTUM, r="t(dtype='float64')"),
        spelled(MOMENTUM, multi="True"),
        spelled(ADAM, g="double"),
        spelled(ADAM, k="t(2)"),
        spelled(ADAM.removesuffix("False)") + "True)"),
        spelled(MERGED, w="g"),
        spelled(MERGED.replace("[{g}, {g}]", "[{g}]")),
        spelled(MERGED.replace("[], []", "[''], [0.0]")),
        "C.accuracy(x, long, ids)",
    ],
)
def test_odd_operands_are_left_to_the_interpreter(source):
    with graphs.intercepting():
        assert oracle.check(source)[1].startswith((oracle.NOT_SUPPORTED, oracle.WOULD_RAISE))


def test_a_tensor_in_two_roles_is_left_to_paddle():
    x, grad, rate = normal(9), normal(9), tensor(0.5, False)

    def step():
        C.momentum_(x, grad, x, rate, None, 0.9, False, "", 0.0, False, 1.0)

    check(Case("twice", step, state=[x]), compiles=False)


def test_norms():
    shapes = [(), (37,), (3, 4, 5), (64, 16, 33), (3, 20011), (40960,)]
    inputs = [*(normal(*shape) for shape in shapes), normal(7, 5).T, tensor([1e25, 1.0])]
    small = [tensor(x) for x in ([0.0, 0.0], [0.1, -0.2], [np.nan, 1.0], [np.inf, 1.0])]
    check_native(
        *(Case(f"norm of {x.shape}", lambda x: C.squared_l2_norm(x), x) for x in inputs),
        *(Case(f"clip of {x.shape}", lambda x: C.clip_by_norm(x, 1.5), x) for x in inputs + small),
    )


@pytest.mark.parametrize("limit", ["0", "-1.0", "1e-50", "float('nan')"])
def test_clipping_needs_a_positive_limit(limit):
    with graphs.intercepting():
        assert oracle.check(f"C.clip_by_norm(x, {limit})")[1].startswith(oracle.WOULD_RAISE)


def accuracy(scores, label, k):
    return C.accuracy(*paddle.topk(scores, k), label)


def test_accuracy():
    label = tensor(np.random.randint(0, 6, (23, 1)))
    check_native(*(Case(f"top {k}", accuracy, normal(23, 5), label, k) for k in (1, 3, 5)))


def test_accuracy_leaves_a_negative_label_to_eager():
    scores, label = normal(2, 3), tensor([[1], [2]])
    traced = graphs.trace(accuracy, scores, label, 1)
    graph = plans.load_graph(compile_graph(traced.graph, target_for()).plan)
    assert graph.run(*traced.inputs) is not None
    assert graph.run(*(-x if x is label else x for x in traced.inputs)) is None
