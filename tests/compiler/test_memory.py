"""What a training step holds, and when it lets go."""

import re
from pathlib import Path

import paddle

from sotd import _native
from tests.compiler.harness import Case, check_native, normal, run_compiled

MIB = 1 << 18  # In elements.


def chain(x):
    for _ in range(12):
        x = (x @ paddle.full([256, 256], 1 / 256) + x).tanh()
    return x


def resident_mib():
    return int(re.search(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def test_only_a_long_backward_runs_in_stages():
    def stages(rows):
        return len(check_native(Case("chain", chain, normal(rows, 256), tolerance=1e-4)).backwards)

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
