"""Where the local daemon listens, whether to trust it, and how to start it."""

import contextlib
import functools
import hashlib
import os
import socket
import stat
import subprocess
import threading
from pathlib import Path

from sotd import _native, _settings
from sotd._daemon import fingerprints, starter
from sotd._daemon.errors import Busy, Unavailable
from sotd.v1.service_pb2 import LocalFileSystem

SERVER = fingerprints.PACKAGE / "bin" / "sotd-server"

_IDLE_EXIT = "10m"

# A fork waits for it. A child that held a launch's pipes would keep their reader waiting.
_launching = threading.RLock()
os.register_at_fork(
    before=_launching.acquire, after_in_parent=_launching.release, after_in_child=_launching.release
)


@functools.cache
def _socket_name() -> str:
    """Each build has its own socket, so that an older daemon is never in the way."""
    return f"daemon-{fingerprints.id_of(SERVER)[:8].hex()}.sock"


def _is_on_local_disk(path: Path) -> bool:
    """Or would be, once it is made."""
    nearest = next(each for each in (path, *path.absolute().parents) if os.path.exists(each))
    return _native.file_system_of(os.fsencode(nearest)) in LocalFileSystem.values()


def _check_private(path: Path, status: os.stat_result) -> None:
    """Workers run what the daemon sends, so nobody else may be able to pose as it."""
    if status.st_uid not in (os.geteuid(), 0):
        raise Unavailable(f"{path} is refused: it belongs to another user")
    if status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise Unavailable(f"{path} is refused: other users can write to it (try chmod go-w)")


def _spare_folder(home: Path) -> Path:
    """Where the socket goes if the home cannot hold it."""
    runtime = _settings.text_of("XDG_RUNTIME_DIR")
    name = hashlib.sha256(os.fsencode(os.path.realpath(home))).hexdigest()[:16]
    return Path(runtime if os.access(runtime, os.W_OK) else "/tmp", f"sotd-{os.geteuid()}-{name}")


def _socket_folders(home: Path) -> list[Path]:
    """Those that exist and can be trusted."""
    folders = []
    if os.path.isdir(home):
        _check_private(home, home.stat())
        folders.append(home)
    # Anyone can make a folder of that name, which must not keep a sound home from working.
    with contextlib.suppress(OSError, Unavailable):
        spare = _spare_folder(home)
        _check_private(spare, spare.stat())
        folders.append(spare)
    return folders


def find_socket(home: Path) -> Path | None:
    """Where this build's daemon listens, if it runs."""
    paths = (folder / _socket_name() for folder in _socket_folders(home))
    return next(filter(is_listening, paths), None)


def all_sockets(home: Path) -> list[Path]:
    """Those of every build."""
    return [path for folder in _socket_folders(home) for path in folder.glob("daemon-*.sock")]


def choose_socket(home: Path) -> Path:
    """Where this build's daemon should listen."""
    with contextlib.suppress(OSError):
        if _is_on_local_disk(home):  # Other hosts would see the socket and its lock.
            return _prepare(home)
    return _prepare(_spare_folder(home))


def private_folder(home: Path) -> Path:
    """One on this host that nobody else can write to."""
    return choose_socket(home).parent


def _prepare(folder: Path) -> Path:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    _check_private(folder, folder.stat())
    path = folder / _socket_name()
    # The daemon needs this lock file, so making it shows that the folder will do.
    os.close(os.open(f"{path}.lock", os.O_CREAT | os.O_RDWR, 0o600))
    return path


def connect(path: Path) -> socket.socket:
    """Raises OSError if no daemon listens there."""
    with contextlib.ExitStack() as files, contextlib.ExitStack() as on_failure:
        descriptor = os.open(path, os.O_PATH)
        files.callback(os.close, descriptor)
        _check_private(path, os.fstat(descriptor))
        connection = on_failure.enter_context(socket.socket(socket.AF_UNIX))
        connection.setblocking(False)
        try:
            # This names the very file that was checked, and is short however long `path` is.
            connection.connect(f"/proc/self/fd/{descriptor}")
        except BlockingIOError:
            raise Busy("the daemon is not accepting connections") from None
        on_failure.pop_all()
    return connection


def is_listening(path: Path) -> bool:
    try:
        connect(path).close()
    except OSError:
        return False
    return True


def command(home: Path, path: Path) -> list[str]:
    return [str(SERVER), f"--home={home}", f"--listen=unix:{path}"]


def launch(home: Path, path: Path, *flags: str) -> subprocess.Popen[bytes]:
    """Starts a detached daemon. Of many that race for one socket, all but one exit."""
    if not _settings.text_of("SOTD_IDLE_EXIT"):
        flags = (f"--idle_exit={_IDLE_EXIT}", *flags)
    with _launching:
        return subprocess.Popen(
            [*command(home, path), "--detach", f"--starter={starter.this_process()}", *flags],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )


def await_launch(launcher: subprocess.Popen[bytes], timeout: float) -> None:
    """The daemon closes its stderr once the socket is served, or says there why it is not."""
    with launcher:
        try:
            _, complaint = launcher.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            launcher.kill()
            raise Busy(f"the daemon did not start within {timeout:.3g} s") from None
    if launcher.returncode != 0:
        reason = complaint.decode(errors="replace").strip() or f"status {launcher.returncode}"
        raise Unavailable(f"the daemon could not be started: {reason}")
