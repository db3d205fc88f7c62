"""Under `auto`, a small compiled plan must beat replay."""

import pytest

from sotd._backends import plans
from tests.runtime.plans import Slot, call, plan


def sleeping(seconds, native_op_count):
    made = plan(0, [call(None, "time.sleep", seconds)], [])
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
        graph.run()
    assert graph.native_op_count == is_kept


@pytest.mark.parametrize("is_slower", [False, True])
def test_only_calls_of_equal_sizes_are_compared(is_slower):
    """Every other call is far longer, which must not count against whichever plan it falls to."""

    def sized(seconds, native_op_count):
        made = plan(2, [call(None, "time.sleep", each) for each in (seconds, Slot(1))], [])
        made.symbols.append(0)
        made.op_count, made.native_op_count = 2, native_op_count
        return made

    graph = plans.load_graph(sized(0 if is_slower else 0.002, 0))
    plans.upgrade(graph, sized(0.002 if is_slower else 0, 1), must_win=True)
    for number in range(140):
        is_long = number >= 100 and number % 2 == is_slower
        graph.run(1 + number % 2, 0.01 * is_long)
    assert graph.native_op_count == (not is_slower)
