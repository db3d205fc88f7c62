"""Parses a command line, and runs it. Each module of _GROUPS adds its commands in `register`."""

import argparse
import os
import sys
from collections.abc import Sequence

from sotd import _native, _settings
from sotd._daemon.errors import DaemonError
from sotd.cli import cache, credentials, daemon, doctor, explain, run, stats

_GROUPS = (run, explain, doctor, daemon, stats, cache, credentials)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="sotd", description="Runs programs with sotd, and looks after its daemon."
    )
    parser.add_argument("--version", action="version", version=f"sotd {_native.VERSION}")
    commands = parser.add_subparsers(dest="command", required=True)
    for group in _GROUPS:
        group.register(commands)
    return parser


def run_command(arguments: Sequence[str]) -> int:
    parser = _parser()
    has_program = bool(arguments) and arguments[0] in ("run", "explain")
    own, program = run.split(arguments) if has_program else (arguments, [])
    options, flags = parser.parse_known_args(own)
    if flags and options.command != "serve":
        parser.error(f"unrecognized arguments: {' '.join(flags)}")
    options.flags, options.python_arguments = flags, program
    try:
        if options.command != "doctor":  # It lists the faults, with their remedies.
            _settings.check()
        return int(options.run(options))
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (DaemonError, OSError, ValueError) as error:
        print(f"sotd: {error}", file=sys.stderr)
        return 1
