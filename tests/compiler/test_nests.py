"""Loop nests whose rows are short, or that look up their operands."""

import numpy as np
import paddle
import paddle.nn.functional as F
import pytest

from tests.compiler.harness import (
    ALL_VECTORS,
    Case,
    check_native,
    check_sizes,
    constant,
    normal,
    tensor,
)

OF_ROWS = {
    "softmax": lambda x, _: F.softmax(x),
    "norm": lambda x, w: F.layer_norm(x + w, x.shape[-1:]),
    "cheap": lambda x, w: x * w,
    "costly": lambda x, w: F.sigmoid(x * w),
    "bools": lambda x, w: (x > w, paddle.where(x > w, x, w).max(-1)),
    "integers": lambda x, w: ((x * w * 9).astype("int64") // 4).sum(-1),
}


def indices(bound, *shape):
    return tensor(np.random.randint(0, bound, shape))


def labels_of(compiled):
    def of_program(program):
        for task in program.tasks:
            yield from of_program(task.repeat.body) if task.HasField("repeat") else [task.label]

    return [label for region in compiled.regions for label in of_program(region.forward)]


@pytest.mark.parametrize("vectors", ALL_VECTORS)
def test_rows_of_any_short_length(vectors):
    cases = [
        Case(f"{name} {length}", function, normal(37, length), normal(37, 1), tolerance=1e-4)
        for number, (name, function) in enumerate(OF_ROWS.items())
        for length in (2 + number % 3, 5 + number, 61 + number)
        if (name, length) != ("norm", 2)
    ]
    check_native(*cases, vectors=vectors)


@pytest.mark.parametrize(("length", "side_by_side"), [(5, True), (200, False)])
def test_each_lane_takes_a_row_if_rows_are_short(length, side_by_side):
    source = check_native(Case("softmax", F.softmax, constant(100, length))).source
    assert ("SumOfLanes" not in source.partition("\nKERNEL(")[2]) == side_by_side


def test_a_costly_value_is_kept_over_several_short_axes():
    def function(x):
        powers = x[:, :, :3].exp()
        return powers / powers.sum([1, 2], keepdim=True)

    check_native(*(Case(str(n), function, normal(n, 4, 5)) for n in (3, 50)))


@pytest.mark.parametrize("vectors", ALL_VECTORS)
def test_a_gather_joins_the_nest_that_uses_it(vectors):
    def resized(x):
        return F.interpolate(x, size=[23, 37], mode="bilinear") * 2

    def embedded(table, rows):
        return F.layer_norm(F.embedding(rows, table), [13])

    def taken(x, places):
        return (paddle.take_along_axis(x, places, 1) * x).sum(0)

    compiled = check_native(
        Case("each lane has an index", resized, normal(2, 3, 9, 11)),
        Case("a row has one", embedded, normal(20, 13), indices(20, 30), tolerance=1e-4),
        Case("of the table itself", taken, normal(19, 21), indices(21, 19, 21)),
        vectors=vectors,
    )
    gathers = [label for label in labels_of(compiled) if "gather" in label]
    assert len(gathers) == 4
    assert all("multiply" in label for label in gathers)


def test_a_nest_does_not_write_over_its_table():
    def function(x, places):
        return paddle.take_along_axis(x.exp(), places, 1).tanh() @ x

    check_native(Case("shuffled", function, constant(40, 40), indices(40, 40, 40)))


def test_tiles_share_a_table_along_its_indexed_axis():
    def function(x, w, rows):
        return (paddle.index_select((x @ w).tanh(), rows) * 2).sin() @ w.T

    arguments = constant(2000, 8), constant(8, 150), indices(2000, 2000)
    compiled = check_native(Case("rows", function, *arguments, tolerance=1e-4))
    assert "gather [2000,150] [200,150] multiply" in " ".join(labels_of(compiled))


def test_both_kinds_serve_any_number_of_rows():
    def function(x):
        return F.softmax(paddle.index_select(x, (x[:, 0] > 0).astype("int64")) + x)

    inputs = [[normal(rows, 5)] for rows in (20, 2, 8, 67)]
    _, served = check_sizes([Case("rows", function)], inputs, [("n", None)])
    assert len(served) == len(inputs)
