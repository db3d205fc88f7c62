"""Functions that work on arrays of data. As a script, it checks that each has one break."""

import contextlib
import signal

import numpy as np
import paddle

import sotd


def labels(x, seen):
    mask = (x * 2).numpy() > 0
    found = np.zeros(mask.shape, "float32")
    found[mask] = 1
    if mask.sum() > 2:
        first = mask.argmax()
        found[first] *= 3
    seen[:2] = found[:2]
    return paddle.to_tensor(found) + x


def through_a_view(x, seen):
    for column in range(2):
        _, rows = paddle.topk(x + column, 2)
        seen.reshape(-1, 2)[:, column][rows.numpy() % 2] = column + 1
    seen[0] += 1
    return x - 1


def indices_of(array):
    assert array.ndim == 1
    if not array.size:
        raise ValueError(f"an empty array: {array}")
    return np.nonzero(array > 0)[0], len(array)


def with_a_helper(x, seen):
    rows, count = indices_of((x + 1).numpy())
    seen[rows % 4] = count
    seen[x.numpy().argmax() % 4] = -1
    return x * 3


def add_to(array, value, first=0, *, count=2):
    array[first] += value
    array[first + 1 : first + count] = 0


def with_keywords_and_defaults(x, seen):
    data = (x + 1).numpy()
    add_to(seen, data[0])
    add_to(count=3, value=data[1], array=seen, first=1)
    return x * 3


def in_a_whole_loop(x, seen):
    data = (x + 1).numpy()
    for index in range(4):
        seen[index] += data[index]
    return x * 3


def before_a_loop_of_ops(x, seen):
    seen[0] = (x + 1).numpy()[0]
    for _ in range(2):
        x = x * 2
    return x


def counts(x, seen):
    y = x + 1
    seen[0] += 1
    seen[1:] = seen[0]
    return y * 2


def binds_in_branches(x, seen):
    data = (x + 1).numpy()
    if data[0] > 1:
        first = data[0]
    if data[1] > 1:
        second = data[1]  # noqa: F841
    seen[0] = data[2]
    y = x * 2
    try:
        return y, first
    except UnboundLocalError:
        return y


# Each with its one reason to break, and the number of ops in a call.
CASES = {
    labels: ("tensor-data", 2),
    through_a_view: ("tensor-data", 5),
    with_a_helper: ("tensor-data", 2),
    with_keywords_and_defaults: ("tensor-data", 2),
    in_a_whole_loop: ("tensor-data", 2),
    before_a_loop_of_ops: ("tensor-data", 3),
    counts: ("native-call", 2),
    binds_in_branches: ("tensor-data", 2),
}


def contents(result):
    return [np.array(part) for part in (result if type(result) is tuple else [result])]


def check(function, size):
    sotd.reset()
    captured, numbers = sotd.to_static(function), np.random.default_rng(0)
    ours, theirs = np.zeros(4), np.zeros(4)
    for _ in range(20):
        x = paddle.to_tensor(numbers.standard_normal(size, "float32"))
        np.testing.assert_equal(*map(contents, (captured(x, ours), function(x, theirs))))
        np.testing.assert_equal(ours, theirs)
    reason, ops = CASES[function]
    assert [each.code for each in captured.interruptions] == [reason], captured.interruptions
    stats = sotd.stats()
    assert stats.captured_ops >= 20 * ops and not stats.fallbacks, stats
    assert stats.translations + stats.remote_hits <= 5, stats  # Not one for each batch.


def interrupt(function, *arguments):
    signals = []

    def handle(number, _frame):
        signals.append(number)
        raise KeyboardInterrupt

    previous = signal.signal(signal.SIGVTALRM, handle)
    try:
        with contextlib.suppress(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.02, 5)  # Later ones end a loop that hangs.
            function(*arguments)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)
    assert len(signals) == 1, function


def spins_on_an_array(x, done):
    try:
        left = (x + 1).numpy()
        while left[0] > 0:
            left[0] -= 1
    finally:
        done.append(True)


def spins_on_a_tensor(x, done):
    try:
        while x.sum() > 0:
            x = x - 1
    finally:
        done.append(True)


def spins_in_a_cleanup(x, done):
    try:
        done.append(True)
    finally:
        while x.sum() > 0:
            x = x - 1


def decrement(x):
    with paddle.no_grad():
        return x - 1, (x.sum() > 0).item()


def spins_around_a_cleanup(x, done):
    try:
        goes_on = True
        while goes_on:
            x, goes_on = decrement(x)
    finally:
        done.append(True)


def interrupt_loops():
    for function in (
        spins_on_an_array,
        spins_on_a_tensor,
        spins_in_a_cleanup,
        spins_around_a_cleanup,
    ):
        captured, done = sotd.to_static(function), []
        captured(paddle.full([1], 3.0), done)
        for _ in range(20):
            interrupt(captured, paddle.full([1], np.inf), done)
        assert len(done) == 21, function
        assert len({each.line for each in captured.interruptions}) == 1, captured.interruptions


if __name__ == "__main__":
    for case in CASES:
        check(case, 6)
    interrupt_loops()
