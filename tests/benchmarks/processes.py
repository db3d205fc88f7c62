"""Starts contestant.py, and gives it caches that have seen no model."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path


class Process:
    """A contestant.py that has made its first call."""

    def __init__(self, python, *arguments, threads, script="contestant.py"):
        command = [python, Path(__file__).with_name(script), *arguments]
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


def has_bfloat16():
    return "avx512_bf16" in Path("/proc/cpuinfo").read_text()


def choose_precision(parser, options):
    """Acts on `--bfloat16`, for this process and those that it starts."""
    if options.bfloat16 and (options.write or not has_bfloat16()):
        parser.error("--bfloat16 needs a CPU with AVX-512 BF16, and does not go with --write")
    os.environ["SOTD_PRECISION"] = "bfloat16" if options.bfloat16 else "float32"


@contextlib.contextmanager
def cold_caches(but_peers_in=None):
    """A running daemon and caches for the peers' compilers, which have seen no model."""
    for name in "SOTD_ADDRESS", "SOTD_BACKEND", "SOTD_WAIT", "SOTD_CHECK":
        os.environ.pop(name, None)
    os.environ.update(SOTD_STRICT="1", GLOG_minloglevel="1", PYTHONWARNINGS="ignore")
    with tempfile.TemporaryDirectory(prefix="sotd-bench-") as folder:
        os.environ.update(
            SOTD_HOME=f"{folder}/sotd",
            TORCHINDUCTOR_CACHE_DIR=f"{but_peers_in or folder}/torch",
            JAX_COMPILATION_CACHE_DIR=f"{but_peers_in or folder}/jax",
        )
        start = "import paddle, sotd; sotd.to_static(paddle.nn.Tanh())(paddle.ones([1]))"
        try:
            subprocess.run([sys.executable, "-c", start], check=True)
            yield
        finally:
            subprocess.run([sys.executable, "-m", "sotd", "stop"], capture_output=True)
