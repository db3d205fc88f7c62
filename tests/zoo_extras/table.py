"""Runs the zoo under sotd and under Paddle SOT, and prints the two side by side.

Each run is a process of its own. sotd's daemon is running, with an empty cache, when it starts.
Exits with 0 only if every model matches eager under sotd, with no fallback.
"""

import argparse
import multiprocessing
import os
import runpy
import sys
from pathlib import Path
from statistics import fmean, geometric_mean

from tests.benchmarks import figures
from tests.zoo_extras.homes import ZOO, empty_daemon

sys.path.insert(0, str(ZOO))

import run

FILES = {"zoo": ZOO / "models.py", "more": Path(__file__).with_name("models.py")}
HEADER = (
    *("Model", "Graphs", "Breaks", "Native", "First call, ms", "Step, x eager"),
    *("SOT: graphs", "breaks", "first call, ms", "step, x eager"),
)


def measure(pipe, name, define, modes, engines):
    """Loads the model's library once, for all of its runs."""
    for stream in sys.stdout, sys.stderr:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    define()
    results = {}
    for mode in modes:
        with empty_daemon():
            for engine in engines:
                options = argparse.Namespace(engine=engine, mode=mode, verbose=False)
                results[mode, engine] = run.run_forked(name, define, options)
    pipe.send(results)


def in_new_process(*arguments):
    reader, writer = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(target=measure, args=(writer, *arguments))
    process.start()
    writer.close()
    try:
        return reader.recv()
    except EOFError:
        sys.exit(f"{arguments[0]} could not be built; `tests/zoo/run.py -v` shows why")
    finally:
        process.join()


def cells(result, *, shows_native=False):
    if result is None or result.status != "match":
        return [result.status if result else "", *[""] * (3 + shows_native)]
    native = [f"{result.native_share:.0%}"] * shows_native
    times = f"{result.first_ms:.0f}", f"{result.eager_ms / result.steady_ms:.1f}"
    return [result.counts.graphs, result.counts.breaks, *native, *times]


def totals(results):
    good = [result for result in results if result.status == "match"]
    return len(good), sum(result.counts.whole_graph for result in good)


def summary(mode, pairs):
    ours, theirs = zip(*pairs, strict=True)
    text = "{} on {} models from Paddle's libraries: {} match eager and {} are one graph.".format(
        {"train": "Training", "infer": "Inference"}[mode], len(ours), *totals(ours)
    )
    if gains := [r.eager_ms / r.steady_ms for r in ours if r.status == "match"]:
        text += f" A step is {geometric_mean(gains):.1f} times as fast as eager's."
    if all(theirs):
        text += " Under Paddle SOT, {} match and {} are one graph.".format(*totals(theirs))
    if ratios := [b.first_ms / a.first_ms for a, b in pairs if a.steady_ms and b and b.steady_ms]:
        text += f" Its first call takes {geometric_mean(ratios):.1f} times as long as sotd's."
    return figures.paragraph(text)


def report(mode, rows, options):
    pairs = [(row[mode, "sotd"], row.get((mode, "paddle"))) for row in rows]
    lines = ([f"`{a.name}`", *cells(a, shows_native=True), *cells(b)] for a, b in pairs)
    blocks = [summary(mode, pairs), figures.table(HEADER, lines)]
    if timed := [ours for ours, _ in pairs if ours.steady_ms and ours.counts.captured_ops]:
        share = fmean([r.native_share for r in timed], [r.counts.captured_ops for r in timed])
        blocks.append(f"Of all ops, {share:.1%} run in compiled code.")
    section = figures.Section(f"zoo-{mode}", f"./dev zoo --mode {mode}", blocks)
    figures.publish(section, options.write)
    failed = [ours for ours, _ in pairs if ours.status != "match" or ours.counts.fallbacks]
    for result in failed:
        print(run.row(result))
    return not failed


def main():
    parser = figures.argument_parser(__doc__)
    parser.add_argument("models", nargs="?", choices=FILES, default="zoo")
    parser.add_argument("-k", default="", metavar="SUBSTRING", help="select models by name")
    parser.add_argument("--mode", choices=["train", "infer"], help="by default, both")
    parser.add_argument("--alone", action="store_true", help="leave Paddle SOT out")
    options = parser.parse_args()
    if options.write and (options.models != "zoo" or options.k or options.alone):
        parser.error("the manual takes only whole sections: --write goes with --mode")
    modes = [options.mode] if options.mode else ["train", "infer"]
    engines = ["sotd"] if options.alone else ["sotd", "paddle"]
    rows = []
    for name, define in runpy.run_path(str(FILES[options.models]))["MODELS"].items():
        if options.k in name:
            rows.append(in_new_process(name, define, modes, engines))
            print(*map(run.row, rows[-1].values()), sep="\n", file=sys.stderr)
    if not rows:
        parser.error(f"no model has {options.k!r} in its name")
    verdicts = [report(mode, rows, options) for mode in modes]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
