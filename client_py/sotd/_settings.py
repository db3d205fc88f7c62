"""The environment variables.

Each is read when it is needed. `check` refuses bad values before a job begins; one that the job
sets later counts as unset, with a warning.
"""

import math
import os
import re
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

BACKENDS = ("auto", "native", "replay", "paddle")
PRECISIONS = ("float32", "bfloat16")
CAPTURES = ("all", "marked")
LOG_LEVELS = ("debug", "info", "warning", "error", "off")

_SWITCHES = {
    **dict.fromkeys(("0", "false", "f", "no", "n", "off"), False),
    **dict.fromkeys(("1", "true", "t", "yes", "y", "on"), True),
}
_DETERMINISTIC_FLAGS = (
    "FLAGS_cpu_deterministic",
    "FLAGS_cudnn_deterministic",
    "FLAGS_embedding_deterministic",
)
_FILES = ("CA_FILE", "CERT_FILE", "KEY_FILE", "TOKEN_FILE", "EXPORT", "DUMP", "EXPLAIN_FOLDER")
_HOST = r"(?:\w[\w.-]*|\[[\w:.%]+\])"
_LONGEST_TIMEOUT = 1e6  # Sockets cannot wait much longer.

_Value = TypeVar("_Value")


class Host(NamedTuple):
    name: str
    port: int

    def __str__(self) -> str:
        return f"[{self.name}]:{self.port}" if ":" in self.name else f"{self.name}:{self.port}"


Address = Path | Host


class _Unfit(ValueError):
    """A parser's complaint: what the value must be."""


def text_of(name: str) -> str:
    """Without the spaces, line ends and quotes that env files leave around a value."""
    text = os.environ.get(name, "").strip()
    is_quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    return text[1:-1].strip() if is_quoted else text


def _parse(source: str, text: str, parser: Callable[[str], _Value]) -> _Value:
    try:
        return parser(text)
    except _Unfit as wanted:
        raise ValueError(f"{source} must be {wanted}, not {text!r}") from None


_variables: list["_Variable[Any]"] = []


class _Variable(Generic[_Value]):
    """Call it for its value."""

    def __init__(self, name: str, parser: Callable[[str], _Value], default: _Value) -> None:
        self._name, self._parser, self._default = name, parser, default
        _variables.append(self)

    def read(self) -> _Value:
        text = text_of(self._name)
        return _parse(self._name, text, self._parser) if text else self._default

    def __call__(self) -> _Value:
        try:
            return self.read()
        except ValueError as error:
            warnings.warn(f"sotd: {error}; it is ignored", RuntimeWarning, stacklevel=1)
            return self._default


def faults() -> list[str]:
    """A message for each variable that has a bad value."""
    found = []
    for variable in _variables:
        try:
            variable.read()
        except ValueError as error:
            found.append(str(error))
    return found


def check() -> None:
    if found := faults():
        raise ValueError("; ".join(found))


def _switch(text: str) -> bool:
    if text.lower() not in _SWITCHES:
        raise _Unfit("0 or 1")
    return _SWITCHES[text.lower()]


def _choice(words: tuple[str, ...]) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text.lower() not in words:
            raise _Unfit(f"one of {', '.join(words)}")
        return text.lower()

    return parse


def _log_level(text: str) -> str:
    return "warning" if text.lower() == "warn" else _choice(LOG_LEVELS)(text)


def _count(text: str, things: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise _Unfit(f"a number of {things}")
    return int(text)


def _calls(text: str) -> int:
    return int(_switch(text)) if text.lower() in _SWITCHES else _count(text, "calls")


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _timeout(text: str) -> float:
    if not 0 < _number(text) < math.inf:
        raise _Unfit("a positive number of seconds")
    return min(_number(text), _LONGEST_TIMEOUT)


def _limit(text: str) -> float:
    seconds = 0 if _SWITCHES.get(text.lower()) is False else _number(text)
    if not 0 <= seconds < math.inf:
        raise _Unfit("a positive number of seconds, or 0 for no limit")
    return seconds or math.inf


def _addresses(text: str) -> list[Address]:
    # A comma in a path is not followed by an address.
    before_address = rf"(?=unix:|{_HOST}:\d+\s*(?:,|$))" if "unix:" in text.lower() else ""
    parts = re.split(rf"\s*,\s*{before_address}", text, flags=re.IGNORECASE)
    return [_address(part) for part in parts if part]


def _address(text: str) -> Address:
    scheme, _, rest = text.partition(":")
    if scheme.lower() == "unix" and (path := rest.removeprefix("//")):
        return Path(os.path.abspath(_file(path)))
    match = re.fullmatch(rf"({_HOST}):(\d{{1,5}})", text, re.ASCII)
    if match is None or not 0 < int(match[2]) < 1 << 16:
        raise _Unfit("unix:PATH or HOST:PORT")
    return Host(match[1].strip("[]"), int(match[2]))


def _tenant(text: str) -> str:
    if not re.fullmatch(r"[\w.-]{1,64}", text, re.ASCII):
        raise _Unfit("up to 64 letters, digits, _, . or -")
    return text


def _expanded(text: str) -> Path | None:
    """None if it starts with a ~ that stands for no folder."""
    path = os.path.expanduser(text)
    return Path(path) if os.path.isabs(path) or not text.startswith("~") else None


def _file(text: str) -> Path:
    if (path := _expanded(text)) is None:
        raise _Unfit("a path without ~, since that home folder is unknown")
    return path


disabled = _Variable("SOTD_DISABLE", _switch, False)
# Whether `sotd.install` also captures what the program has not marked.
capture = _Variable("SOTD_CAPTURE", _choice(CAPTURES), "all")
strict = _Variable("SOTD_STRICT", _switch, False)
profile = _Variable("SOTD_PROFILE", _switch, False)
log_level = _Variable("SOTD_LOG_LEVEL", _log_level, "warning")
# How many calls of each compiled graph are compared with Paddle's kernels.
checked_calls = _Variable("SOTD_CHECK", _calls, 0)
# In ops. Smaller graphs gain nothing from the `paddle` back end.
min_graph_size = _Variable("SOTD_MIN_GRAPH_SIZE", lambda text: _count(text, "ops"), 10)
# How long a call may wait for a silent daemon.
timeout = _Variable("SOTD_TIMEOUT", _timeout, 5.0)
# How long the calls of one function, and of this process, may wait for translations in all.
function_limit = _Variable("SOTD_FUNCTION_LIMIT", _limit, 300.0)
process_limit = _Variable("SOTD_PROCESS_LIMIT", _limit, 3600.0)
# Those of daemons that someone else runs.
addresses = _Variable[list[Address]]("SOTD_ADDRESS", _addresses, [])
# Whether TCP goes without TLS.
plaintext = _Variable("SOTD_PLAINTEXT", _switch, False)
# Whose entries to use, if not those of the credential's own tenant.
tenant = _Variable[str | None]("SOTD_TENANT", _tenant, None)

_wait = _Variable[bool | None]("SOTD_WAIT", _switch, None)
_backend = _Variable[str | None]("SOTD_BACKEND", _choice(BACKENDS), None)
_precision = _Variable[str | None]("SOTD_PRECISION", _choice(PRECISIONS), None)
_files = {f"SOTD_{name}": _Variable[Path | None](f"SOTD_{name}", _file, None) for name in _FILES}


def wait() -> bool:
    """Whether a graph waits for its native plan, so that a seeded run repeats bit for bit."""
    return _wait() or any(map(_is_flag_set, _DETERMINISTIC_FLAGS))


def may_wait() -> bool:
    """Whether a graph waits for its native plan if that should be quicker than a call on replay."""
    return _wait() is not False


def _is_flag_set(name: str) -> bool:
    paddle = sys.modules.get("paddle")
    if paddle is not None and (flags := paddle.base.core.globals()).is_public(name):
        return bool(flags[name])
    # The CPU wheel lacks these flags, but a job that exports one still wants to be repeatable.
    return _SWITCHES.get(text_of(name).lower(), False)


def backend(requested: str) -> str:
    """One of BACKENDS."""
    return _backend() or _parse("backend", str(requested), _choice(BACKENDS))


def precision(requested: str) -> str:
    """One of PRECISIONS."""
    return _precision() or _parse("precision", str(requested), _choice(PRECISIONS))


def home(requested: str | None = None) -> Path:
    cache = text_of("XDG_CACHE_HOME") or "~/.cache"
    path = _expanded(requested or text_of("SOTD_HOME") or f"{cache}/sotd")
    return Path(os.path.abspath(path or f"/tmp/sotd-{os.geteuid()}"))


def file(name: str) -> Path | None:
    return _files[name]()


def check_tenant(text: str, source: str) -> str:
    return _parse(source, text, _tenant)
