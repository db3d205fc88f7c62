"""Says at the end of `sotd run` if no process of the job had a graph, and why.

It imports nothing that Python has not yet, until it has something to say.
"""

import atexit
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

# Empty in the job's first process. That one opens a pipe, and names it here for the
# others, each of which writes to it once it has a graph.
VARIABLE = "_SOTD_RUN"

_MOST_VERDICTS = 3

_has_graph = False


def watch() -> "Callable[[], None]":
    """As the job's first process starts. Call the result once Paddle is imported."""
    if sys.argv[0] not in ("-c", "-m", "-") and not os.path.exists(sys.argv[0]):
        return lambda: None  # Python will say so.
    mark, other_end = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    os.close(other_end)
    name = os.readlink(path := f"/proc/{os.getpid()}/fd/{mark}")
    os.environ[VARIABLE] = f"{name} {path}"
    facts = os.getpid(), name, mark

    def speak_first() -> None:
        """Paddle leaves its dynamic mode at exit."""
        atexit.unregister(_tell)
        atexit.register(_tell, *facts)

    speak_first()
    return speak_first


def _is_mark(name: str, path: str) -> bool:
    """The process may be gone, or have closed its descriptors."""
    return os.path.islink(path) and name == os.readlink(path)


def note_capture() -> None:
    global _has_graph
    name, _, path = os.environ.get(VARIABLE, "").partition(" ")
    try:
        if not _has_graph and name and _is_mark(name, path):
            pipe = os.open(path, os.O_RDWR | os.O_NONBLOCK)  # As a reader too, it gets no SIGPIPE.
            try:
                os.write(pipe, b"!")
            finally:
                os.close(pipe)
    except OSError:
        pass  # It belongs to another user by now.
    _has_graph = True


def _tell(process: int, name: str, mark: int) -> None:
    has_failed = hasattr(sys, "last_value") or sys.argv[:1] == ["-m"]  # No such module.
    if os.getpid() != process or has_failed or not _is_mark(name, f"/proc/self/fd/{mark}"):
        return
    try:
        if os.read(mark, 1):
            return
    except BlockingIOError:
        return  # A process is just about to write.
    from sotd import _settings
    from sotd._telemetry.text import printable

    if not _settings.disabled() and _settings.log_level() not in ("error", "off") and sys.stderr:
        print(f"sotd: nothing was captured, since {printable(why_nothing())}.", file=sys.stderr)


def why_nothing() -> str:
    from sotd import _settings, _versions

    paddle = sys.modules.get("paddle")
    if paddle is None:
        return "the first process did not import Paddle, and no other had a graph"
    if _versions.is_too_old():
        return f"Paddle {_versions.of_paddle()} is too old"
    if not paddle.in_dynamic_mode():
        return "the program is in Paddle's static mode"
    counting = sys.modules.get("sotd._telemetry.counting")
    if counting and counting.counters.fallbacks:
        return "its calls ran in the interpreter; `sotd explain` shows where"
    if counting and (verdicts := list(counting.counters.verdicts.values())):
        return "no call was worth it (" + "; ".join(map(str, verdicts[:_MOST_VERDICTS])) + ")"
    if _settings.capture() == "marked":
        return "SOTD_CAPTURE is `marked`, and no function under `to_static` ran an op"
    return "no function under `to_static` ran an op, and no Layer was called often enough"
