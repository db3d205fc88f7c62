"""Runs one job of tests/jobs for update.py, and prints its memory: job_memory.py FILE NAME"""

import json
import os
import sys
from pathlib import Path

import footprint

sys.path.insert(0, str(Path(__file__).parents[1] / "jobs"))

import paddle
from run import jobs_in

STEPS = 12  # Before the compiled kernels are waited for, and as many after.


def main(file: str, name: str) -> None:
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    sotd = sys.modules.get("sotd")  # `sotd run` has imported it.
    if sotd is None:
        paddle.jit.to_static = lambda target: target
    paddle.seed(0)
    step = jobs_in(file)[name]()
    peak_of_building = footprint.resident("VmHWM")
    footprint.start_new_peak()
    built = footprint.resident("VmRSS")
    for index in range(2 * STEPS):
        if sotd and index == STEPS:
            sotd.wait()
        step(index)
    peak = footprint.resident("VmHWM")
    report = {"peak": max(peak_of_building, peak), "growth": peak - built}
    if sotd:
        before = sotd.stats().native_ops
        step(2 * STEPS)
        report["compiled_ops"] = sotd.stats().native_ops - before
    print(json.dumps(report), file=replies)


if __name__ == "__main__":
    main(*sys.argv[1:])
