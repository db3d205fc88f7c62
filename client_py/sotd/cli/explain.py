"""sotd explain."""

import argparse
import contextlib
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from sotd.cli import launch, run
from sotd.cli.common import Commands, add_command


def register(commands: Commands) -> None:
    summary = "run a program as `sotd run` does, and report its graphs, breaks and guards"
    command = add_command(commands, "explain", _explain, summary)
    command.add_argument("--json", action="store_true", help="the program then prints to stderr")
    command.add_argument(
        "--html", metavar="FILE", type=Path, help="also write the report as a page"
    )
    run.add_program(command)


def _explain(options: argparse.Namespace) -> int:
    from sotd._explain import reports

    command = [sys.executable, *run.python_arguments(options)]
    if options.html:
        options.html.open("a").close()  # So that a bad path is known before a long run.
    with tempfile.TemporaryDirectory(prefix="sotd-explain-") as folder:
        environment = launch.environment() | {"SOTD_EXPLAIN_FOLDER": folder}
        output = sys.stderr if options.json else None
        with subprocess.Popen(command, env=environment, stdout=output) as program:
            signal.signal(signal.SIGTERM, lambda number, _: program.send_signal(number))
            while program.returncode is None:
                # Ctrl-C reaches the program too, and what it has done so far is worth a report.
                with contextlib.suppress(KeyboardInterrupt):
                    program.wait()
        found: dict[str, reports.Report] = {}
        for path in sorted(Path(folder).glob("*.json")):
            label = path.name.partition(".")[0]
            found[path.stem if label in found else label] = reports.from_json(path.read_text())
    whole = reports.merge(found)
    if not found:
        whole.why_nothing = "no process imported Paddle and lived to report"
    if options.html:
        options.html.write_text(whole.to_html(), encoding="utf-8")
    status = program.returncode
    if status < 0 and not found:
        print(f"sotd: signal {-status} ended the program before it could report", file=sys.stderr)
    print(whole.to_json() if options.json else f"\n{whole}")
    return status if status >= 0 else 128 - status
