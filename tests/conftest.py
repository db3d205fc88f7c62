"""Every test runs strictly, against a daemon with a home of its own."""

import faulthandler
import json
import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from tests.support import needs, workers

PATIENCE = 120  # Seconds. Generous, since the machine may be busy.

# Here and in no hook, since the other conftest.py files import sotd before any hook runs.
needs.target("sotd_package")


def pytest_addoption(parser):
    parser.addoption("--own-python", action="store_true", help="leave out the other Pythons")


def pytest_collection_modifyitems(config, items):
    def version_of(item):
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        return parameters.get("version", workers.OWN_VERSION)

    if config.getoption("--own-python"):
        items[:] = [item for item in items if version_of(item) == workers.OWN_VERSION]


def pytest_configure():
    # A shell makes its background jobs ignore Ctrl-C, and some tests send it.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    # Paddle has replaced pytest's handler by now, with one whose trace is captured and so lost.
    faulthandler.disable()
    faulthandler.enable(os.dup(sys.__stderr__.fileno()))


class Home:
    """A SOTD_HOME, and processes that use it. Keyword arguments set environment variables."""

    def __init__(self, path, scripts):
        self.path = Path(path)
        self.scripts = Path(scripts)
        self.variables = {}
        self._processes = []

    def environment(self, **variables):
        merged = os.environ | {"SOTD_HOME": self.path} | self.variables | variables
        return {name: str(value) for name, value in merged.items() if value is not None}

    def start(self, *command, **variables):
        """Starts a program with pipes on all three streams. It is killed after the test."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(command, env=self.environment(**variables), text=True, **pipes)
        self._processes.append(process)
        return process

    def script(self, source):
        path = self.scripts / f"worker_{len(self._processes)}.py"
        path.write_text(textwrap.dedent(source))
        return path

    def start_worker(self, source, *arguments, **variables):
        return self.start(sys.executable, self.script(source), *map(str, arguments), **variables)

    def finish(self, process, status=0):
        stdout, stderr = process.communicate(timeout=PATIENCE)
        assert status in (None, process.returncode), f"{stdout}\n{stderr}\n{self.log()}"
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def run_worker(self, source, *arguments, **variables):
        """Runs a script, which must succeed, and returns its CompletedProcess."""
        return self.finish(self.start_worker(source, *arguments, **variables))

    def sotd(self, *arguments, status=0, **variables):
        process = self.start(sys.executable, "-m", "sotd", *map(str, arguments), **variables)
        return self.finish(process, status)

    def stats(self):
        return json.loads(self.sotd("stats", "--json").stdout)

    def log(self):
        path = self.path / "daemon.log"
        return path.read_text() if os.path.exists(path) else ""

    def kill_processes(self):
        for process in self._processes:
            with process:
                process.kill()

    def close(self):
        self.kill_processes()
        if os.path.exists(self.path / "daemon.log"):
            self.sotd("stop", status=None, SOTD_ADDRESS=None)


@pytest.fixture(scope="session", autouse=True)
def session_home(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("home"), tmp_path_factory.mktemp("scripts"))
    with pytest.MonkeyPatch.context() as patch:
        for name in ("ADDRESS", "DISABLE"):
            patch.delenv(f"SOTD_{name}", raising=False)
        patch.setenv("SOTD_HOME", str(home.path))
        patch.setenv("SOTD_STRICT", "1")
        patch.setenv("SOTD_TIMEOUT", str(PATIENCE))
        yield home
        home.close()


@pytest.fixture
def fresh_home(tmp_path, monkeypatch):
    """An empty home with no daemon yet, for this process and for those that the test starts."""
    home = Home(tmp_path / "home", tmp_path)
    monkeypatch.setenv("SOTD_HOME", str(home.path))
    yield home
    home.close()
