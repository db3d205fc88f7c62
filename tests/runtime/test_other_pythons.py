"""One shim, and a native module for each Python."""

import pytest

from tests.support import pythons, workers

TRAINS = """
import numpy as np, paddle
from sotd import _native
from tests.runtime.product_of_sum import compiled, operands
x, w = operands()
compiled()(x, w).sum().backward()
assert np.array_equal(w.grad, x + 2 * w) and _native.op_counts() == (1, 1)
"""

REPLAYS_WITHOUT_PADDLE = """
import sys
from sotd._backends import host
from sotd._backends import plans
from sotd.v1.plan_pb2 import Plan
step = {"call": {"callee": "len", "arguments": [{"value": 0}], "result": {"value": 1}}}
graph = plans.load_graph(Plan(input_count=1, slot_count=2, steps=[step], outputs=[1]))
assert graph.run("abc") == (3,) and graph.run(3) is None
assert not host.target().has_onednn and not host.target().has_autograd_shim
assert "paddle" not in sys.modules
"""


def run(home, version, script):
    python = workers.require(version)
    return home.finish(home.start(python, "-c", script, PYTHONPATH=workers.ROOT))


@pytest.mark.parametrize("version", workers.WITH_PADDLE)
def test_a_region_trains(version, fresh_home):
    run(fresh_home, version, TRAINS)


@pytest.mark.parametrize("version", pythons.VERSIONS)
def test_a_plan_runs_without_paddle(version, fresh_home):
    assert run(fresh_home, version, REPLAYS_WITHOUT_PADDLE).stderr == ""
