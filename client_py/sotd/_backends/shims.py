"""Finds the shim for the running build of Paddle, or builds one and tests it."""

from __future__ import annotations

import json
import os
import sys
import time
from pathlib import Path

from sotd import _native, _settings, _versions
from sotd._daemon import local
from sotd._daemon.errors import DaemonError
from sotd._telemetry import activity

_SHIPPED = Path(_native.__file__).with_name("libsotd_shim.so")
_SOURCES = Path(_native.__file__).with_name("shim_source")
_LIBRARIES = "base/libpaddle.so", "libs/libphi_core.so", "libs/libcommon.so"
_LONGEST_STEP = 600  # Seconds.
_VERDICT_SECONDS = 24 * 3600  # A failure may be the machine's, such as a full disk.
INCONCLUSIVE = 75  # The self-test's exit status if it could not be run.

on_trial: Path | None = None  # In the process of the self-test.


class NoShimError(Exception):
    pass


def find() -> Path:
    version = sys.modules["paddle"].version
    build = [version.full_version, version.commit, version.cuda()]
    record = _SHIPPED.with_suffix(".json")
    if on_trial or (record.exists() and json.loads(record.read_text()) == build):
        return on_trial or _SHIPPED
    try:
        return _kept_or_built(json.dumps(build))
    except (OSError, DaemonError) as error:
        raise NoShimError(f"no shim can be built for this Paddle: {error}") from error


def _kept_or_built(build: str) -> Path:
    import fcntl
    import hashlib

    sources = sorted(path for path in _SOURCES.rglob("*") if path.is_file())
    digest = hashlib.sha256(b"".join([build.encode(), *map(Path.read_bytes, sources)])).hexdigest()
    shim = local.private_folder(_settings.home()) / f"shim-{digest[:16]}.so"
    verdict = shim.with_suffix(f".{_compiler_stamp()}.failed")
    with shim.with_suffix(".lock").open("w") as lock, activity.waiting_for("the autograd shim"):
        fcntl.lockf(lock, fcntl.LOCK_EX)  # One rank builds it for all.
        stands = verdict.exists() and time.time() - verdict.stat().st_mtime < _VERDICT_SECONDS
        if not shim.exists() and not stands:
            candidate = shim.with_suffix(".untested")
            try:
                failure = _compile(sources, candidate) or _test(candidate)
                verdict.write_text(failure) if failure else candidate.rename(shim)
            finally:
                candidate.unlink(missing_ok=True)
    if not shim.exists():
        raise NoShimError(f"the shim for this Paddle is unbuilt or unfit; {verdict} says why")
    return shim


def _compiler() -> str:
    return _settings.text_of("SOTD_COMPILER") or "g++"


def _compiler_stamp() -> str:
    """So that another compiler gets its own chance."""
    import shutil

    program = shutil.which(_compiler())
    return f"{os.stat(program).st_ino:x}" if program else "0"


def _compile(sources: list[Path], shim: Path) -> str:
    """As one unit, since most of the work is to read Paddle's headers."""
    paddle = Path(sys.modules["paddle"].__path__[0])
    command: list[str | Path] = [
        _compiler(),
        *("-std=c++20", "-O3", "-fPIC", "-shared", "-fno-plt", "-w", "-fvisibility=hidden"),
        *("-DNDEBUG", f"-DSOTD_PADDLE={_versions.as_number()}", f"-I{_SOURCES}", "-o", shim),
        *("-isystem", paddle / "include", "-xc++", "-", "-xnone"),
        *(paddle / library for library in _LIBRARIES),
    ]
    return _run(command, "".join(each.read_text() for each in sources if each.suffix == ".cc"))


def _test(shim: Path) -> str:
    """In a process of its own, since a wrong offset may crash it."""
    return _run([sys.executable, "-m", "sotd.cli.samples", shim], "")


def _run(command: list[str | Path], text: str) -> str:
    """Why it failed, or nothing. Raises OSError where another attempt could succeed."""
    import signal
    import subprocess

    # The self-test must see this sotd and this Paddle, but no launcher's hook or job's flag.
    variables = {k: v for k, v in os.environ.items() if not k.startswith(("FLAGS_", "PADDLE_"))}
    homes = [str(Path(sys.modules[name].__path__[0]).parent) for name in ("sotd", "paddle")]
    given = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    others = [os.path.abspath(each) for each in given if "_dropin" not in Path(each).parts]
    variables["PYTHONPATH"] = os.pathsep.join([*homes, *others])
    try:
        done = subprocess.run(
            command,
            input=text,
            env=variables,
            cwd="/",
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_LONGEST_STEP,
            check=False,
        )
    except subprocess.TimeoutExpired as error:
        raise OSError(f"{command[0]} took more than {_LONGEST_STEP} s") from error
    if done.returncode in (INCONCLUSIVE, -signal.SIGKILL, -signal.SIGINT, -signal.SIGTERM):
        raise OSError(done.stdout.strip() or f"{command[0]} was interrupted")
    return f"exit status {done.returncode}\n{done.stdout}{done.stderr}" if done.returncode else ""
