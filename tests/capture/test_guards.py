"""A change that matters makes a new variant, and one that does not makes none."""

import math
import warnings

import paddle
import pytest

import sotd


def variant_count(captured):
    return sum(map(len, captured.variants.values()))


@pytest.mark.parametrize(
    "values",
    [
        (True, False),
        (0.0, -0.0),
        (1, True, 1.0),
        ("a", "b", b"a", "a" * 1000, "a" * 999 + "b"),
        (None, 0, ()),
        (paddle.float32, paddle.float64),
        (int, float),
        (math.nan, math.inf),
        (1j, 2j),
        ((1, 2), (1, 3), [1, 2], (1, 2, 3)),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}),
    ],
    ids=str,
)
def test_values_that_look_alike_are_told_apart(values):
    captured = sotd.to_static(lambda value: repr(value))
    assert [captured(value) for value in values * 2] == [repr(value) for value in values * 2]


def test_each_part_of_a_tensors_meta_is_guarded():
    def describe(x):
        return x.dtype, x.shape, x.strides, x.stop_gradient

    captured = sotd.to_static(describe)
    square = paddle.ones([2, 2])
    trained = paddle.ones([2, 2])
    trained.stop_gradient = False
    tensors = square, square.T, square.astype("int32"), square[:1], trained
    assert [captured(x) for x in tensors * 2] == [describe(x) for x in tensors * 2]
    assert variant_count(captured) == len(tensors)


def test_a_value_that_is_only_passed_along_has_no_guard():
    captured = sotd.to_static(lambda x, extra: (x + 1, [extra], extra is None))
    for extra in 1, "text", object(), paddle.ones([7]):
        assert captured(paddle.ones([2]), extra)[1][0] is extra
    # The daemon files the tensor apart, but the first variant serves it.
    assert variant_count(captured) == 1


def test_a_log_grows_without_new_variants():
    log = []
    captured = sotd.to_static(lambda x: log.append(x + 1) or log[-1] * len(log))
    assert [captured(paddle.ones([1])).item() for _ in range(9)] == list(range(2, 20, 2))
    assert variant_count(captured) <= 2


def test_a_number_that_changes_becomes_a_symbol():
    def step(x, count, rate):
        scale = rate * 0.9**count if count % 2 else rate
        return x * scale + count, f"step {count:03d}"

    captured = sotd.to_static(step)
    x = paddle.ones([2])
    for count in range(20):
        got, want = captured(x, count, 1 / (count + 1)), step(x, count, 1 / (count + 1))
        assert (got[0].tolist(), got[1]) == (want[0].tolist(), want[1])
    assert variant_count(captured) <= 3  # The first call, and each side of the branch.


def test_a_symbol_that_an_op_needs_is_specialized():
    captured = sotd.to_static(lambda x, axis: x.sum(axis))
    x = paddle.ones([2, 3, 4])
    assert [captured(x, axis).shape for axis in (0, 1, 2, 1)] == [[3, 4], [2, 4], [2, 3], [2, 4]]


def test_inputs_that_become_one_tensor_see_each_others_changes():
    def freeze(a, b):
        a.stop_gradient = True
        return b.stop_gradient

    def trained():
        return paddle.to_tensor([1.0], stop_gradient=False)

    captured, shared = sotd.to_static(freeze), trained()
    assert captured(trained(), trained()) is False
    assert captured(shared, shared) is True


def test_objects_that_become_one_see_each_others_attributes():
    class Box:
        pass

    def write_then_read(a, b):
        a.item = 1
        return getattr(b, "item", 0)

    captured, shared = sotd.to_static(write_then_read), Box()
    assert [captured(Box(), Box()), captured(shared, shared)] == [0, 1]


def test_checking_guards_runs_none_of_the_users_code():
    calls = []

    class Watchful:
        def __getattribute__(self, name):
            calls.append(name)
            return 3

        def __eq__(self, other):
            calls.append("==")

        def __hash__(self):
            calls.append("hash")

    captured = sotd.to_static(lambda x, watchful: x * watchful.factor)
    for _ in range(3):
        assert captured(paddle.ones([1]), Watchful()).item() == 3
    assert calls == ["factor"] * 3


@pytest.mark.parametrize("size", [0, 200, 50_000])  # A dict's indices have 1, 2 or 4 bytes.
@pytest.mark.parametrize("kind", [dict.fromkeys, set])
@pytest.mark.parametrize("key", ["name", -7, (1, "pair")])
def test_a_guard_does_not_compare_a_key_with_another_of_its_hash(kind, size, key):
    comparisons = []

    class Colliding:
        def __hash__(self):
            return hash(key)

        def __eq__(self, other):
            comparisons.append(other)
            return False

    def count_comparisons(function):
        comparisons.clear()
        assert [function(colliding, key) for _ in range(5)] == [True] * 5
        return len(comparisons)

    def has(table, key):
        return key in table

    usual, colliding = kind([*range(size), key]), kind([*range(size), Colliding(), key])
    captured = sotd.to_static(has)
    assert captured(usual, key) and not captured.interruptions
    assert count_comparisons(captured) == count_comparisons(has) > 0
    assert [each.code for each in captured.interruptions] == ["hashing"]


def test_a_warning_that_is_an_error_raises_at_its_line():
    log = []

    @sotd.to_static
    def f():
        log.append("before")
        warnings.warn("careful", stacklevel=1)
        log.append("after")

    with pytest.warns(UserWarning, match="careful"):
        f()
    with warnings.catch_warnings(), pytest.raises(UserWarning):
        warnings.simplefilter("error")
        f()
    assert log == ["before", "after", "before"]


def test_past_the_limit_on_variants_calls_run_eagerly_with_one_warning(monkeypatch):
    monkeypatch.setenv("SOTD_STRICT", "0")
    captured = sotd.to_static(lambda text: text.upper())
    texts = [f"text {number}" for number in range(40)]
    with pytest.warns(sotd.FallbackWarning, match="32 variants") as warned:
        assert [captured(text) for text in texts] == [text.upper() for text in texts]
    assert (len(warned), sotd.stats().fallbacks) == (1, 8)


def test_a_bad_call_does_not_spoil_later_ones():
    def product(a, w, axis):
        return paddle.matmul(a, w).sum(axis)

    captured, w = sotd.to_static(product), paddle.ones([4, 3])
    for width, axis in (5, 0), (4, 7), (4, 8):
        with pytest.raises(Exception, match="InvalidArgument"):
            captured(paddle.ones([2, width]), w, axis)
    for function in captured, sotd.to_static(product, allow_breaks=False):
        sotd.reset()
        assert function(paddle.ones([2, 4]), w, 1).tolist() == [12, 12]
        assert (sotd.stats().captured_ops, sotd.stats().breaks) == (2, 0)


def test_a_function_that_reads_the_warnings_it_gave_sees_them():
    def count(log):
        warnings.warn("careful", stacklevel=1)
        return len(log)

    with warnings.catch_warnings(record=True) as log:
        warnings.simplefilter("always")
        assert sotd.to_static(count)(log) == 1


def test_a_new_class_must_have_the_same_layout():
    class Old:
        pass

    class New:
        pass

    @sotd.to_static
    def recast(x, kind):
        instance = Old()
        instance.__class__ = kind
        return instance, x + 1

    x = paddle.ones([1])
    assert type(recast(x, New)[0]) is New
    assert sotd.stats().breaks == 0
    for kind in int, object, type("Table", (dict,), {}):
        with pytest.raises(TypeError, match="__class__"):
            recast(x, kind)
