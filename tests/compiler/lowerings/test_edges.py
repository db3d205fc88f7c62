"""Rules and lowerings at the edges of their arguments, against eager."""

import numpy as np
import paddle
import paddle.nn.functional as F
import pytest

from sotd._backends import plans
from tests.compiler.harness import (
    Case,
    check,
    check_sizes,
    compile_graph,
    normal,
    target_for,
    tensor,
)
from tests.compiler.lowerings import edges
from tests.compiler.lowerings.calls import Call, OverwrittenCall
from tests.support import graphs


def assert_backward_raises(outputs):
    with pytest.raises((ValueError, RuntimeError), match=r"InvalidArgument|PreconditionNotMet"):
        outputs[0].sum().backward()


@pytest.mark.parametrize("family", edges.FAMILIES)
def test_edges(family):
    sources = edges.FAMILIES[family]
    with graphs.intercepting():
        calls = [call for call in map(OverwrittenCall, sources) if call.enters_a_graph()]
    assert len(calls) > len(sources) / 2
    assert check(*calls).plan.native_op_count > len(calls) / 2


@pytest.mark.parametrize("source", edges.WITHOUT_GRADIENT)
def test_a_backward_that_raises_in_eager_still_raises(source):
    traced = graphs.trace(lambda: Call(source).function().tanh() * 2)
    plan = compile_graph(traced.graph, target_for()).plan
    assert_backward_raises(traced.outputs)
    assert_backward_raises(plans.load_graph(plan).run(*traced.inputs))


def test_too_many_axes_fail_as_in_eager():
    x = normal(*[1] * 7)
    with pytest.raises(NotImplementedError):
        paddle._C_ops.pad(x, [1] * 14, 0.0)
    recorder = graphs.Recorder()
    padded = recorder.predict("ops.pad", (x, [1] * 14, 0.0), {})
    recorder.bind(padded.result, result := paddle.zeros([3] * 7))
    assert compile_graph(recorder.finish(result).graph, target_for()).plan is None


def test_the_gradient_of_a_negative_selection_is_left_to_eager():
    x = normal(3, 4)
    traced = graphs.trace(lambda ids: paddle.index_select(x, ids, 1) * 2, paddle.to_tensor([3]))
    compiled = compile_graph(traced.graph, target_for())
    assert not compiled.callees
    graph = plans.load_graph(compiled.plan)
    assert graph.run(*traced.inputs) is not None
    assert graph.run(*(y if y is x else paddle.to_tensor([-1]) for y in traced.inputs)) is None


def test_symbolic_sizes_reach_the_same_edges():
    def resampled(x):
        line = x.clip(-1, 1).tile([8]).cumsum().reshape([1, 1, -1])
        return F.interpolate(line, None, 0.125, "linear", data_format="NCW") * 2

    cases = [Case(f.__name__, f) for f in (paddle.sqrt, F.silu, lambda x: x**3, resampled)]
    arguments = [(tensor(np.resize([np.inf, -np.inf, 2], n)),) for n in (11, 1, 7, 8, 16)]
    compiled, served = check_sizes(cases, arguments, [("n",)])
    assert not compiled.callees
    assert len(served) == len(arguments)
