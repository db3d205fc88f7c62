"""sotd run."""

import argparse

from sotd.cli import launch
from sotd.cli.common import Commands, add_command


def register(commands: Commands) -> None:
    summary = "run a program, and the workers that it launches, with sotd.install()"
    add_program(add_command(commands, "run", _run, summary))


def add_program(command: argparse.ArgumentParser) -> None:
    rest = argparse.REMAINDER
    command.add_argument("-m", dest="module", nargs=rest, help="MODULE [ARGS], as for python")
    command.add_argument("script", nargs=rest, metavar="SCRIPT [ARGS]")


def python_arguments(options: argparse.Namespace) -> list[str]:
    if options.module:  # argparse ends it at a "--".
        return ["-m", *options.module, *options.script]
    words = options.script[options.script[:1] == ["--"] :]
    if not words:
        raise ValueError(f"{options.command} needs a script, or -m and a module")
    return ["--", *words]


def _run(options: argparse.Namespace) -> int:
    return launch.become(python_arguments(options))
