"""Prints the translation units of a build folder that are not generated, the largest first."""

import json
import sys
from pathlib import Path

commands = json.loads(Path(sys.argv[1], "compile_commands.json").read_text())
sources = [Path(command["file"]) for command in commands if not command["file"].endswith(".pb.cc")]


def weight(source: Path) -> int:
    return source.read_text().count("#include") if source.name.startswith("unity_") else 1


print(*sorted(sources, key=weight, reverse=True), sep="\n")
