"""What a second thread gains on the `native` back end.

A host moves virtual cores about, at times onto one real core, for seconds on end. So a process with
one thread and one with two take turns for long. The table has the least gain among the models.
"""

import contextlib
import os
import sys
import time
from statistics import median

from tests.benchmarks import figures
from tests.benchmarks.processes import Process, cold_caches

MODELS = ("decoder", "resnet18")
MODES = {"train": "Training", "infer": "Inference"}
SECONDS = 30


def gains(model, mode):
    """By the best steps, and by the median ones."""

    def start(threads):
        return contextlib.closing(Process(sys.executable, "native", model, mode, threads=threads))

    with cold_caches(), start(1) as one, start(2) as two:
        turns, end = [], time.monotonic() + SECONDS
        while time.monotonic() < end:
            turns.append((median(one.ask("turn")), median(two.ask("turn"))))
    alone, shared = zip(*turns, strict=True)
    return min(alone) / min(shared), median(alone) / median(shared)


def main():
    parser = figures.argument_parser(__doc__)
    options = parser.parse_args()
    if len(os.sched_getaffinity(0)) < 2:
        parser.error("this needs two cores")
    rows = []
    for mode, title in MODES.items():
        by_statistic = zip(*(gains(model, mode) for model in MODELS), strict=True)
        rows.append([title, *(f"{min(each):.2f}" for each in by_statistic)])
    blocks = [figures.table(["Speed-up", "By the best steps", "By the median steps"], rows)]
    figures.publish(figures.Section("threads", "./dev bench threads", blocks), options.write)


if __name__ == "__main__":
    main()
