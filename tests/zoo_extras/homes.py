"""A daemon that has seen nothing."""

import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ZOO = Path(__file__).parents[1] / "zoo"


@contextlib.contextmanager
def empty_daemon():
    """It is running, and serves this process and its children."""
    with tempfile.TemporaryDirectory(prefix="sotd-zoo-") as home:
        os.environ.update(SOTD_HOME=home, SOTD_STRICT="1")
        os.environ.pop("SOTD_ADDRESS", None)
        subprocess.run([sys.executable, "-c", "import sotd; sotd.to_static(abs)(0)"], check=True)
        try:
            yield
        finally:
            subprocess.run([sys.executable, "-m", "sotd", "stop"], capture_output=True)
