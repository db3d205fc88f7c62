"""Finds an interpreter for each Python version that the daemon serves."""

import functools
import os
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
VERSIONS = ("3.10", "3.11", "3.12", "3.13", "3.14")


def _candidates(version):
    yield from filter(None, os.environ.get("SOTD_TEST_PYTHONS", "").split(":"))
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    yield from map(str, sorted(pyenv.glob(f"versions/{version}.*/bin/python")))
    if on_path := shutil.which(f"python{version}"):
        yield on_path


@functools.cache
def _version_of(python):
    script = "import sys; print('%d.%d' % sys.version_info[:2])"
    try:
        return subprocess.check_output([python, "-c", script], text=True, stderr=subprocess.DEVNULL)
    except (OSError, subprocess.CalledProcessError):
        return ""


def find(version):
    """Looks in $SOTD_TEST_PYTHONS (a colon list of programs), pyenv and $PATH. None if absent."""
    return next((p for p in _candidates(version) if _version_of(p).strip() == version), None)


def require(version):
    """As `find`, but skips the running test if there is none."""
    import pytest

    return find(version) or pytest.skip(f"no Python {version}: add one to $SOTD_TEST_PYTHONS")


def run_module(version, module, *arguments):
    """Runs a module of tests/ under that Python, which borrows this one's protobuf package.

    Returns what it printed. Fails the running test if the module fails.
    """
    from google import protobuf

    environment = os.environ | {"SOTD_TEST_PROTOBUF": str(Path(protobuf.__file__).parents[2])}
    command = [require(version), "-X", "faulthandler", "-m", module, *arguments]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, (done.stdout + done.stderr)[-8000:]
    return done.stdout
