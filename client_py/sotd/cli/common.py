"""What the groups of commands share."""

import argparse
from collections.abc import Callable
from typing import Any

Commands = Any  # What argparse's add_subparsers returns.


def add_command(
    commands: Commands, name: str, run: Callable[[argparse.Namespace], int] | None, summary: str
) -> argparse.ArgumentParser:
    """`run` returns the exit status."""
    command: argparse.ArgumentParser = commands.add_parser(
        name, help=summary, description=summary, allow_abbrev=False
    )
    command.set_defaults(run=run)
    return command


def format_size(count: float) -> str:
    for unit in ("B", "kB", "MB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:.3g} GB"
