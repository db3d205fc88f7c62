"""What a test needs from outside Python: built targets and system programs, each on first use.

So a run builds only what its tests ask for, and none of them meets the result of older sources.
"""

import functools
import os
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
BUILD = ROOT / os.environ.get("SOTD_TEST_BUILD", "build/release")
_ENVIRONMENT = dict(os.environ)  # Before a test changes $PATH or $CXX.


class NotBuiltError(Exception):
    pass


def _run(*command):
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    done = subprocess.run(command, env=_ENVIRONMENT, stdin=subprocess.DEVNULL, **output)
    if done.returncode != 0:
        raise NotBuiltError(f"{' '.join(map(str, command))}\n{done.stdout[-8000:]}")


@functools.cache
def target(name, folder=BUILD):
    """Brings a target up to date. Tests run in parallel, and two Ninjas cannot share a folder."""
    if not (folder / "build.ninja").exists():
        raise NotBuiltError(f"{folder} is not a build folder; ./dev build makes build/release")
    jobs = _ENVIRONMENT.get("JOBS") or len(os.sched_getaffinity(0))
    _run("flock", folder, "ninja", "-C", folder, f"-j{jobs}", name)


def tool(name):
    """The path of a program that a CMakeLists.txt of tests/ declares with `sotd_tool`."""
    target(name)
    return ROOT / "build" / "tools" / name


@functools.cache
def install(what):
    """Calls `./dev install`, but only under `./dev test`: plain pytest installs nothing."""
    if _ENVIRONMENT.get("SOTD_TEST_INSTALL"):
        _run("flock", ROOT / "build", ROOT / "dev", "install", what)


def find_program(*names, package):
    """The path of the first of these programs that exists, or None. Debian's `package` has one."""

    def find():
        path = f"{_ENVIRONMENT['PATH']}:{ROOT}/build/prometheus/usr/bin:{ROOT}/build/nginx/usr/sbin"
        return next(filter(None, (shutil.which(name, path=path) for name in names)), None)

    if not find():
        install(package)
    return find()


def program(*names, package):
    found = find_program(*names, package=package)
    assert found, f"{names[0]} is missing; ./dev install {package}"
    return found
