"""Starts a Python in which sotd installs itself. It imports nothing that Python has not yet."""

import os
import sys

_STARTUP = os.path.join(os.path.dirname(os.path.dirname(__file__)), "_dropin", "startup")


def is_program(words: list[str]) -> bool:
    """Whether they start with a script, or with -m and a module."""
    named = words[words[:1] == ["-m"] :]
    return bool(named) and not named[0].startswith("-")


def environment() -> dict[str, str]:
    paths = [_STARTUP, *filter(None, [os.environ.get("PYTHONPATH")])]
    return {**os.environ, "PYTHONPATH": os.pathsep.join(paths)}


def become(arguments: list[str]) -> int:
    """Replaces this process, and so does not return."""
    os.execve(sys.executable, [sys.executable, *arguments], environment())
