"""Times Paddle, Paddle SOT, both back ends of sotd, PyTorch, torch.compile and JAX side by side.

Each engine has a process of its own, and they take turns, so that all see the same machine. A
step's time is a median. Prints tables, and writes results.json and chart.svg.
"""

import contextlib
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from tests.benchmarks import figures, presentation
from tests.benchmarks.figures import ROOT
from tests.benchmarks.processes import Process, choose_precision, cold_caches

PADDLE_ENGINES = ("eager", "SOT", "replay", "native")
PEERS = {"torch": "torch", "compile": "torch", "JAX": "jax"}  # With the environment of each.
ONLY_TRAINING = ("JAX",)
PEERS_CACHES = ROOT / "build/bench-caches"
MODELS = {
    "small": (
        "mlp", "lstm_cell", "decoder_token", "decoder", "encoder", "resnet18", "mobilenet_v3",
    ),
    "full": ("resnet50", "bert_base", "gpt2_decode"),
}  # fmt: skip
ONLY_INFERENCE = ("gpt2_decode",)
PATIENCE_MS = 20_000  # An engine that has stepped for this long skips its other turns.


def take_turns(processes, turns):
    """The median step of each."""
    times = {name: [] for name in processes}
    for _ in range(turns):
        for name, process in processes.items():
            if sum(times[name]) < PATIENCE_MS:
                times[name] += process.ask("turn")
    return {name: median(each) for name, each in times.items()}


def python_of(engine, options):
    return (
        options.peers / f".venv-{PEERS[engine]}/bin/python" if engine in PEERS else sys.executable
    )


def measure(model, size, mode, options):
    row = {"model": model, "size": size, "mode": mode}
    engines = [each for each in options.engines if mode == "train" or each not in ONLY_TRAINING]
    caches = cold_caches(but_peers_in=PEERS_CACHES if options.keep_caches else None)
    with caches, contextlib.ExitStack() as stack:

        def start(engine):
            python = python_of(engine, options)
            process = Process(python, engine, model, mode, threads=options.threads)
            stack.callback(process.close)
            return process

        if "native" in engines:
            cold = start("native")
            cold.close()
            row |= {f"cold_{key}": cold.report[key] for key in ("first_ms", "ready_ms")}
        # A first call is measured only if it has the machine to itself, and an empty cache.
        untimed = [each for each in engines if options.keep_caches and each in PEERS]
        processes = {engine: start(engine) for engine in engines if engine not in untimed}
        first_calls = {name: {"first_ms": p.report["first_ms"]} for name, p in processes.items()}
        with ThreadPoolExecutor() as pool:
            processes |= zip(untimed, pool.map(start, untimed), strict=True)
        kinds = {name: (p.report["output"], p.report["weights"]) for name, p in processes.items()}
        if len(set(map(str, kinds.values()))) > 1:
            sys.exit(f"the ports of {model} differ in output shape or number of weights: {kinds}")

        steps = take_turns(processes, options.turns)
        row["engines"] = {
            name: {"step_ms": steps[name], **first_calls.get(name, {}), **p.ask("memory")}
            for name, p in processes.items()
        }
        row["versions"] = {
            library: version
            for process in processes.values()
            for library, version in process.report["versions"].items()
        }
        if "torch" in processes:
            row |= processes["torch"].ask("work")
        return row


def models_of(size, mode):
    return [model for model in MODELS[size] if mode == "infer" or model not in ONLY_INFERENCE]


def parse_options():
    engines = (*PADDLE_ENGINES, *PEERS)
    parser = figures.argument_parser(__doc__)
    parser.add_argument("-k", default="", metavar="SUBSTRING", help="select models by name")
    parser.add_argument("--mode", choices=["train", "infer"], help="by default, both")
    parser.add_argument("--size", choices=MODELS, help="by default, both")
    parser.add_argument("--engines", nargs="+", choices=engines, default=engines)
    parser.add_argument("--turns", type=int, default=11)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument(
        "--keep-caches",
        action="store_true",
        help="let the peers keep compiled code between runs, and leave out their first calls",
    )
    parser.add_argument(
        "--peers", type=Path, default=ROOT, metavar="FOLDER", help="of .venv-torch and .venv-jax"
    )
    parser.add_argument("--output", type=Path, default=ROOT / "build/bench", metavar="FOLDER")
    parser.add_argument(
        "--bfloat16", action="store_true", help="for sotd's `native`, and PyTorch under autocast"
    )
    options = parser.parse_args()
    choose_precision(parser, options)
    options.engines = tuple(engine for engine in engines if engine in options.engines)
    method = "k", "engines", "turns", "threads"
    if options.write and any(getattr(options, name) != parser.get_default(name) for name in method):
        parser.error("the manual takes only whole sections: --write goes with --size and --mode")
    options.workloads = {
        (size, mode): models
        for size in ([options.size] if options.size else MODELS)
        for mode in ([options.mode] if options.mode else ["train", "infer"])
        if (models := [model for model in models_of(size, mode) if options.k in model])
    }
    if not options.workloads or min(options.turns, options.threads) < 1:
        parser.error(f"choose at least one turn, one thread, and one model of {MODELS}")
    if options.mode != "train" and set(options.engines) <= set(ONLY_TRAINING):
        parser.error("these engines need --mode train")
    for engine in options.engines:
        if not Path(python := python_of(engine, options)).exists():
            parser.error(f"there is no {python}; ./dev bench sets it up")
    return options


def main():
    options = parse_options()
    results = {
        "cpu": figures.machine(),
        "threads": options.threads,
        "turns": options.turns,
        "rows": [],
    }
    options.output.mkdir(parents=True, exist_ok=True)
    for (size, mode), models in options.workloads.items():
        for model in models:
            print(f"{model} {mode}", file=sys.stderr)
            results["rows"].append(measure(model, size, mode, options))
            (options.output / "results.json").write_text(json.dumps(results, indent=2))
        section = presentation.section(results["rows"][-len(models) :], options.keep_caches)
        figures.publish(section, options.write)
        if options.write and section.name == "small-train":
            shown = results | {"rows": results["rows"][-len(models) :]}
            figures.CHART.write_text(presentation.chart(shown))
    (options.output / "chart.svg").write_text(presentation.chart(results))
    print(f"JSON and chart: {options.output}")


if __name__ == "__main__":
    main()
