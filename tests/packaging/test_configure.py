import os
import subprocess
import sys

from tests.support.workers import ROOT


def complaint(folder, *options, **variables):
    command = "cmake", "-S", ROOT, "-B", folder, f"-DPython_EXECUTABLE={sys.executable}", *options
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)
    assert done.returncode != 0
    return " ".join(done.stderr.split())


def test_all_missing_packages_are_named_at_once(tmp_path):
    hidden = (f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("spdlog", "SQLite3"))
    message = complaint(tmp_path, *hidden, PKG_CONFIG_LIBDIR=str(tmp_path))
    names = message.partition("apt-get install ")[2].split()
    assert {"libspdlog-dev", "libsqlite3-dev", "libprotobuf-dev", "libgrpc++-dev"} <= set(names)
    assert "libssl-dev" not in names


def test_a_missing_compiler_is_named(tmp_path):
    assert "apt-get install g++" in complaint(tmp_path, CXX="no-such-compiler")
