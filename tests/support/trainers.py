"""Runs a trainer's script plainly and under sotd, and compares the two.

A script does not import sotd. It takes a folder, `on` or `off` for its own use of `to_static`, and
a number of steps. Each rank leaves its losses in that folder.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

STEPS = 20
_PATIENCE = 1800  # Seconds.


def _launcher(ranks, folder):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        master = f"127.0.0.1:{probe.getsockname()[1]}"
    flags = f"--master {master} --host 127.0.0.1 --nproc_per_node {ranks} --log_dir".split()
    return ["-m", "paddle.distributed.launch", *flags, folder]


def train(script, ranks=1, switch="off", steps=STEPS, sotd=(), **variables):
    """The losses of each rank, and the output. `sotd` is the command to run it under."""
    with tempfile.TemporaryDirectory(prefix="sotd-trainer-") as folder:
        python = [sys.executable, *(["-m", "sotd", *sotd] if sotd else [])]
        launcher = _launcher(ranks, folder) if ranks > 1 else []
        done = subprocess.run(
            [*python, *launcher, script, folder, switch, str(steps)],
            env=os.environ | {"PADDLE_DISTRI_BACKEND": "gloo", "HF_HUB_OFFLINE": "1"} | variables,
            capture_output=True,
            text=True,
            timeout=_PATIENCE,
        )
        assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
        files = (Path(folder, f"losses.{rank}.json") for rank in range(ranks))
        return [json.loads(file.read_text()) for file in files], done.stdout


def check(script, ranks=1):
    """With its switch off and on, it reaches eager's losses, on a compiled model and optimizer."""
    expected, _ = train(script, ranks)
    assert np.shape(expected) == (ranks, STEPS)
    for switch in "off", "on":
        settings = {"SOTD_WAIT": "1", "SOTD_BACKEND": "auto"}
        losses, output = train(script, ranks, switch, sotd=("explain", "--json"), **settings)
        np.testing.assert_allclose(losses, expected, rtol=2e-3)
        graphs = json.loads(output)["graphs"]
        model = ".forward" if switch == "on" else ".__call__"
        assert any(graph["native_ops"] and graph["function"].endswith(model) for graph in graphs)
        updates = [g for g in graphs if g["function"].endswith((".step", ".minimize"))]
        assert updates and all(graph["backend"] == "native" for graph in updates), updates
        assert not [op for graph in updates for op in graph["ops"] if op["refusal"]]
