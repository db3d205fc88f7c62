"""Starts a Python in which sotd installs itself. It imports nothing that Python has not yet."""

import os
import sys

from sotd import _outcome

_STARTUP = os.path.join(os.path.dirname(os.path.dirname(__file__)), "_dropin", "startup")


def check(words: list[str]) -> None:
    """Raises ValueError unless these arguments of `python` name a program, and let sotd in."""
    rest, needs_program = iter(words), True
    for word in rest:
        if word == "--":
            word = next(rest, "--")
        if word == "-" or not word.startswith("-"):
            return
        needs_program &= word != "--version"
        if word == "--check-hash-based-pycs":
            next(rest, None)
        for index, letter in enumerate("" if word.startswith("--") else word[1:], 2):
            if letter in "EIS":
                raise ValueError(f"Python's option -{letter} would keep sotd out of the program")
            needs_program &= letter not in "iV"
            if letter in "cmWX":
                if (word[index:] or next(rest, None)) is not None and letter in "cm":
                    return
                break
    if needs_program:
        raise ValueError("name a script, -m and a module, or -c and a command")


def is_program(words: list[str]) -> bool:
    try:
        check(words)
    except ValueError:
        return False
    return words[0] not in ("-h", "--help")


def environment() -> dict[str, str]:
    paths = [_STARTUP, *filter(None, [os.environ.get("PYTHONPATH")])]
    return {**os.environ, "PYTHONPATH": os.pathsep.join(paths)}


def become(arguments: list[str]) -> int:
    """Replaces this process, and so does not return."""
    os.execve(sys.executable, [sys.executable, *arguments], environment() | {_outcome.VARIABLE: ""})
