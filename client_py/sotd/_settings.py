"""The environment variables. Each is read when it is needed, and a bad value raises ValueError."""

import math
import os
import re
import sys
from pathlib import Path
from typing import NamedTuple

BACKENDS = ("auto", "native", "replay", "paddle")
LOG_LEVELS = ("debug", "info", "warning", "error", "off")

_SWITCHES = {
    **dict.fromkeys(("", "0", "false", "no", "off"), False),
    **dict.fromkeys(("1", "true", "yes", "on"), True),
}
_DETERMINISTIC_FLAGS = (
    "FLAGS_cpu_deterministic",
    "FLAGS_cudnn_deterministic",
    "FLAGS_embedding_deterministic",
)
_HOST = r"(?:\w[\w.-]*|\[[\w:.%]+\])"


class Host(NamedTuple):
    name: str
    port: int

    def __str__(self) -> str:
        return f"[{self.name}]:{self.port}" if ":" in self.name else f"{self.name}:{self.port}"


Address = Path | Host


def _switch(name: str) -> bool:
    text = os.environ.get(name, "")
    if text.lower() not in _SWITCHES:
        raise ValueError(f"{name} must be 0 or 1, not {text!r}")
    return _SWITCHES[text.lower()]


def _seconds(name: str, default: float, *, can_be_off: bool) -> float:
    text = os.environ.get(name)
    if not text:
        return default
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if can_be_off and seconds == 0:
        return math.inf
    if not 0 < seconds < math.inf:
        zero = ", or 0 for no limit" if can_be_off else ""
        raise ValueError(f"{name} must be a positive number of seconds{zero}, not {text!r}")
    return seconds


def disabled() -> bool:
    return _switch("SOTD_DISABLE")


def strict() -> bool:
    return _switch("SOTD_STRICT")


def wait() -> bool:
    """Whether a graph waits for its native plan, so that a seeded run repeats bit for bit."""
    if _switch("SOTD_WAIT"):
        return True
    return any(map(_is_flag_set, _DETERMINISTIC_FLAGS))


def checked_calls() -> int:
    """How many calls of each compiled graph are compared with Paddle's kernels."""
    text = os.environ.get("SOTD_CHECK") or "0"
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise ValueError(f"SOTD_CHECK must be a number of calls, not {text!r}")
    return int(text)


def _is_flag_set(name: str) -> bool:
    paddle = sys.modules.get("paddle")
    if paddle is not None and (flags := paddle.base.core.globals()).is_public(name):
        return bool(flags[name])
    # The CPU wheel lacks these flags, but a job that exports one still wants to be repeatable.
    return _SWITCHES.get(os.environ.get(name, "").lower(), False)


def timeout() -> float:
    """How long a call may wait for a silent daemon."""
    return _seconds("SOTD_TIMEOUT", 5, can_be_off=False)


def function_limit() -> float:
    """How long the calls of one function may wait for translations, in all."""
    return _seconds("SOTD_FUNCTION_LIMIT", 300, can_be_off=True)


def process_limit() -> float:
    """How long the calls of this process may wait for translations, in all."""
    return _seconds("SOTD_PROCESS_LIMIT", 3600, can_be_off=True)


def backend(requested: str) -> str:
    """One of BACKENDS."""
    override = os.environ.get("SOTD_BACKEND")
    chosen = override or requested
    if chosen not in BACKENDS:
        source = "SOTD_BACKEND" if override else "backend"
        raise ValueError(f"{source} must be one of {', '.join(BACKENDS)}, not {chosen!r}")
    return chosen


def min_graph_size() -> int:
    """In ops. Smaller graphs gain nothing from the `paddle` back end."""
    text = os.environ.get("SOTD_MIN_GRAPH_SIZE", "").strip() or "10"
    if not re.fullmatch(r"[0-9]{1,9}", text):
        raise ValueError(f"SOTD_MIN_GRAPH_SIZE must be a number of ops, not {text!r}")
    return int(text)


def log_level() -> str:
    text = os.environ.get("SOTD_LOG_LEVEL") or "warning"
    if text not in LOG_LEVELS:
        raise ValueError(f"SOTD_LOG_LEVEL must be one of {', '.join(LOG_LEVELS)}, not {text!r}")
    return text


def home() -> Path:
    if path := os.environ.get("SOTD_HOME"):
        return Path(os.path.abspath(os.path.expanduser(path)))
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.path.abspath(cache), "sotd")


def addresses() -> list[Address]:
    """Those of daemons that someone else runs."""
    text = os.environ.get("SOTD_ADDRESS", "").strip()
    # A comma in a path is not followed by an address.
    separator = rf"\s*,\s*(?=unix:|{_HOST}:\d+\s*(?:,|$))" if "unix:" in text else r"\s*,\s*"
    return [_address(part) for part in re.split(separator, text) if part]


def _address(text: str) -> Address:
    if path := text.startswith("unix:") and text.removeprefix("unix:").removeprefix("//"):
        return Path(os.path.abspath(path))
    match = re.fullmatch(rf"({_HOST}):(\d+)", text, re.ASCII)
    if match is None or not 0 < int(match[2]) < 1 << 16:
        raise ValueError(f"SOTD_ADDRESS must be unix:PATH or HOST:PORT, not {text!r}")
    return Host(match[1].strip("[]"), int(match[2]))


def plaintext() -> bool:
    """Whether TCP goes without TLS."""
    return _switch("SOTD_PLAINTEXT")


def file(name: str) -> Path | None:
    text = os.environ.get(name)
    return Path(os.path.expanduser(text)) if text else None


def check_tenant(text: str, source: str) -> str:
    if not re.fullmatch(r"[\w.-]{1,64}", text, re.ASCII):
        raise ValueError(f"{source} must be up to 64 letters, digits, _, . or -, not {text!r}")
    return text


def tenant() -> str | None:
    """Whose entries to use, if not those of the credential's own tenant."""
    text = os.environ.get("SOTD_TENANT")
    return check_tenant(text, "SOTD_TENANT") if text else None
