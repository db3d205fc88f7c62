"""Times full-size models under sotd, ONNX Runtime, OpenVINO and Paddle Inference, on one thread.

All engines have the same weights, take and give NumPy arrays, and are checked against eager Paddle.
Each has a process of its own, and they take turns. A time is the median over the turns.
"""

import contextlib
import os
import sys
import tempfile
from statistics import geometric_mean

from tests.benchmarks import figures
from tests.benchmarks.figures import Section, number, paragraph, table
from tests.benchmarks.processes import Process, cold_caches, has_bfloat16
from tests.benchmarks.side_by_side import take_turns

MODELS = (
    "resnet50", "mobilenet_v2", "mobilenet_v3", "bert_1x32", "bert_4x128", "detector", "recogniser",
)  # fmt: skip
RIVALS = "ONNX Runtime", "OpenVINO"
IN_FLOAT32 = "Paddle Inference", *RIVALS, "sotd", "frozen"
IN_BFLOAT16 = "OpenVINO default", "frozen bfloat16"
# With oneDNN, Paddle Inference 3.3.1 raises at the interpolation of this model.
UNSUPPORTED = {("Paddle Inference", "detector")}
LARGEST_ERROR = 1e-3  # In float32, relative to the norm of the result.
TURNS = 11


def measure(model, engines):
    with cold_caches(), tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:

        def start(engine):
            arguments = sys.executable, engine, model, folder
            process = Process(*arguments, threads=1, script="inference_engines.py")
            stack.callback(process.close)
            return process

        start("eager").close()
        processes = {
            engine: start(engine) for engine in engines if (engine, model) not in UNSUPPORTED
        }
        for engine, process in processes.items():
            if engine in IN_FLOAT32 and not process.report["error"] < LARGEST_ERROR:
                sys.exit(f"{engine} is off by {process.report['error']:.1e} on {model}")
        times = take_turns(processes, TURNS)
        return {name: {"ms": times[name], **each.report} for name, each in processes.items()}


def comparison(rows, ours, rivals):
    gains = [min(row[each]["ms"] for each in rivals) / row[ours]["ms"] for row in rows.values()]
    return f"{geometric_mean(gains):.2f} times as fast (at least {min(gains):.2f})"


def section(rows, engines, name, command):
    rivals = [each for each in RIVALS if each in engines]
    peers = f"the faster of {' and '.join(rivals)}" if len(rivals) > 1 else rivals[0]
    summary = (
        f"Inference on {len(rows)} full-size models, against {peers} in float32: with default"
        f" settings sotd is {comparison(rows, 'sotd', rivals)}, and frozen"
        f" {comparison(rows, 'frozen', rivals)}. These are geometric means."
    )
    if IN_BFLOAT16[1] in engines:
        gain = comparison(rows, IN_BFLOAT16[1], IN_BFLOAT16[:1])
        summary += f" Frozen in bfloat16, it is {gain} against OpenVINO's default."

    def cells(key, spell):
        return (
            [f"`{model}`", *(spell(row[e][key]) if e in row else "fails" for e in engines)]
            for model, row in rows.items()
        )

    reports = next(iter(rows.values())).values()
    versions = dict(pair for each in reports for pair in each["versions"].items())
    blocks = [
        paragraph(summary),
        table(["Call, ms", *engines], cells("ms", number)),
        table(["Relative error", *engines], cells("error", "{:.0e}".format)),
        f"The peers are {', '.join(map(' '.join, versions.items()))}.",
    ]
    return Section(name, command, blocks)


def main():
    parser = figures.argument_parser(__doc__)
    parser.add_argument("-k", default="", metavar="SUBSTRING", help="select models by name")
    parser.add_argument(
        "--avx2",
        action="store_true",
        help="limit the engines to AVX2, and leave out ONNX Runtime, which has no such setting",
    )
    options = parser.parse_args()
    models = [model for model in MODELS if options.k in model]
    if not models or (options.write and (options.k or options.avx2)):
        parser.error(f"choose some of {MODELS}; --write takes no other option")
    engines = list(IN_FLOAT32)
    if options.avx2:
        os.environ.update(ONEDNN_MAX_CPU_ISA="AVX2", MKL_ENABLE_INSTRUCTIONS="AVX2")
        engines.remove("ONNX Runtime")
    elif has_bfloat16():
        engines += IN_BFLOAT16
    os.environ["PYTHONPATH"] = str(figures.ROOT / "build/engines")
    rows = {model: measure(model, engines) for model in models}
    figures.publish(section(rows, engines, "inference", "./dev bench inference"), options.write)


if __name__ == "__main__":
    main()
