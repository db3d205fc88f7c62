"""The `sotd` command."""

import os
import sys

from sotd.cli import launch


def main(arguments: list[str] | None = None) -> int:
    words = sys.argv[1:] if arguments is None else arguments
    # Parsing and the other commands would take several times as long as starting Python does.
    if words[:1] == ["run"] and launch.is_program(words[1:]) and _are_settings_sound():
        launch.become(words[1:])
    from sotd.cli import parsing

    return parsing.run_command(words)


def _are_settings_sound() -> bool:
    if not any(name.startswith("SOTD_") and name != "SOTD_HOME" for name in os.environ):
        return True
    from sotd import _settings

    return not _settings.faults()
