"""Under `auto`, a compiled plan that might be slower than replay must beat it."""

import paddle
import paddle.nn.functional as F
import pytest

from sotd._backends import plans
from tests.compiler.harness import compile_graph, target_for
from tests.runtime.plans import call, plan
from tests.support import graphs


def sleeping(seconds, native_op_count):
    made = plan(1, [call(None, "time.sleep", seconds)], [], symbols=[0])
    made.op_count, made.native_op_count, made.can_race = 1, native_op_count, True
    return made


@pytest.mark.parametrize(
    ("is_slower", "must_win", "is_kept"),
    [(True, True, False), (False, True, True), (True, False, True)],
)
def test_a_plan_that_loses_is_dropped(is_slower, must_win, is_kept):
    graph = plans.load_graph(sleeping(0 if is_slower else 0.002, 0))
    plans.upgrade(graph, sleeping(0.002 if is_slower else 0, 1), must_win)
    for _ in range(120):
        graph.run(3)
    assert graph.native_op_count == is_kept


@pytest.mark.parametrize(
    ("samples", "depth", "can_race"), [(False, 4, True), (False, 40, False), (True, 40, True)]
)
def test_a_large_plan_races_only_with_an_op_that_may_lose(samples, depth, can_race):
    def function(x, grid):
        x = F.grid_sample(x, grid) if samples else x
        for _ in range(depth):
            x = x.tanh()
        return x

    traced = graphs.trace(function, paddle.rand([1, 2, 9, 9]), paddle.rand([1, 2, 2, 2]))
    assert compile_graph(traced.graph, target_for()).plan.can_race == can_race


def test_calls_that_a_plan_refuses_are_no_laps():
    graph, compiled = plans.load_graph(sleeping(0, 0)), sleeping(0, 1)
    compiled.conditions.append(-1)
    plans.upgrade(graph, compiled, must_win=True)
    for _ in range(300):
        graph.run(3)
    assert graph.native_op_count == 1
