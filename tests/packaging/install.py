"""Installs a wheel, or this checkout's HEAD through git, into a new environment, and uses it there.

usage: install.py WHEEL | git. It takes minutes, so only `./dev test-install` runs it.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# The oldest protobuf that Paddle allows, and an old NumPy. Installing sotd must leave both alone.
USERS_PACKAGES = ("paddlepaddle==3.3.1", "protobuf==3.20.2", "numpy==1.26.4", "setuptools")
RUNTIME = {"libc.so.6", "libm.so.6", "libgcc_s.so.1", "libstdc++.so.6"}


def run(*command):
    print("==", *command, flush=True)
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    assert done.returncode == 0, done.stdout
    return done.stdout


def check_files(package):
    assert (package / "py.typed").exists()
    assert list(package.parent.glob("sotd-*.dist-info/licenses/LICENSE"))
    assert list(package.glob("bin/lib/licenses/libgrpc*"))
    found = re.findall(r"(\S+) => (\S+)", run("ldd", package / "bin" / "sotd-server"))
    outside = {name for name, path in found if not Path(path).resolve().is_relative_to(package)}
    assert outside <= RUNTIME < {name for name, _ in found}, outside


def check_use(venv):
    sotd = venv / "bin" / "sotd"
    for example in "train.py", "unchanged.py":
        shutil.copy(ROOT / "examples" / example, example)
    try:
        print(run(sotd, "doctor"))
        print(trained := run(venv / "bin" / "python", "train.py", "--steps", "5"))
        assert re.search(r"native +[1-9]", trained)
        report = json.loads(run(sotd, "explain", "--json", "--html", "page.html", "unchanged.py"))
        assert report["graphs"][0]["backend"] == "native"
    finally:
        run(sotd, "stop")


def main(source):
    requirement = f"git+{ROOT.as_uri()}" if source == "git" else Path(source).resolve()
    with tempfile.TemporaryDirectory(prefix="sotd-install-") as folder:
        os.chdir(folder)
        for name in "PYTHONPATH", "SOTD_ADDRESS", "SOTD_BACKEND":
            os.environ.pop(name, None)
        os.environ.update(SOTD_HOME=f"{folder}/home", SOTD_STRICT="1", SOTD_TIMEOUT="120")
        venv = Path(folder, "venv").resolve()
        run(sys.executable, "-m", "venv", venv)
        pip = venv / "bin" / "pip"
        run(pip, "install", "--no-compile", *USERS_PACKAGES)
        before = set(run(pip, "freeze").splitlines())
        run(pip, "install", requirement)
        assert before <= set(run(pip, "freeze").splitlines()), "a package was replaced"
        check_files(next(venv.glob("lib/*/site-packages/sotd")))
        check_use(venv)
    print(f"{requirement} installs and runs")


if __name__ == "__main__":
    main(*sys.argv[1:])
