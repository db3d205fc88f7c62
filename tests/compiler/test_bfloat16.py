"""Products round their operands to bfloat16, and sum in float32."""

import subprocess

import numpy as np
import paddle
import paddle.nn.functional as F
import pytest

from sotd._backends import host, plans
from sotd.v1.plan_pb2 import Target
from tests.compiler.harness import ALL_VECTORS, compile_graph, normal, target_for, with_frozen
from tests.support import graphs

# The portable form on any CPU, and the instructions on one that has them.
FORMS = [(vectors, Target.EMULATED) for vectors in ALL_VECTORS]
FORMS += [("AVX512", Target.DOT_PRODUCTS)] * (host.bfloat16() != Target.UNUSED)


def rounded(x):
    bits = x.numpy().view("uint32")
    bits = (bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000
    return paddle.to_tensor(bits.view("float32"))


def operands(*shapes):
    return [normal(*shape, needs_gradient=False) for shape in shapes]


CALLS = [
    (paddle.matmul, [(50, 33), (33, 70)]),
    (paddle.matmul, [(140, 901), (901, 300)]),
    (paddle.matmul, [(3, 20, 17), (3, 17, 40)]),
    (lambda a, b: paddle.matmul(a, b, transpose_y=True), [(40, 131), (90, 131)]),
    (lambda a, b: paddle.matmul(a, b, transpose_x=True), [(77, 45), (77, 50)]),
    (lambda a, b: paddle.matmul(a, b, transpose_x=True), [(401, 200), (401, 210)]),
    (lambda x, w: F.conv2d(x, w, padding=1), [(2, 3, 9, 11), (20, 3, 3, 3)]),
    (lambda x, w: F.conv2d(x, w, padding=1), [(1, 51, 12, 12), (40, 51, 3, 3)]),
    (lambda x, w: F.conv2d(x, w, stride=2), [(2, 19, 9, 9), (33, 19, 1, 1)]),
]
FEW_ROWS = [
    (paddle.matmul, [(1, 301), (301, 70)]),
    (paddle.matmul, [(3, 301), (301, 333)]),
    (lambda a, b: paddle.matmul(a, b, transpose_y=True), [(1, 256), (100, 256)]),
]


def compile_calls(calls, target, freezes=False):
    arguments = [operands(*shapes) for _, shapes in calls]
    traced = graphs.trace(lambda: [f(*xs) for (f, _), xs in zip(calls, arguments, strict=True)])
    frozen = [weights for _, weights in arguments] if freezes else []
    return arguments, traced, compile_graph(with_frozen(traced, frozen), target)


@pytest.mark.parametrize("freezes", [False, True])
@pytest.mark.parametrize(("vectors", "form"), FORMS)
def test_results_are_those_of_rounded_operands(vectors, form, freezes):
    calls = CALLS + FEW_ROWS * freezes
    arguments, traced, compiled = compile_calls(calls, target_for(vectors, bfloat16=form), freezes)
    results = plans.load_graph(compiled.plan).run(*traced.inputs)
    for (function, shapes), xs, got in zip(calls, arguments, results, strict=True):
        wanted = function(*map(rounded, xs))
        assert (wanted - function(*xs)).abs().max() > 5e-3
        np.testing.assert_allclose(got.numpy(), wanted.numpy(), atol=5e-4, err_msg=str(shapes))


@pytest.mark.parametrize(("vectors", "form"), FORMS)
def test_rounding_at_its_edges(vectors, form):
    cases = {
        1 + 2**-8: 1,
        1 + 3 * 2**-8: 1 + 2**-6,
        1 + 2**-8 + 2**-20: 1 + 2**-7,
        3.4e38: np.inf,
        1e-39: 0,
        -np.inf: -np.inf,
        np.nan: np.nan,
    }
    values = np.zeros([40, 2], "float32")
    values[: len(cases), 0] = list(cases)
    values.view("uint32")[len(cases), 0] = 0x7F800001  # A NaN that has only low bits.
    x, ones = paddle.to_tensor(values), paddle.ones([40, 2])
    traced = graphs.trace(lambda: (x @ ones.T.contiguous(), ones @ x.T.contiguous()))
    plan = compile_graph(traced.graph, target_for(vectors, bfloat16=form)).plan
    as_left, as_right = plans.load_graph(plan).run(*traced.inputs)
    for got in as_left.numpy()[:, 0], as_right.numpy()[0]:
        np.testing.assert_array_equal(got[: len(cases) + 1], [*cases.values(), np.nan])


def test_the_instructions_are_emitted_for_a_cpu_that_has_them():
    _, _, compiled = compile_calls(CALLS[:1], target_for("AVX512", bfloat16=Target.DOT_PRODUCTS))
    command = ["g++", *compiled.flags, "-xc++", "-", "-Wa,-al", "-c", "-o", "/dev/null"]
    listing = subprocess.run(command, input=compiled.routines, capture_output=True, text=True)
    assert listing.returncode == 0, listing.stderr
    assert "vdpbf16ps %zmm" in listing.stdout and "vcvtne2ps2bf16 %zmm" in listing.stdout


def test_a_matrix_unit_is_left_to_onednn():
    calls = CALLS[1], CALLS[7]
    arguments, traced, compiled = compile_calls(calls, target_for(bfloat16=Target.AMX))
    assert [task.matrix_product.rounds for task in compiled.tasks].count(True) == 1
    assert [task.convolution.rounds for task in compiled.tasks].count(True) == 1
    results = plans.load_graph(compiled.plan).run(*traced.inputs)
    for (function, _), xs, got in zip(calls, arguments, results, strict=True):
        assert (got - function(*xs)).norm() < 0.01 * got.norm()
