"""Times a captured optimizer against a stream of its bytes, and measures each job's peak memory."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np
import paddle

import sotd
from tests.benchmarks import figures
from tests.jobs.run import jobs_in
from tests.zoo_extras.homes import empty_daemon

JOB_FILES = [figures.ROOT / f"tests/jobs/{name}.py" for name in ("training", "everyday")]
WARM_UP_STEPS, TURNS = 4, 21
ARRAYS = 4  # A gradient, a weight and two moments.
PASSES = 1 + 2 * ARRAYS  # The norm reads the gradient. The update reads and writes all.


class AdamW:
    def __init__(self, capture: Callable[[Callable[[], None]], Callable[[], None]]) -> None:
        self.weights = [p for p in paddle.vision.models.resnet18().parameters() if p.trainable]
        clip = paddle.nn.ClipGradByGlobalNorm(1.0)
        optimizer = paddle.optimizer.AdamW(1e-4, parameters=self.weights, grad_clip=clip)

        def update() -> None:
            optimizer.step()
            optimizer.clear_grad()

        self.update = capture(update)

    def fill_gradients(self) -> None:
        sum(weight.square().sum() for weight in self.weights).backward()


class Stream:
    """Moves the bytes of an update, with next to no arithmetic."""

    def __init__(self, elements: int) -> None:
        self.arrays = [np.ones(elements, "float32") for _ in range(ARRAYS)]

    def fill_gradients(self) -> None:
        self.arrays[0] += self.arrays[1]

    def update(self) -> None:
        self.arrays[0].max()
        for array in self.arrays:
            np.negative(array, out=array)


def milliseconds(contestant: AdamW | Stream) -> float:
    contestant.fill_gradients()
    start = time.perf_counter()
    contestant.update()
    return (time.perf_counter() - start) * 1e3


def step_blocks() -> list[str]:
    paddle.base.core.set_num_threads(1)
    captured = AdamW(lambda update: sotd.to_static(update, backend="native"))
    elements = sum(int(weight.size) for weight in captured.weights)
    contestants = {"eager": AdamW(lambda f: f), "native": captured, "stream": Stream(elements)}
    for _ in range(WARM_UP_STEPS):
        for each in contestants.values():
            milliseconds(each)
        sotd.wait()
    turns = [[milliseconds(each) for each in contestants.values()] for _ in range(TURNS)]
    times = dict(zip(contestants, map(median, zip(*turns, strict=True)), strict=True))
    megabytes = PASSES * 4 * elements / 1e6
    summary = figures.paragraph(
        f"An update of {elements / 1e6:.1f} million weights takes"
        f" {times['native'] / times['stream']:.2f} times as long as streaming its"
        f" {megabytes:.0f} MB."
    )
    rows = ([name, figures.number(ms), f"{megabytes / ms:.1f}"] for name, ms in times.items())
    return [summary, figures.table(["Update", "Time, ms", "GB/s"], rows)]


def memory_of(file: Path, name: str, *runner: str) -> dict[str, float]:
    command = [sys.executable, *runner, Path(__file__).with_name("job_memory.py"), file, name]
    environment = os.environ | {"OMP_NUM_THREADS": "1", "PYTHONWARNINGS": "ignore"}
    return json.loads(subprocess.check_output(command, env=environment))


def memory_blocks(jobs: list[tuple[Path, str]]) -> list[str]:
    rows, excesses = [], []
    for file, name in jobs:
        plain, captured = memory_of(file, name), memory_of(file, name, "-m", "sotd", "run")
        cells = (f"{each[key]:.1f}" for key in ("peak", "growth") for each in (plain, captured))
        rows.append([f"`{name}`", *cells, f"{captured['compiled_ops']:,}"])
        excesses.append(captured["peak"] - plain["peak"])
    summary = figures.paragraph(
        f"Under `sotd run`, {sum(each <= 0 for each in excesses)} of {len(jobs)} jobs peak no"
        f" higher than under `python`. The difference goes from {min(excesses):+.1f} to"
        f" {max(excesses):+.1f} MB."
    )
    header = "Memory, MB", "Peak: `python`", "`sotd run`", "Growth: `python`", "`sotd run`"
    return [summary, figures.table([*header, "Compiled ops"], rows)]


def main() -> None:
    parser = figures.argument_parser(__doc__)
    parser.add_argument("--part", choices=["step", "memory"], help="by default, both")
    parser.add_argument("-k", default="", metavar="SUBSTRING", help="select jobs by name")
    options = parser.parse_args()
    jobs = [(file, name) for file in JOB_FILES for name in jobs_in(str(file)) if options.k in name]
    if not jobs:
        parser.error(f"no job has {options.k!r} in its name")
    if options.k and options.write:
        parser.error("the manual takes only whole sections: --write does not go with -k")
    parts = {"step": step_blocks, "memory": lambda: memory_blocks(jobs)}
    with empty_daemon():
        for part in [options.part] if options.part else parts:
            command = f"./dev bench update --part {part}"
            section = figures.Section(f"update-{part}", command, parts[part]())
            figures.publish(section, options.write)


if __name__ == "__main__":
    main()
