"""Drives workers and daemons from a test."""

import contextlib
import json
import os
import signal
import textwrap
import time
from pathlib import Path

from sotd._daemon import DaemonError, control, local
from tests.support.pythons import ROOT

PRELUDE = """
import os, sys, threading, time
import sotd
from tests.local_daemon.worker import *
keep_warnings()
"""
# Workers that need no graph leave Paddle out, which makes them ten times as quick.
ONE_CALL = 'check("x * 2 + 1", 20); report()'
MANY_CALLS = """
for n in range(5):
    check(f"x + {n}", 1)
    time.sleep(0.06)
report()
"""
ONE_GRAPH = """
import paddle
x = paddle.rand([8, 8])
f = check("(x * 2 + 1).tanh()", x)
sotd.wait()
assert_same(f(x), (x * 2 + 1).tanh())
report()
"""
LENIENT = {"SOTD_STRICT": 0}


def eventually(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return result


class Worker:
    def __init__(self, home, process):
        self.home, self.process = home, process

    def paused(self):
        """The report of its next `pause`."""
        line = self.process.stdout.readline()
        assert line, self.process.stderr.read()
        return json.loads(line)

    def resume(self):
        self.process.stdin.write("\n")
        self.process.stdin.flush()

    def reports(self):
        """Lets it finish. It must succeed, and print nothing else."""
        done = self.home.finish(self.process)
        assert done.stderr == "", done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    def report(self):
        return self.reports()[-1]


class Harness:
    """The `fresh_home`, for scripts that use worker.py."""

    def __init__(self, home):
        self._home = home
        path = os.pathsep.join(filter(None, (str(ROOT), os.environ.get("PYTHONPATH"))))
        home.variables |= {"PYTHONPATH": path, "SOTD_BACKEND": "native", "GLOG_minloglevel": 2}

    def __getattr__(self, name):
        return getattr(self._home, name)

    def source(self, body):
        return PRELUDE + textwrap.dedent(body)

    def worker(self, body, *arguments, **variables):
        return Worker(self, self.start_worker(self.source(body), *arguments, **variables))

    def run(self, body, *arguments, **variables):
        return self.worker(body, *arguments, **variables).report()

    def move_to(self, path):
        self._home.path = self.path.rename(path)

    def socket(self):
        return local.find_socket(self.path)

    def stats(self):
        if (socket := self.socket()) is None:
            raise control.absent()
        return control.stats(socket)

    def serve(self, *flags, **variables):
        """Starts a daemon in the foreground."""
        command = local.command(self.path, local.choose_socket(self.path))
        process = self.start(*command, "--log_level=warning", *flags, **variables)
        eventually(self.socket)
        return process

    def successor_of(self, pid):
        """A condition that gives the process id of the next daemon."""

        def successor():
            with contextlib.suppress(DaemonError, OSError):
                found = self.stats().pid
                return found != pid and found

        return successor

    def kill_daemon(self):
        pid = self.stats().pid
        os.kill(pid, signal.SIGKILL)
        eventually(lambda: control.has_exited(pid) and not self.socket())

    def compiler(self, script):
        """A stand-in that runs `script`, then the real compiler."""
        path = Path(self.scripts, "compiler")
        path.write_text(f'#!/bin/sh\ncd "{self.scripts}"\n{script}\nexec c++ "$@"\n')
        path.chmod(0o700)
        return path

    def gated_compiler(self):
        """One that makes the file `started`, then waits for `go`."""
        return self.compiler("touch started; while [ ! -e go ]; do sleep 0.02; done")
