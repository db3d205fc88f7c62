"""Times eager Paddle, Paddle SOT and both back ends of sotd on the speed workloads.

Steps are interleaved in one process, so that all engines see the same machine; each figure is a
median, in milliseconds. A first call is timed in a process of its own, with the daemon running:
cold before it has seen the model, and warm after.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import geometric_mean, median

os.environ.setdefault("GLOG_minloglevel", "1")  # Paddle SOT's executor announces itself.
sys.path.insert(0, str(Path(__file__).parents[1] / "zoo"))

from run import step  # First, since it settles the number of threads.

# isort: split
import paddle
from common import Case
from engines import PaddleSot
from speed import MODELS

import sotd

ENGINES = {
    "eager": lambda layer: layer,
    "SOT": lambda layer: PaddleSot().wrap(layer),
    "replay": lambda layer: sotd.to_static(layer, backend="replay"),
    "native": lambda layer: sotd.to_static(layer, backend="native"),
}
WARM_UP_STEPS = 3


def prepare(model, train, engine):
    case = MODELS[model]()
    case.layer.train() if train else case.layer.eval()
    return Case(ENGINES[engine](case.layer), case.args, case.kwargs)


def first_call(model, train, engine):
    """The first step, and the time from its start until compiled code is installed."""
    step(prepare(model, train, "eager"), 0, train)  # Paddle's own first call is no engine's.
    case = prepare(model, train, engine)
    start = time.perf_counter()
    _, first = step(case, 0, train)
    sotd.wait()
    return first, (time.perf_counter() - start) * 1e3


def steady_steps(model, train, steps):
    cases = [prepare(model, train, engine) for engine in ENGINES]
    for index in range(WARM_UP_STEPS):
        for case in cases:
            step(case, index, train)
        sotd.wait()
    times = [[step(case, index, train)[1] for case in cases] for index in range(steps)]
    return dict(zip(ENGINES, map(median, zip(*times, strict=True)), strict=True))


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(function, *arguments).result()


def start_daemon():
    sotd.to_static(paddle.nn.Tanh(), backend="replay")(paddle.ones([1]))


def report(mode, models, steps):
    train = mode == "train"
    print(f"\n{'':14}{'step':^36}{'':9}{'first call':^27}{'cold until':>12}")
    columns = (*ENGINES, "speed-up", "SOT", "cold", "warm")
    print(f"{mode:14}" + "".join(f"{column:>9}" for column in columns) + f"{'compiled':>12}")
    rows = []
    for model in models:
        sot, _ = in_new_process(first_call, model, train, "SOT")
        cold, compiled = in_new_process(first_call, model, train, "native")
        warm, _ = in_new_process(first_call, model, train, "native")
        rows.append(row := in_new_process(steady_steps, model, train, steps))
        print(
            f"{model:14}" + "".join(f"{time:9.2f}" for time in row.values()),
            f"{row['eager'] / row['native']:7.1f}x{sot:9.0f}{cold:9.0f}{warm:9.0f}{compiled:12.0f}",
            flush=True,
        )
    speeds = (geometric_mean(row["eager"] / row[engine] for row in rows) for engine in ENGINES)
    print(f"{'geomean speed':14}" + "".join(f"{speed:8.2f}x" for speed in speeds))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", default="", metavar="SUBSTRING", help="select models by name")
    parser.add_argument("--mode", choices=["train", "infer"], help="by default, both")
    parser.add_argument("--steps", type=int, default=11)
    options = parser.parse_args()
    models = [name for name in MODELS if options.k in name]
    if not models or options.steps < 1:
        parser.error(f"choose at least one step, and one of {', '.join(MODELS)}")

    warnings.filterwarnings("ignore", module="paddle")
    with tempfile.TemporaryDirectory(prefix="sotd-bench-") as home:
        os.environ.update(SOTD_HOME=home, SOTD_STRICT="1")
        for name in "SOTD_ADDRESS", "SOTD_BACKEND", "SOTD_WAIT":
            os.environ.pop(name, None)
        try:
            in_new_process(start_daemon)
            for mode in [options.mode] if options.mode else ["train", "infer"]:
                report(mode, models, options.steps)
        finally:
            subprocess.run([sys.executable, "-m", "sotd", "stop"], capture_output=True)


if __name__ == "__main__":
    main()
