"""Times how long each model of the zoo takes to get its compiled code, on an empty cache.

Each measurement is a fork of a process that has run one eager step of training.
"""

import multiprocessing
import os
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.benchmarks import figures

ZOO = figures.ROOT / "tests" / "zoo"
TURNS = 3
_START = "import sotd; sotd.to_static(lambda: 1)()"


def in_fork(function, *arguments):
    reader, writer = multiprocessing.Pipe(duplex=False)
    fork = multiprocessing.get_context("fork").Process
    process = fork(target=lambda: writer.send(function(*arguments)))
    process.start()
    writer.close()
    result = reader.recv()
    process.join()
    return result


def seconds_until_ready(case, step, checkout):
    package = str(checkout / "client_py")
    with tempfile.TemporaryDirectory(prefix="sotd-bench-") as home:
        os.environ.update(SOTD_HOME=home, PYTHONPATH=package)
        subprocess.run([sys.executable, "-c", _START], check=True)
        sys.path.insert(0, package)
        try:
            import sotd

            to_static = sotd.to_static  # This imports most of the package.
            started = time.perf_counter()
            to_static(case.layer)
            step(case, 0, train=True)
            assert sotd.wait()
            seconds = time.perf_counter() - started
            step(case, 0, train=True)
            return seconds if sotd.stats().native_ops else None
        finally:
            subprocess.run([sys.executable, "-m", "sotd", "stop"], capture_output=True, check=True)


def measure(define, step, checkouts):
    """For each checkout, the median. None if it compiles nothing."""
    case = define()
    case.layer.train()
    step(case, 0, train=True)
    turns = [
        [in_fork(seconds_until_ready, case, step, each) for each in checkouts] for _ in range(TURNS)
    ]
    return [None if None in each else statistics.median(each) for each in zip(*turns, strict=True)]


def section(rows, other):
    ours = statistics.geometric_mean(seconds[0] for seconds in rows.values())
    summary = f"On an empty cache, a model has its compiled code after {ours:.2f} s."
    header = ["Model", "Ready, ms"]
    if other is not None:
        ask = "git", "-C", other, "rev-parse", "--short", "HEAD"
        commit = subprocess.check_output(ask, text=True).strip()
        gain = statistics.geometric_mean(old / new for new, old in rows.values() if old)
        summary += f" That is {gain:.1f} times as soon as at commit `{commit}`."
        header.append(f"At `{commit}`")
    cells = [
        [f"`{name}`", *(figures.number(1e3 * x) if x else "" for x in seconds)]
        for name, seconds in rows.items()
    ]
    command = "./dev zoo readiness" + " --beside CHECKOUT" * (other is not None)
    blocks = [figures.paragraph(f"{summary} Means are geometric."), figures.table(header, cells)]
    return figures.Section("readiness", command, blocks)


def main():
    parser = figures.argument_parser(__doc__)
    parser.add_argument("--beside", type=Path, metavar="CHECKOUT", help="another, which is built")
    parser.add_argument("-k", default="", metavar="SUBSTRING", help="select models by name")
    options = parser.parse_args()
    if options.write and options.k:
        parser.error("the manual takes only the whole zoo")
    for name in [name for name in os.environ if name.startswith("SOTD_")]:
        del os.environ[name]
    sys.path.insert(0, str(ZOO))
    step = runpy.run_path(str(ZOO / "run.py"))["step"]
    checkouts = [figures.ROOT, *([options.beside.resolve()] if options.beside else [])]
    rows = {
        name: in_fork(measure, define, step, checkouts)
        for name, define in runpy.run_path(str(ZOO / "models.py"))["MODELS"].items()
        if options.k in name
    }
    figures.publish(section(rows, options.beside), options.write)


if __name__ == "__main__":
    main()
