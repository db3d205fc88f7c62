"""Views that the worker makes by itself, and ops that need not run at all, against eager."""

import paddle
import pytest

from sotd._backends import plans
from tests.compiler.harness import Case, check_sizes, compile_graph, constant, normal, target_for
from tests.support import graphs

VIEWS = {
    "slice": lambda x: x[1:, :, 2:5],
    "steps": lambda x: x[::-1, 1::2],
    "drop": lambda x: x[2, -1, 3],
    "insert": lambda x: x[None, :, 1, None],
    "chain": lambda x: x[1:].transpose([2, 0, 1])[3:, 1].unsqueeze(0),
    "reshape": lambda x: x[1].reshape([2, -1]).flatten(),
    "of a region": lambda x: (x * 2).exp()[:, 1:].transpose([1, 0, 2]),
}


def compiled_for(function, *arguments):
    traced = graphs.trace(function, *arguments)
    return compile_graph(traced.graph, target_for()), traced


def layout_of(view, base):
    is_shared = view._is_shared_buffer_with(base)
    offset = view.data_ptr() - base.data_ptr() if is_shared else view._offset()
    return view.shape, view.strides, offset, is_shared, view.stop_gradient, view.is_contiguous()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", VIEWS)
def test_a_view_is_eagers(name, dtype):
    x = constant(4, 3, 4, 6).astype(dtype)[1]
    compiled, traced = compiled_for(VIEWS[name], x)
    assert not compiled.callees
    assert compiled.plan.native_op_count == compiled.plan.op_count

    def outcome(view):
        before = x.inplace_version
        view._bump_inplace_version()
        return view.tolist(), layout_of(view, x), x.inplace_version - before

    (view,) = plans.load_graph(compiled.plan).run(*traced.inputs)
    (values, *rest), (wanted, *wanted_rest) = outcome(view), outcome(VIEWS[name](x))
    assert rest == wanted_rest
    assert paddle.allclose(paddle.to_tensor(values), paddle.to_tensor(wanted))


def test_paddle_makes_a_view_with_a_history():
    compiled, _ = compiled_for(VIEWS["of a region"], normal(3, 4, 6))
    assert compiled.callees == ["Tensor._getitem_dygraph", "ops.transpose"]


def test_its_sizes_may_vary():
    cases = [Case(name, VIEWS[name]) for name in ("slice", "steps", "chain", "of a region")]
    calls = [(constant(n, m, 6),) for n, m in ((4, 5), (7, 3), (3, 9))]
    compiled, served = check_sizes(cases, calls, [("n", "m", None)])
    assert not compiled.callees
    assert len(served) == len(calls)


def test_ops_that_only_give_known_sizes_are_dropped():
    def function(x):
        return x.reshape([paddle.shape(x)[1] * 2, -1]).logcumsumexp(0)

    compiled, _ = compiled_for(function, constant(4, 3))
    assert not compiled.regions
    assert [each for each in compiled.callees if "sotd" not in each] == ["ops.logcumsumexp"]


def test_an_unused_op_that_may_raise_is_not():
    def function(x, ids):
        paddle.gather(x, ids)
        return x[1:]

    compiled, traced = compiled_for(function, constant(4, 3), paddle.to_tensor([1]))
    graph = plans.load_graph(compiled.plan)
    assert graph.run(*traced.inputs) is not None
    assert graph.run(traced.inputs[0], paddle.to_tensor([9])) is None
