"""Other releases of Paddle, and devices that are not the CPU."""

import functools
import subprocess
import sys

from tests.support import needs

OTHERS = "3.2.2", "3.3.0"  # Those that are served, beside the one in .venv.
TOO_OLD = "3.0.0"


def folder_of(version):
    needs.install(f"paddle-{version}")
    return needs.ROOT / "build" / "paddles" / version / "paddle"


def variables_for(version):
    """With these, our own Python imports that release. Skips the test without it."""
    import pytest

    if not folder_of(version).exists():
        pytest.skip(f"no Paddle {version}: ./dev test installs it")
    return {"PYTHONPATH": folder_of(version).parent}


@functools.cache
def with_fake_devices(folder):
    """Variables that add `fake:0` to `fake:3`. Like NPUs, they have no strided kernels."""
    script = needs.ROOT / "tests" / "support" / "fake_device.sh"
    subprocess.run(["bash", script, sys.executable, folder], check=True)
    return {"CUSTOM_DEVICE_ROOT": folder, "FLAGS_use_stride_kernel": 0}
