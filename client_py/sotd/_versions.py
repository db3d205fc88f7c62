"""Which releases of Paddle sotd serves."""

import re
import sys

TESTED = "3.2.2", "3.3.0", "3.3.1"


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:3]))


def of_paddle() -> str:
    return str(sys.modules["paddle"].__version__)


def is_tested() -> bool:
    """True too while the process has no Paddle."""
    return "paddle" not in sys.modules or of_paddle() in TESTED


def is_too_old() -> bool:
    """A build from Paddle's sources calls itself 0.0.0."""
    return (0, 0, 0) < _numbers(of_paddle()) < _numbers(TESTED[0])


def as_number() -> int:
    """100 times the major version, plus the minor one."""
    major, minor, _ = _numbers(of_paddle())
    return major * 100 + minor or sys.maxsize >> 32
