"""Times Paddle, Paddle SOT, both back ends of sotd, PyTorch and torch.compile side by side.

Each engine has a process of its own, and they take turns at each step, so that all see the same
machine. A step's time is a median. Prints tables, and writes results.json and chart.svg.
"""

import contextlib
import json
import sys
from pathlib import Path
from statistics import median

from tests.benchmarks import figures, presentation
from tests.benchmarks.figures import ROOT
from tests.benchmarks.processes import Process, cold_caches

PADDLE_ENGINES = ("eager", "SOT", "replay", "native")
TORCH_ENGINES = ("torch", "compile")
MODELS = {
    "small": (
        "mlp", "lstm_cell", "decoder_token", "decoder", "encoder", "resnet18", "mobilenet_v3",
    ),
    "full": ("resnet50", "bert_base", "gpt2_decode"),
}  # fmt: skip
ONLY_INFERENCE = ("gpt2_decode",)
PATIENCE_MS = 20_000  # An engine that has stepped for this long skips its other turns.


def take_turns(processes, steps):
    """The median step of each."""
    times = {name: [] for name in processes}
    for _ in range(steps):
        for name, process in processes.items():
            if sum(times[name]) < PATIENCE_MS:
                times[name].append(process.ask("step"))
    return {name: median(each) for name, each in times.items()}


def measure(model, size, mode, options):
    row = {"model": model, "size": size, "mode": mode}
    with cold_caches(), contextlib.ExitStack() as stack:

        def start(engine):
            python = options.torch_python if engine in TORCH_ENGINES else sys.executable
            process = Process(python, engine, model, mode, threads=options.threads)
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
        return row


def models_of(size, mode):
    return [model for model in MODELS[size] if mode == "infer" or model not in ONLY_INFERENCE]


def parse_options():
    engines = PADDLE_ENGINES + TORCH_ENGINES
    parser = figures.argument_parser(__doc__)
    parser.add_argument("-k", default="", metavar="SUBSTRING", help="select models by name")
    parser.add_argument("--mode", choices=["train", "infer"], help="by default, both")
    parser.add_argument("--size", choices=MODELS, help="by default, both")
    parser.add_argument("--engines", nargs="+", choices=engines, default=engines)
    parser.add_argument("--steps", type=int, default=11)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--torch-python", type=Path, default=ROOT / ".venv-torch/bin/python")
    parser.add_argument("--output", type=Path, default=ROOT / "build/bench", metavar="FOLDER")
    options = parser.parse_args()
    options.engines = tuple(engine for engine in engines if engine in options.engines)
    method = "k", "engines", "steps", "threads"
    if options.write and any(getattr(options, name) != parser.get_default(name) for name in method):
        parser.error("the manual takes only whole sections: --write goes with --size and --mode")
    options.workloads = {
        (size, mode): models
        for size in ([options.size] if options.size else MODELS)
        for mode in ([options.mode] if options.mode else ["train", "infer"])
        if (models := [model for model in models_of(size, mode) if options.k in model])
    }
    if not options.workloads or min(options.steps, options.threads) < 1:
        parser.error(f"choose at least one step, one thread, and one model of {MODELS}")
    if set(options.engines) & set(TORCH_ENGINES) and not options.torch_python.exists():
        parser.error(f"there is no {options.torch_python}; ./dev bench sets it up")
    return options


def main():
    options = parse_options()
    results = {
        "cpu": figures.machine(),
        "threads": options.threads,
        "steps": options.steps,
        "rows": [],
    }
    options.output.mkdir(parents=True, exist_ok=True)
    for (size, mode), models in options.workloads.items():
        for model in models:
            print(f"{model} {mode}", file=sys.stderr)
            results["rows"].append(measure(model, size, mode, options))
            (options.output / "results.json").write_text(json.dumps(results, indent=2))
        figures.publish(presentation.section(results["rows"][-len(models) :]), options.write)
    (options.output / "chart.svg").write_text(presentation.chart(results))
    print(f"JSON and chart: {options.output}")


if __name__ == "__main__":
    main()
