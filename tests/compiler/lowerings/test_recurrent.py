"""Recurrent layers against eager."""

import numpy as np
import paddle
import pytest

from tests.compiler.harness import (
    ALL_VECTORS,
    Case,
    check,
    check_native,
    check_sizes,
    normal,
    run_compiled,
    tensor,
)

GATES = {"LSTM": 4, "GRU": 3, "RNN_TANH": 1, "RNN_RELU": 1}
FEATURES, LAYERS = 3, 3


def layer(mode, directions=1, width=5, dropout=0.0, seed=0, is_test=False):
    """A function of the sequences, their lengths and the first states; and its weights."""
    widths = [FEATURES, width] * directions
    widths += [width * directions, width] * directions * (LAYERS - 1)
    rows = width * GATES[mode]
    weights = [tensor(np.random.standard_normal((rows, each)) / width**0.5) for each in widths]
    weights += [normal(rows) for _ in widths]
    options = dropout, directions == 2, FEATURES, width, LAYERS, mode, seed, is_test
    unused = paddle.empty([0], "uint8")

    def function(x, lengths, *states):
        with paddle.set_grad_enabled(not is_test):
            states = list(states[: 2 if mode == "LSTM" else 1])
            y, _, last = paddle._C_ops.rnn(x, states, weights, lengths, unused, *options)
        return y, last

    return function, weights


def arguments(steps, sequences, lengths=None, directions=1, width=5):
    states = (normal(LAYERS * directions, sequences, width) for _ in range(2))
    return normal(steps, sequences, FEATURES), lengths, *states


def case(mode, steps=4, sequences=3, lengths=None, directions=1, width=5, **options):
    function, weights = layer(mode, directions, width, **options)
    given = arguments(steps, sequences, lengths, directions, width)
    return Case(f"{mode} {steps}x{sequences}", function, *given, leaves=weights, tolerance=1e-4)


@pytest.mark.parametrize("vectors", ALL_VECTORS)
def test_each_cell(vectors):
    cases = [case(mode, directions=2) for mode in GATES]
    cases += case("LSTM", 1, 1, width=16), case("GRU", 2, 13, width=37), case("LSTM", 3, 7, width=1)
    cases += case("LSTM", 1, 1, width=128), case("GRU", 1, 5, width=131)
    check_native(*cases, vectors=vectors)


def test_a_plan_does_not_grow_with_the_sequence():
    assert len(check_native(case("LSTM", 700)).tasks) <= len(check_native(case("LSTM", 70)).tasks)


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_sequences_of_several_lengths(dtype):
    lengths = paddle.to_tensor([6, 0, 3, 1, 5], dtype)
    check_native(*(case(mode, 6, 5, lengths, directions=2) for mode in GATES))


@pytest.mark.parametrize("mode", GATES)
def test_nan_in_the_padding_spreads_as_in_eager(mode):
    function, weights = layer(mode)
    x, *others = arguments(3, 2, paddle.to_tensor([2, 3], "int32"))
    values = x.numpy()
    values[2, 0] = np.nan
    check_native(Case(mode, function, tensor(values), *others, leaves=weights, tolerance=1e-4))


def test_a_length_past_the_end_is_left_to_paddle():
    function, _ = layer("GRU")
    x, lengths, state, _ = arguments(4, 2, paddle.to_tensor([4, 2], "int32"))

    def too_long(x, lengths, state):
        outputs = function(x, lengths, state)
        lengths.set_value(np.array([5, 2], "int32"))
        return outputs

    assert run_compiled(too_long, x, lengths, state) is None


def test_dropout_between_layers_draws_as_in_eager():
    check_native(
        case("LSTM", directions=2, dropout=0.3),
        case("GRU", dropout=0.5),
        case("LSTM", dropout=0.3, is_test=True),
    )


@pytest.mark.parametrize("options", [{"dropout": 1.0}, {"dropout": 0.5, "seed": 3}])
def test_other_dropout_is_left_to_paddle(options):
    check(case("GRU", **options), compiles=False)


@pytest.mark.parametrize("mode", ["LSTM", "GRU"])
def test_one_plan_serves_all_lengths_and_batches(mode):
    function, weights = layer(mode, directions=2)
    calls = [arguments(*size, directions=2) for size in [(4, 3), (9, 2), (2, 11), (30, 5)]]
    calls = [(x, *states) for x, _, *states in calls]
    axes = [("n", "b", None), *[(None, "b", None)] * 2]
    each = Case(mode, lambda x, *s: function(x, None, *s), leaves=weights, tolerance=1e-4)
    compiled, served = check_sizes([each], calls, axes)
    assert len(served) == len(calls)
    assert not compiled.callees
