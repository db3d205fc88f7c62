"""The fingerprints of the Python functions that the simulator summarizes.

As a program, it adds those that translator/simulator/natives/fingerprints.inc lacks, for each
Python that it finds. Before you keep one, compare that function's code with its summary.
"""

import importlib.util
import re
import sys
import sysconfig
from pathlib import Path
from types import CodeType

from tests.support import paddles, pythons

TABLE = pythons.ROOT / "translator/simulator/natives/fingerprints.inc"
OF_PADDLE = {
    "base/dygraph/math_op_patch.py": ("_int_", "_index_"),
    "base/dygraph/tensor_patch_methods.py": ("__nonzero__", "item", "_to"),
    "base/layer_helper_base.py": ("create_global_variable",),
    "distributed/fleet/recompute/recompute.py": ("recompute",),
    "distributed/fleet/utils/__init__.py": ("recompute",),
    "jit/pir_translated_layer.py": ("_run_dygraph",),
    "metric/metrics.py": ("accuracy",),
    "optimizer/lr.py": (
        *("LRScheduler.__call__", "LRScheduler.step", "CosineAnnealingWarmRestarts.step"),
        "MultiplicativeDecay.get_lr",
    ),
    "optimizer/optimizer.py": (
        *("_add_accumulator", "_create_global_learning_rate", "_create_master_weight"),
        *("_apply_optimize", "Optimizer.get_lr", "set_lr"),
    ),
    "profiler/utils.py": ("in_profiler_mode",),
    "tensor/creation.py": ("_to_tensor_non_static",),
    "tensor/manipulation.py": ("tolist",),
}
OF_PYTHON = {"logging/__init__.py": ("isEnabledFor", "_log")}


def _functions(code):
    for constant in code.co_consts:
        if type(constant) is CodeType:
            yield constant
            yield from _functions(constant)


def _print_rows(paddle):
    from tests.support import tool

    sources = {Path(sysconfig.get_path("stdlib"), file): names for file, names in OF_PYTHON.items()}
    if sys.version_info < (3, 14):
        sources |= {Path(paddle, file): names for file, names in OF_PADDLE.items()}
    for path, names in sources.items():
        module = compile(path.read_bytes(), path, "exec")
        for name in names:
            code = module
            for part in name.split("."):
                # The first is the one that is meant: `logging` has adapters with the same methods.
                code = next(inner for inner in _functions(code) if inner.co_name == part)
            print(f'{{"{tool.fingerprint(code)}", "{name}"}},  // Python {sys.version.split()[0]}')


def _fingerprint_in(row):
    return re.match(r'{"(\w+)"', row)[1]


def missing_rows(version, paddle=None):
    """What the table lacks for that Python and the Paddle in that folder, or the one here."""
    paddle = paddle or Path(importlib.util.find_spec("paddle").origin).parent
    rows = pythons.run_module(version, "tests.capture.summarized", str(paddle)).splitlines()
    assert len(rows) >= sum(map(len, OF_PYTHON.values()))
    return [row for row in rows if _fingerprint_in(row) not in TABLE.read_text()]


if __name__ == "__main__":
    if sys.argv[1:]:
        _print_rows(sys.argv[1])
    else:
        for version in filter(pythons.find, pythons.VERSIONS):
            for folder in None, *map(paddles.folder_of, paddles.OTHERS):
                added = "".join(f"{row}\n" for row in missing_rows(version, folder))
                TABLE.write_text(TABLE.read_text() + added)
                print(added, end="")
