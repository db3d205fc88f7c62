"""NumPy's work on data costs one break, however many writes it has."""

import traceback

import numpy as np
import paddle
import pytest

import sotd
from tests.capture import interludes
from tests.support import workers


@pytest.mark.parametrize("size", [6, 20_000])
@pytest.mark.parametrize("function", interludes.CASES)
def test_work_on_arrays_is_one_break(function, size):
    interludes.check(function, size)


@pytest.mark.parametrize("version", [v for v in workers.WITH_PADDLE if v != workers.OWN_VERSION])
def test_so_it_is_under_another_python(version, session_home):
    command = workers.require(version), "-m", "tests.capture.interludes"
    session_home.finish(session_home.start(*command, PYTHONPATH=workers.ROOT))


def test_a_read_that_no_write_follows_stays_a_glance():
    captured = sotd.to_static(lambda x: x + int((x * 2).numpy()[0]))
    assert captured(paddle.ones([2])).tolist() == [3, 3]
    [[first], _] = captured.variants.values()
    assert first.message.interruption.is_glance


def test_an_error_comes_from_its_line_after_the_writes_before_it():
    def fails(x, seen):
        try:
            data = (x + 1).numpy()
            seen[0] = data[0]
            seen[1] = data[9]
            seen[2] = 1
        finally:
            seen[3] = 7

    outcomes = []
    for each in fails, sotd.to_static(fails):
        with pytest.raises(IndexError) as raised:
            each(paddle.ones([2]), seen := np.zeros(4))
        place = traceback.extract_tb(raised.tb)[-1]
        outcomes.append((place.name, place.lineno, seen.tolist()))
    assert outcomes[0] == outcomes[1]


def test_a_signal_ends_a_loop_and_its_finally_runs():
    interludes.interrupt_loops()
