import os
import shlex
import subprocess
import sys

import pytest

from sotd._daemon import local
from tests.local_daemon.harness import LENIENT, ONE_CALL, ONE_GRAPH, Worker
from tests.support import needs

FILL = 'head -c 9M /dev/zero >"$SOTD_HOME/filler" 2>/dev/null;'


@pytest.fixture(autouse=True)
def spare_folder(home, monkeypatch):
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(home.scripts))


def run_mounted(home, mount, *steps):
    """Runs shell steps with a disk mounted on the home, where nobody else can see it."""
    isolated = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*isolated, "true"], capture_output=True).returncode != 0:
        pytest.skip("this user may not make a mount namespace")
    home.path.mkdir()
    stop = f"""trap '{sys.executable} -m sotd stop >/dev/null; umount -l "$SOTD_HOME"' EXIT"""
    script = "\n".join([f'{mount} "$SOTD_HOME" || exit', stop, *steps])
    return Worker(home, home.start(*isolated, "sh", "-c", script)).reports()


def run_on_disk(home, options, *steps):
    return run_mounted(home, f"mount -t tmpfs -o size=8M,mode=700,{options} none", *steps)


def step(home, body):
    return shlex.join([sys.executable, "-c", home.source(body)]) + " || exit"


def test_a_long_path_with_spaces(home):
    path = home.scripts / ("a long name, 100% " * 10) / ("ü?#" * 50)
    try:
        assert home.run(ONE_CALL, SOTD_HOME=path)["warnings"] == []
    finally:
        assert "stopped" in home.sotd("stop", SOTD_HOME=path).stdout
    assert (path / "cache.db").stat().st_mode & 0o077 == path.stat().st_mode & 0o077 == 0


def test_a_noexec_home_runs_native_code(home):
    (report,) = run_on_disk(home, "noexec", step(home, ONE_GRAPH))
    assert report["native_ops"] > 0
    assert report["warnings"] == []


@pytest.mark.parametrize(("options", "preparation"), [("ro", ""), ("rw", FILL)])
def test_a_read_only_or_full_home_works_from_memory(home, options, preparation):
    first, second = run_on_disk(home, options, preparation, *[step(home, ONE_CALL)] * 2)
    assert (first["translations"], second["translations"]) == (1, 0)
    (warning,) = first["warnings"]
    assert "in memory only" in warning


def test_a_disk_that_fills_up_and_is_freed(home):
    calls = [step(home, f'check("x + {n}", 1); report()') for n in range(3)]
    free = 'rm "$SOTD_HOME/filler"'
    verify = f"{sys.executable} -m sotd cache verify >/dev/null"
    # The log's first block has room for the complaint, and for no flood of them.
    keep_log = f'cp "$SOTD_HOME/daemon.log" {home.scripts}'
    reports = run_on_disk(home, "rw", calls[0], FILL, calls[1], free, calls[2], verify, keep_log)
    assert [len(report["warnings"]) for report in reports] == [0, 1, 0]
    assert "disk is full" in reports[1]["warnings"][0]
    assert (home.scripts / "daemon.log").read_text().count("disk is full") == 1


@pytest.mark.skipif(not os.access("/dev/fuse", os.W_OK), reason="this user may not use FUSE")
def test_a_home_on_a_network_disk_works_from_memory(home):
    """It is FUSE, as with sshfs or a mounted bucket."""
    share = home.scripts / "share"
    share.mkdir(mode=0o700)
    bindfs = needs.program("bindfs", package="bindfs")
    mount = f"{bindfs} --no-allow-other {share}"
    first, second = run_mounted(home, mount, *[step(home, ONE_CALL)] * 2)
    assert (first["translations"], second["translations"]) == (1, 0)
    assert "is on a network disk" in first["warnings"][0]
    assert [path.name for path in share.iterdir()] == ["daemon.log"]


def assert_refused(home, reason, **variables):
    report = home.run(ONE_CALL, **LENIENT, **variables)
    (warning,) = report["warnings"]
    assert reason in warning
    assert report["translations"] == 0


def test_a_home_that_others_can_write_is_refused(home):
    home.path.mkdir()
    home.path.chmod(0o777)
    assert_refused(home, "other users can write")
    assert "other users can write" in home.finish(home.start(local.SERVER), 1).stderr
    assert list(home.path.iterdir()) == []


def test_a_socket_that_others_can_write_is_refused(home):
    home.serve()
    socket = home.socket()
    socket.chmod(0o777)
    assert_refused(home, "other users can write")
    assert_refused(home, "other users can write", SOTD_ADDRESS=f"unix:{socket}")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_what_another_user_owns_is_refused(home):
    home.serve()
    os.chown(home.socket(), 12345, -1)
    assert_refused(home, "sock is refused: it belongs to another user")
    os.chown(home.path, 12345, -1)
    assert_refused(home, "home is refused: it belongs to another user")
    assert "another user" in home.finish(home.start(local.SERVER), 1).stderr
