"""The Pythons that can import this checkout's sotd: ours, and a `.venv-3.X` for each other.

As a program, it tells ./dev which others to set up, or with --missing, which it cannot.
"""

import sys
from pathlib import Path

from tests.support import needs, pythons

ROOT = Path(__file__).parents[2]
OWN_VERSION = "{}.{}".format(*sys.version_info)
WITH_PADDLE = tuple(version for version in pythons.VERSIONS if version != "3.14")


def require(version):
    """The interpreter of that version, with a fresh native module. Skips the test without one."""
    import pytest

    if version == OWN_VERSION:
        return sys.executable
    needs.install(f"python-{version}")
    python, build = ROOT / f".venv-{version}/bin/python", ROOT / f"build/python-{version}"
    if not python.exists() or not build.exists():
        pytest.skip(f"no .venv-{version}: ./dev test makes it, if it finds Python {version}")
    needs.target("sotd_native", build)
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
