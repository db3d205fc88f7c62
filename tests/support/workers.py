"""The Pythons that can import this checkout's sotd: ours, and a `.venv-3.X` for each other.

As a program, it tells ./dev which others to set up, or with --missing, which it cannot.
"""

import sys
from pathlib import Path

from tests.support import pythons

ROOT = Path(__file__).parents[2]
OWN_VERSION = "{}.{}".format(*sys.version_info)
WITH_PADDLE = tuple(version for version in pythons.VERSIONS if version != "3.14")


def require(version):
    """The interpreter of that version. Skips the running test if ./dev has not made it."""
    import pytest

    if version == OWN_VERSION:
        return sys.executable
    python = ROOT / f".venv-{version}" / "bin" / "python"
    module = f"client_py/sotd/_native.cpython-{version.replace('.', '')}-*.so"
    if not python.exists() or not any(ROOT.glob(module)):
        pytest.skip(f"no .venv-{version}: ./dev test makes it, if it finds Python {version}")
    return str(python)


def _base_of(version):
    """An environment that exists is kept up to date, wherever its Python came from."""
    existing = ROOT / f".venv-{version}" / "bin" / "python"
    return existing if existing.exists() else pythons.find(version)


if __name__ == "__main__":
    for other in pythons.VERSIONS:
        if sys.argv[1:] == ["--missing"]:
            if not pythons.find(other):
                print(other)
        elif other != OWN_VERSION and (base := _base_of(other)):
            print(other, base)
