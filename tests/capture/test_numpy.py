"""NumPy, `to_tensor`, and tensors whose data follows from sizes, all without a break."""

import numpy as np
import paddle
import paddle.nn.functional as F
import pytest

import sotd

TABLE = np.arange(6, dtype="float32").reshape(2, 3)
RATE = np.float64(0.25)


def outline(value):
    if isinstance(value, list | tuple):
        return type(value), [outline(item) for item in value]
    if isinstance(value, paddle.Tensor):
        return value.dtype, value.shape, value.tolist(), value.stop_gradient
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tolist(), value.flags.writeable
    return type(value), value


def written_in_place(x):
    mask = np.zeros([2, 3], "float32")
    mask[0, 1:] = 2
    mask *= 3
    return x * paddle.to_tensor(mask), mask


def in_mixed_precision(x):
    with paddle.amp.auto_cast(False, custom_black_list={"relu"}):
        return F.relu(x), paddle.base.framework._dygraph_tracer()._amp_dtype


IDIOMS = [
    lambda x: x * np.sqrt(x.shape[-1]),
    lambda x: np.float32(2) * x - RATE * x + (1 - RATE),
    lambda x: x.reshape([np.prod(x.shape)]),
    lambda x: x + paddle.to_tensor(np.linspace(0, 1, 3).astype(np.float32)),
    lambda x: x[:1] + paddle.to_tensor(TABLE)[:1] * TABLE.shape[1],
    lambda x: (x + 1, np.cumsum([0, *x.shape]).tolist(), np.ceil(2.5), np.arange(4)[1:]),
    lambda x: (x + 1, [n * 2 for n in np.array([1, 2], "int32")], np.int64(3) > 2),
    lambda x: x[:, [2, 0]],
    lambda x: paddle.where(x > 0, x, paddle.finfo(x.dtype).min),
    lambda x: [paddle.to_tensor(data) for data in (1, 2.5, True, [[1, 2.5]], np.float64(1), [])],
    lambda x: paddle.to_tensor([x.shape[0], 2], "float32", stop_gradient=False),
    lambda x: paddle.to_tensor([np.int32(1), paddle.shape(x)[0]]),
    lambda x: (x.to("float64"), x.to(x.dtype), x.to("cpu"), x.to(x.astype("int64"))),
    lambda x: x.reshape([paddle.shape(x)[1], paddle.shape(x)[0]]),
    lambda x: F.interpolate(x[None, None], paddle.shape(x) * 2, mode="bilinear"),
    lambda x: x * int(paddle.shape(x)[0]) + paddle.shape(x).tolist()[1] + x.size + x.numel().item(),
    lambda x: x + 1 if paddle.arange(x.shape[0]).max() > 1 else x - 1,
    lambda x: x * float(paddle.linspace(0, 1, 5)[1]),
    lambda x: x.std(axis=1),
    lambda x: x[0, 0] + paddle.arange(paddle.arange(x.shape[0]).max() + 1).astype(x.dtype),
    lambda x: x + np.finfo(np.float32).eps,
    lambda x: (x + 1, x.is_contiguous(), x.T.is_contiguous(), x.element_size()),
    written_in_place,
    in_mixed_precision,
]


@pytest.mark.parametrize("function", IDIOMS)
def test_an_idiom_at_several_sizes(function):
    captured = sotd.to_static(function, allow_breaks=False)
    for rows in (2,) if function is written_in_place else (2, 3, 5, 1):
        x = paddle.randn([rows, 3])
        assert outline(captured(x)) == outline(function(x))
    assert sotd.stats().captured_ops > 0


def test_an_array_of_the_callers_is_read_in_each_call():
    captured = sotd.to_static(lambda array: paddle.to_tensor(array) * 2, allow_breaks=False)
    array = np.ones(3, "float32")
    for value in 1, 2, 3:
        array[0] = value
        assert captured(array).tolist() == [2 * value, 2, 2]
    assert sotd.stats().translations + sotd.stats().remote_hits == 1


def writes_to_argument(array):
    np.add(array, 1, out=array)
    array[0] = 7


def writes_through_a_view(array):
    whole = np.zeros(3)
    whole[1:][0] = 4
    return whole + array


def returns_a_view(array):
    whole = np.zeros(3)
    return whole, whole[1:]


@pytest.mark.parametrize(
    "function", [writes_to_argument, writes_through_a_view, lambda x: np.random.shuffle(x)]
)
def test_what_formulas_cannot_do_is_left_to_the_interpreter(function):
    seen = []
    for each in function, sotd.to_static(function):
        np.random.seed(0)
        array = np.ones(3)
        seen.append(outline([each(array), each(array), array]))
    assert seen[0] == seen[1]
    assert sotd.stats().breaks > 0


def test_arrays_that_share_memory_still_do_after_the_call():
    whole, part = sotd.to_static(returns_a_view)(None)
    part[0] = 1
    assert whole.tolist() == [0, 1, 0]


def test_numpy_warns_from_the_users_line():
    with pytest.warns(RuntimeWarning, match="divide") as warned:
        assert sotd.to_static(lambda: np.log(0.0))() == -np.inf
    assert [warning.filename for warning in warned] == [__file__]


def test_a_tensor_that_was_written_is_not_taken_for_a_constant():
    def count(x):
        total = paddle.arange(2.0)
        total.reshape([1, 2]).add_(x)
        return float(total.sum())

    captured = sotd.to_static(count)
    assert [captured(paddle.full([1, 2], value)) for value in (1.0, 2.0)] == [3, 5]


def test_an_array_that_cannot_be_written_still_cannot():
    def write():
        np.broadcast_to(np.zeros(1), [3])[0] = 1

    with pytest.raises(ValueError, match="read-only"):
        sotd.to_static(write)()


def test_the_guards_leave_large_arrays_to_the_interpreter():
    captured = sotd.to_static(lambda array: (array.shape, np.sort(array)[0]))
    assert captured(np.ones(20_000)) == ((20_000,), 1)
    assert sotd.stats().breaks > 0


def test_print_options_are_followed():
    captured = sotd.to_static(lambda: str(np.array([1 / 3])))
    for digits, text in (2, "[0.33]"), (3, "[0.333]"):
        with np.printoptions(precision=digits):
            assert captured() == text
