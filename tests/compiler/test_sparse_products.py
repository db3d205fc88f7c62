"""A gather that feeds a scatter or a sum is never stored, however the program spells it."""

import numpy as np
import paddle
import pytest
from paddle import geometric

from tests.compiler.harness import ALL_VECTORS, Case, check_native, normal, tensor

NODES, EDGES = 6, 23


def by_hand(x, weights, sources, targets):
    return paddle.index_add(x.tanh(), targets, 0, x.gather(sources) * weights)


def weighted(x, weights, sources, targets):
    return geometric.send_ue_recv(x, weights, sources, targets, "mul", "mean")


def scores(x, _, sources, targets):
    return geometric.send_uv(x, x.tanh(), sources, targets, "mul").sum(-1)


@pytest.mark.parametrize("vectors", ALL_VECTORS)
def test_no_value_has_a_row_for_each_edge(vectors):
    ends = [tensor(np.random.randint(0, NODES, EDGES)) for _ in range(2)]
    cases = [
        Case(f"{f.__name__} {row}", f, normal(NODES, *row), normal(EDGES, *row[:-1], 1), *ends)
        for f in (by_hand, weighted, scores)
        for row in ([35], [2, 5])
    ]
    labels = [task.label for task in check_native(*cases, vectors=vectors).tasks]
    assert {"propagate", "gathered_dot"} <= {label.split()[1] for label in labels}
    assert not [label for label in labels if label.startswith((f"[{EDGES},35]", f"[{EDGES},2,5]"))]


def test_the_rows_of_a_large_table_are_fetched_ahead():
    rows = tensor(np.random.randint(0, 70_000, EDGES))
    compiled = check_native(Case("rows", lambda x: x.gather(rows).tanh(), normal(70_000, 8)))
    assert "PrefetchRow(p" in compiled.source
