"""Times Paddle, Paddle SOT, both back ends of sotd, PyTorch and torch.compile side by side.

Each engine has a process of its own, and they take turns at each step, so that all see the same
machine. A step's time is a median. Prints tables and goals, and writes results.json and chart.svg.
"""

import argparse
import contextlib
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from tests.benchmarks import goals, presentation

ROOT = Path(__file__).parents[2]
PADDLE_ENGINES = ("eager", "SOT", "replay", "native")
TORCH_ENGINES = ("torch", "compile")
SMALL = ("mlp", "lstm_cell", "decoder_token", "decoder", "encoder", "resnet18", "mobilenet_v3")
FULL_SIZE = ("resnet50", "bert_base", "gpt2_decode")
ONLY_INFERENCE = ("gpt2_decode",)
THREADED = ("decoder", "resnet18")
THREAD_TURNS_SECONDS = 30
PATIENCE_MS = 20_000  # An engine that has stepped for this long skips its other turns.


class Process:
    """A contestant.py that has made its first call."""

    def __init__(self, python, *arguments, threads):
        command = [python, Path(__file__).with_name("contestant.py"), *arguments]
        self.name = " ".join(arguments)
        pipe = subprocess.PIPE
        env = os.environ | dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(threads))
        self.process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, text=True, bufsize=1, env=env
        )
        self.report = self._reply()

    def ask(self, question):
        print(question, file=self.process.stdin)
        return self._reply()

    def close(self):
        self.process.stdin.close()
        self.process.wait()

    def _reply(self):
        line = self.process.stdout.readline()
        if not line:
            sys.exit(f"{self.name} failed with status {self.process.wait()}")
        return json.loads(line)


@contextlib.contextmanager
def cold_caches():
    """A running daemon and a cache for torch.compile, which have seen no model."""
    with tempfile.TemporaryDirectory(prefix="sotd-bench-") as folder:
        os.environ.update(SOTD_HOME=f"{folder}/sotd", TORCHINDUCTOR_CACHE_DIR=f"{folder}/torch")
        start = "import paddle, sotd; sotd.to_static(paddle.nn.Tanh())(paddle.ones([1]))"
        try:
            subprocess.run([sys.executable, "-c", start], check=True)
            yield
        finally:
            subprocess.run([sys.executable, "-m", "sotd", "stop"], capture_output=True)


def take_turns(processes, steps):
    """The median step of each."""
    times = {name: [] for name in processes}
    for _ in range(steps):
        for name, process in processes.items():
            if sum(times[name]) < PATIENCE_MS:
                times[name].append(process.ask("step"))
    return {name: median(each) for name, each in times.items()}


def thread_gains(one, two):
    """A host moves virtual cores about, at times onto one real core, for seconds on end."""
    turns, end = [], time.monotonic() + THREAD_TURNS_SECONDS
    while time.monotonic() < end:
        turns.append((one.ask("step"), two.ask("step")))
    alone, shared = zip(*turns, strict=True)
    return {"best": min(alone) / min(shared), "median": median(alone) / median(shared)}


def measure(model, mode, options):
    row = {"model": model, "mode": mode, "is_full_size": model in FULL_SIZE}
    with cold_caches(), contextlib.ExitStack() as stack:

        def start(engine, threads=options.threads):
            python = options.torch_python if engine in TORCH_ENGINES else sys.executable
            process = Process(python, engine, model, mode, threads=threads)
            stack.callback(process.close)
            return process

        if "native" in options.engines:
            cold = start("native")
            cold.close()
            row |= {f"cold_{key}": cold.report[key] for key in ("first_ms", "ready_ms")}
        processes = {engine: start(engine) for engine in options.engines}
        kinds = {name: (p.report["output"], p.report["weights"]) for name, p in processes.items()}
        if len(set(map(str, kinds.values()))) > 1:
            sys.exit(f"the ports of {model} differ in output shape or number of weights: {kinds}")

        steps = take_turns(processes, options.steps)
        row["engines"] = {
            name: {"step_ms": steps[name], "first_ms": p.report["first_ms"], **p.ask("memory")}
            for name, p in processes.items()
        }
        if "torch" in processes:
            row |= processes["torch"].ask("work")
        has_two_cores = len(os.sched_getaffinity(0)) > 1
        if "native" in processes and model in THREADED and options.threads == 1 and has_two_cores:
            row["two_threads_gain"] = thread_gains(processes["native"], start("native", 2))
        return row


def parse_options():
    engines = PADDLE_ENGINES + TORCH_ENGINES
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", default="", metavar="SUBSTRING", help="select models by name")
    parser.add_argument("--mode", choices=["train", "infer"], help="by default, both")
    parser.add_argument("--size", choices=["small", "full"], help="by default, both")
    parser.add_argument("--engines", nargs="+", choices=engines, default=engines)
    parser.add_argument("--steps", type=int, default=11)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--torch-python", type=Path, default=ROOT / ".venv-torch/bin/python")
    parser.add_argument("--output", type=Path, default=ROOT / "build/bench", metavar="FOLDER")
    options = parser.parse_args()
    options.engines = [engine for engine in engines if engine in options.engines]
    models = {"small": SMALL, "full": FULL_SIZE, None: SMALL + FULL_SIZE}[options.size]
    options.workloads = [
        (model, mode)
        for mode in ([options.mode] if options.mode else ["train", "infer"])
        for model in models
        if options.k in model and (mode == "infer" or model not in ONLY_INFERENCE)
    ]
    if not options.workloads or min(options.steps, options.threads) < 1:
        parser.error(f"choose at least one step, one thread, and one of {', '.join(models)}")
    if set(options.engines) & set(TORCH_ENGINES) and not options.torch_python.exists():
        parser.error(f"there is no {options.torch_python}; ./dev bench sets it up")
    return options


def main():
    options = parse_options()
    for name in "SOTD_ADDRESS", "SOTD_BACKEND", "SOTD_WAIT", "SOTD_CHECK":
        os.environ.pop(name, None)
    os.environ.update(SOTD_STRICT="1", GLOG_minloglevel="1", PYTHONWARNINGS="ignore")
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cpu = named[1] if named else platform.machine()
    results = {"cpu": cpu, "threads": options.threads, "steps": options.steps, "rows": []}
    options.output.mkdir(parents=True, exist_ok=True)
    for model, mode in options.workloads:
        print(f"{model} {mode}", file=sys.stderr)
        results["rows"].append(measure(model, mode, options))
        (options.output / "results.json").write_text(json.dumps(results, indent=2))
    (options.output / "chart.svg").write_text(presentation.chart(results))
    print(
        presentation.tables(results),
        "\n\n" + goals.table(results),
        f"\n\nJSON and chart: {options.output}",
    )


if __name__ == "__main__":
    main()
