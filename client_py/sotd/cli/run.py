"""sotd run."""

import argparse
from collections.abc import Sequence

from sotd.cli import launch
from sotd.cli.common import Commands, add_command


def register(commands: Commands) -> None:
    summary = "run a program, and the workers that it launches, with sotd.install()"
    add_program(add_command(commands, "run", _run, summary))


def add_program(command: argparse.ArgumentParser) -> None:
    """Only for the help, since `split` takes these words before they are parsed."""
    command.add_argument(
        "program",
        nargs="*",
        metavar="ARG",
        help="what python takes: its options, then SCRIPT, -m MODULE or -c COMMAND, then arguments",
    )


def split(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """The command with its own options, and the arguments of Python."""
    own = 1
    while own < len(words) and words[own].partition("=")[0] in ("-h", "--help", "--json", "--html"):
        own += 2 if words[own] == "--html" else 1
    return list(words[:own]), list(words[own:])


def python_arguments(options: argparse.Namespace) -> list[str]:
    words: list[str] = options.python_arguments
    launch.check(words)
    return words


def _run(options: argparse.Namespace) -> int:
    return launch.become(python_arguments(options))
