"""sotd run."""

import argparse
import os
import sys
from pathlib import Path

from sotd.cli.common import Commands, add_command

_STARTUP = Path(__file__).parent.parent / "_dropin" / "startup"


def register(commands: Commands) -> None:
    summary = "run a program, and the workers that it launches, with sotd.install()"
    add_program(add_command(commands, "run", _run, summary))


def add_program(command: argparse.ArgumentParser) -> None:
    rest = argparse.REMAINDER
    command.add_argument("-m", dest="module", nargs=rest, help="MODULE [ARGS], as for python")
    command.add_argument("script", nargs=rest, metavar="SCRIPT [ARGS]")


def command_line(options: argparse.Namespace) -> list[str]:
    if options.module:  # argparse ends it at a "--".
        return [sys.executable, "-m", *options.module, *options.script]
    words = options.script[options.script[:1] == ["--"] :]
    if not words:
        raise ValueError(f"{options.command} needs a script, or -m and a module")
    return [sys.executable, "--", *words]


def environment() -> dict[str, str]:
    paths = [str(_STARTUP), *filter(None, [os.environ.get("PYTHONPATH")])]
    return {**os.environ, "PYTHONPATH": os.pathsep.join(paths)}


def _run(options: argparse.Namespace) -> int:
    os.execve(sys.executable, command_line(options), environment())
