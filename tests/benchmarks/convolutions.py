"""Times each convolution of a model's compiled training step, in microseconds, by the profile.

The step runs whole, so weights come from memory as they do in training. Each figure is the best of
its runs, summed over the layers of one shape. Convolutions of 1 x 1 with stride 1 are matrix
products, and are left out.
"""

import argparse
import collections
import os
import re
import subprocess
import sys

STEPS = 15
PASSES = {
    "convolution": "forward",
    "convolution_image_gradient": "image gradient",
    "convolution_weight_gradient": "weight gradient",
}
SECTION = re.compile(r"sotd profile: .*, (\d+) runs")
TASK = re.compile(r" *(\S+) +\S+  (\[\S*\]) (convolution\w*) (.*)")


def train(options):
    import paddle

    import sotd

    model = sotd.to_static(getattr(paddle.vision.models, options.model)(), backend="native")
    images = paddle.randn([options.batch, 3, options.size, options.size])
    images.stop_gradient = False
    model(images).mean().backward()
    sotd.wait()
    for _ in range(STEPS):
        model(images).mean().backward()


def microseconds_by_task(profile):
    """For each pass, the time that each of its tasks takes in one step."""
    times = {name: collections.Counter() for name in PASSES.values()}
    runs = 0
    for line in profile.splitlines():
        if section := SECTION.fullmatch(line):
            runs = int(section[1])
        elif task := TASK.fullmatch(line):
            best, shape, primitive, rest = task.groups()
            times[PASSES[primitive]][f"{shape} from {rest}"] += float(best) * round(runs / STEPS)
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="resnet18", help="one of paddle.vision.models")
    parser.add_argument("--batch", type=int, default=4)
    parser.add_argument("--size", type=int, default=64)
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        train(options)
        return

    # A process prints its profile as it exits.
    command = [sys.executable, *sys.argv, "--worker"]
    environment = os.environ | {"SOTD_PROFILE": "1"}
    worker = subprocess.run(command, env=environment, stderr=subprocess.PIPE, text=True)
    if worker.returncode != 0:
        sys.exit(worker.stderr)
    for name, times in microseconds_by_task(worker.stderr).items():
        print(f"{times.total():9.0f}  {name}")
        for label, time in times.items():
            print(f"{time:9.0f}    {label}")


if __name__ == "__main__":
    main()
