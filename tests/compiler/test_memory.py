"""What a training step holds, and when it lets go."""

import re
from pathlib import Path

import paddle

from sotd import _native
from tests.compiler.harness import (
    Case,
    check_native,
    compile_graph,
    normal,
    run_compiled,
    target_for,
)
from tests.support import graphs

MIB = 1 << 18  # In elements.


def chain(x):
    for _ in range(12):
        x = (x @ paddle.full([256, 256], 1 / 256) + x).tanh()
    return x


def resident_mib():
    return int(re.search(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def test_only_a_long_backward_runs_in_stages():
    def stages(rows):
        case = Case("chain", chain, normal(rows, 256), tolerance=1e-4, floor=2e-4)
        return len(check_native(case).backwards)

    assert stages(4) == 1
    assert stages(512) > 2


def test_idle_memory_goes_back_and_live_memory_stays():
    x = paddle.ones([16 * MIB])
    kept, *dropped = run_compiled(lambda x: [x * n + 1 for n in range(2, 7)], x)
    before = resident_mib()
    del dropped
    _native.release_memory()
    assert before - resident_mib() > 60
    assert (kept == 3).all()


def test_each_gradient_of_a_wide_network_takes_the_place_of_an_activation():
    def network(x, *weights):
        for w in weights:
            x = paddle.nn.functional.relu(x @ w)
        return x.mean(0)

    weights = [normal(512, 512) for _ in range(4)]
    compiled = compile_graph(graphs.trace(network, normal(4096, 512), *weights).graph, target_for())
    assert list(compiled.regions[0].saved_bytes) == [4096 * 512 * 4] * 4
    assert max(backward.program.scratch_bytes for backward in compiled.backwards) < 4096 * 512


def test_a_result_is_not_computed_in_the_place_of_a_larger_value():
    compiled = check_native(
        Case("first", lambda x: x.tanh()[0] * 2, normal(16, needs_gradient=False))
    )
    assert compiled.regions[0].forward.scratch_bytes >= 16 * 4


PEAK = """
import re, sys
from pathlib import Path
import paddle, sotd
from paddle import nn

def kib(field):
    return int(re.search(rf"{field}:\\s*(\\d+)", Path("/proc/self/status").read_text())[1])

def train(rows):
    x = paddle.ones([rows, 512])
    for _ in range(2):
        network(x).mean().backward()

layers = [layer for _ in range(4) for layer in (nn.Linear(512, 512), nn.ReLU())]
network = nn.Sequential(*layers, nn.Linear(512, 10))
if sys.argv[1] != "eager":
    network = sotd.to_static(network)
for rows in map(int, sys.argv[2:]):
    train(rows)
stats = sotd.stats()
assert stats.native_ops == stats.captured_ops and bool(stats.native_ops) == (sys.argv[1] != "eager")
# How much of the libraries is mapped depends on how they came into the page cache.
print(kib("VmHWM") - kib("RssFile"))
"""


def test_a_huge_batch_peaks_no_higher_than_in_eager(session_home):
    def peak(*arguments):
        return int(session_home.run_worker(PEAK, *arguments, 32768, SOTD_WAIT=1).stdout)

    most = peak("eager", 100) * 1.02  # The allocators differ by a few pages.
    assert peak("fixed") <= most
    assert peak("symbolic", 100, 200) <= most
