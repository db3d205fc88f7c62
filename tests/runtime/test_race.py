"""Under `auto`, a small compiled plan must beat replay."""

import pytest

from sotd._backends import plans
from tests.runtime.plans import call, plan


def sleeping(seconds, native_op_count):
    made = plan(1, [call(None, "time.sleep", seconds)], [], symbols=[0])
    made.op_count, made.native_op_count = 1, native_op_count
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


def test_calls_that_a_plan_refuses_are_no_laps():
    graph, compiled = plans.load_graph(sleeping(0, 0)), sleeping(0, 1)
    compiled.conditions.append(-1)
    plans.upgrade(graph, compiled, must_win=True)
    for _ in range(300):
        graph.run(3)
    assert graph.native_op_count == 1
