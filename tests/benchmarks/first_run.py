"""Times a whole job on an empty cache, and in its second run, beside plain Python."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.benchmarks import figures

JOB = Path(__file__).with_name("first_run_job.py")
TURNS = 3


def seconds_of(environment, *arguments):
    started = time.perf_counter()
    subprocess.run([sys.executable, *arguments], env=environment, check=True, capture_output=True)
    return time.perf_counter() - started


def settled_compilations(environment):
    command = sys.executable, "-m", "sotd", "stats", "--json"
    while True:
        stats = json.loads(subprocess.check_output(command, env=environment))
        if not int(stats["pending_compilations"]):
            return int(stats["compilations"])
        time.sleep(0.1)


def turn():
    """The seconds of the three runs, and how many graphs the last one had compiled."""
    environment = {name: x for name, x in os.environ.items() if not name.startswith("SOTD_")}
    captured = "-m", "sotd", "run", JOB
    with tempfile.TemporaryDirectory(prefix="sotd-bench-") as home:
        environment |= {"SOTD_HOME": home, "OMP_NUM_THREADS": "1"}
        try:
            plain, first = seconds_of(environment, JOB), seconds_of(environment, *captured)
            before = settled_compilations(environment)
            second = seconds_of(environment, *captured)
            return plain, first, second, settled_compilations(environment) - before
        finally:
            seconds_of(environment, "-m", "sotd", "stop")


def main():
    options = figures.argument_parser(__doc__).parse_args()
    *seconds, compilations = zip(*(turn() for _ in range(TURNS)), strict=True)
    plain, first, second = map(statistics.median, seconds)
    summary = figures.paragraph(
        f"""A whole job of 150 steps of `mobilenet_v3` takes {plain:.1f} s under `python`. Under
        `sotd run` it takes {first:.1f} s on an empty cache, which is {plain / first:.1f} times as
        fast. Its second run is {plain / second:.1f} times as fast, and compiles
        {max(compilations) or "no"} graphs."""
    )
    figures.publish(figures.Section("first-run", "./dev bench first_run", [summary]), options.write)


if __name__ == "__main__":
    main()
