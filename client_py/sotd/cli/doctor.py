"""sotd doctor."""

import argparse
import importlib.metadata
import os
import platform
import stat
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import sotd
from sotd import _settings, _versions
from sotd._backends import host
from sotd._daemon import dial, local, tcp
from sotd._daemon.errors import DaemonError, Denied
from sotd._telemetry.text import printable
from sotd.cli.common import Commands, add_command
from sotd.v1.service_pb2 import StatsReply


class _Finding(NamedTuple):
    topic: str
    text: str
    remedy: str = ""  # Only a fault has one.


def register(commands: Commands) -> None:
    summary = "check the set-up, and say how to mend each fault"
    add_command(commands, "doctor", _doctor, summary).add_argument(
        "--device",
        nargs="?",
        const="",
        help="also compare small jobs with eager Paddle on this device, such as gpu:0, or on"
        " Paddle's default one",
    )


def _doctor(options: argparse.Namespace) -> int:
    # Each of these stops at its first fault, since the later checks would only repeat it.
    is_sound = all(_show(check()) for check in (_check_settings, _check_access, _check_daemon))
    is_sound &= _show(_check_paddle())
    is_sound = is_sound and _show(_check_capture())
    if is_sound and options.device is not None:
        is_sound = _show(_check_device(options.device))
    return 0 if is_sound else 1


def _show(findings: Iterator[_Finding]) -> bool:
    is_sound = True
    for topic, text, remedy in findings:
        print(f"{'FAULT' if remedy else 'ok':<7}{topic:<13}{printable(text)}", flush=True)
        if remedy:
            print(f"{'':<20}{printable(remedy)}", flush=True)
            is_sound = False
    return is_sound


def _check_settings() -> Iterator[_Finding]:
    versions = ", ".join(f"{name} {_version_of(name)}" for name in ("sotd", "protobuf", "hpack"))
    yield _Finding("versions", f"Python {platform.python_version()}, {versions}")
    faults = _settings.faults()
    if not faults and _settings.disabled():
        faults = ["SOTD_DISABLE is set, so nothing is captured"]
    for fault in faults:
        yield _Finding("settings", fault, "Correct the variable, or unset it.")


def _version_of(package: str) -> str:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return "(not installed by pip)"


def _check_access() -> Iterator[_Finding]:
    addresses = _settings.addresses()
    if not addresses:
        yield from _check_server()
        yield _check_home(_settings.home())
    elif not all(isinstance(address, Path) for address in addresses):
        yield from _check_credentials()


def _check_server() -> Iterator[_Finding]:
    try:
        subprocess.run([local.SERVER, "--version"], capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        why = getattr(error, "stderr", "").strip() or error
        yield _Finding("server", f"it does not run: {why}", "Build sotd again, on this system.")


def _check_home(home: Path) -> _Finding:
    try:
        return _Finding("socket", str(local.find_socket(home) or local.choose_socket(home)))
    except (OSError, DaemonError) as error:
        return _Finding("socket", str(error), "Set SOTD_HOME to a folder that is yours alone.")


def _check_credentials() -> Iterator[_Finding]:
    try:
        has_token, has_tls = tcp.token() is not None, tcp.tls_context() is not None
    except Denied as error:
        yield _Finding("credentials", str(error), "Get that file from the daemon's administrator.")
        return
    yield _Finding(
        "credentials", f"{'a' if has_token else 'no'} token, {'' if has_tls else 'no '}TLS"
    )
    for name in "SOTD_TOKEN_FILE", "SOTD_KEY_FILE":
        path = _settings.file(name)
        if path is not None and path.exists() and path.stat().st_mode & stat.S_IWOTH:
            yield _Finding("credentials", f"anyone can write to {name}", f"chmod 600 {path}")


def _check_daemon() -> Iterator[_Finding]:
    """It starts a local daemon, as a worker would."""
    try:
        (stats,) = dial.converse("Stats", StatsReply, lambda call: list(call.finish(b"")))
    except Denied as error:
        yield _Finding(
            "daemon", str(error), "Check the credentials with the daemon's administrator."
        )
        return
    except DaemonError as error:
        log = _settings.home() / "daemon.log"
        remote = "Start it there with `sotd serve`, or unset SOTD_ADDRESS."
        yield _Finding("daemon", str(error), remote if _settings.addresses() else f"See {log}.")
        return
    yield _Finding("daemon", f"process {stats.pid}, version {stats.version}")
    restart = "then restart it with `sotd stop`."
    if stats.store_problem:
        remedy = f"Give it a SOTD_HOME on a local disk with room, {restart}"
        yield _Finding("store", f"in memory only: {stats.store_problem}", remedy)
    else:
        yield _Finding("store", stats.store)
    if stats.remote.problem:
        trouble = f"{stats.remote.address} is not shared: {stats.remote.problem}"
        yield _Finding("store", trouble, "Check that server, and the daemon's flags for it.")
    if stats.access_problem:
        yield _Finding("access", stats.access_problem, "Correct that file where the daemon runs.")
    if stats.compiler:
        yield _Finding("compiler", stats.compiler)
    else:
        remedy = f"Install g++ where the daemon runs, or set SOTD_COMPILER, {restart}"
        yield _Finding("compiler", f"graphs run on replay: {stats.compiler_problem}", remedy)


def _check_paddle() -> Iterator[_Finding]:
    try:
        import paddle
    except Exception as error:
        yield _Finding("paddle", f"it cannot be imported: {error}", "pip install paddlepaddle")
        return
    if not _versions.is_tested() and not host.target(may_warn=False).has_autograd_shim:
        remedy = f"pip install paddlepaddle=={_versions.TESTED[-1]}, or your build of that release"
        yield _Finding("paddle", host.describe_unserved(), remedy)
        return
    has_cinn = paddle.jit.dy2static.utils.cinn_is_available()
    backend = "paddle, with CINN" if has_cinn else "native"
    yield _Finding("paddle", f"{paddle.__version__} on {paddle.get_device()}; auto is {backend}")
    target = host.target(may_warn=False)
    if target.has_autograd_shim:
        vectors = target.Vectors.Name(target.vectors)
        yield _Finding("kernels", f"{vectors}, {'with' if target.has_onednn else 'without'} oneDNN")
    elif not has_cinn:
        remedy = "Install g++ 11 or later here, and delete any file shim-*.failed in SOTD_HOME."
        yield _Finding("kernels", f"training is not compiled: {host.trouble}", remedy)


def _check_capture() -> Iterator[_Finding]:
    import paddle

    def sample(x: paddle.Tensor) -> paddle.Tensor:
        return (paddle.tanh(x) * x + 1).sum()

    os.environ.update(SOTD_STRICT="1", SOTD_WAIT="1")
    remedy = (
        "SOTD_LOG_LEVEL=debug and the daemon's log tell more. SOTD_BACKEND=replay may avoid it."
    )
    x = paddle.to_tensor([0.5, 2.0], place=paddle.CPUPlace(), stop_gradient=False)
    captured = sotd.to_static(sample, backend="native")
    try:
        ours, eager = (paddle.grad(f(x), x)[0] for f in (captured, sample))
    except Exception as error:
        yield _Finding("capture", f"{type(error).__name__}: {error}", remedy)
        return
    if paddle.allclose(ours, eager):
        count = sotd.stats().native_ops
        yield _Finding("capture", f"a sample of {count} compiled ops has eager's gradient")
    else:
        yield _Finding("capture", f"a gradient is {ours.tolist()}, not {eager.tolist()}", remedy)


def _check_device(device: str) -> Iterator[_Finding]:
    import paddle

    from sotd.cli import samples

    there = ["cpu", *paddle.device.get_available_device()]
    if device and device not in there and f"{device}:0" not in there:
        yield _Finding("device", f"Paddle has no {device}", f"Name one of: {', '.join(there)}.")
        return
    paddle.set_device(device or paddle.get_device())
    remedy = "Try SOTD_BACKEND=replay. If that differs too, set SOTD_DISABLE=1, and report it."
    for job in samples.JOBS:
        subject, before = f"{job.__name__} on {paddle.get_device()}", sotd.stats()
        try:
            why = samples.difference(job)
        except Exception as error:
            why = f"{type(error).__name__}: {error}".strip()
        after = sotd.stats()
        if why:
            yield _Finding("device", f"{subject}: {why}", remedy)
        else:
            ops, breaks = after.captured_ops - before.captured_ops, after.breaks - before.breaks
            yield _Finding("device", f"{subject} matches eager (ops: {ops}, breaks: {breaks})")
