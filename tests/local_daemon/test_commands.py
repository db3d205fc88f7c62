import json
import shutil
import signal
import sys
from pathlib import Path

import pytest

from sotd import _settings
from tests.local_daemon.harness import ONE_CALL, ONE_GRAPH, eventually
from tests.support.pythons import ROOT


def test_serve_status_stats_and_stop(home):
    assert "no daemon is running" in home.sotd("status", status=1).stderr
    daemon = home.start(sys.executable, "-m", "sotd", "serve", "--memory_mb=8")
    eventually(home.socket)
    assert f"process {daemon.pid}," in home.sotd("status").stdout
    assert "already listens" in home.sotd("serve", status=1).stderr

    home.run(ONE_CALL)
    home.run(ONE_CALL)
    stats = json.loads(home.sotd("stats", "--json").stdout)
    assert (stats["pid"], stats["translations"], stats["compilations"]) == (daemon.pid, 1, 0)
    frame = stats["caches"]["frame"]
    assert (frame["hits"], frame["misses"], frame["entries"]) == (1, 1, 1)
    assert frame["bytes"] > 0
    assert [stats["caches"]["sir"][name] for name in ("hits", "misses", "entries", "bytes")] == [
        0
    ] * 4
    assert "1 translations" in home.sotd("stats").stdout

    watcher = home.start(sys.executable, "-m", "sotd", "stats", "--json", "--watch")
    assert json.loads(watcher.stdout.readline())["pid"] == daemon.pid
    watcher.send_signal(signal.SIGINT)
    assert home.finish(watcher, 130).stderr == ""

    home.sotd("stop")
    assert daemon.poll() == 0


def test_a_daemon_at_an_address_of_its_own(home):
    address = f"unix:{home.scripts}/shared.sock"
    daemon = home.start(sys.executable, "-m", "sotd", "serve", "--listen", address)
    eventually((home.scripts / "shared.sock").exists)
    assert home.run(ONE_CALL, SOTD_ADDRESS=address)["translations"] == 1
    assert home.socket() is None
    home.sotd("stop", SOTD_ADDRESS=address)
    assert daemon.poll() == 0


def test_commands_do_not_import_paddle(home):
    home.run_worker("import sys, sotd.cli; assert 'paddle' not in sys.modules")


def test_a_cache_is_shipped_to_a_machine_without_a_compiler(home):
    home.run(ONE_GRAPH)
    archive = home.scripts / "warm.sotd"
    home.sotd("cache", "export", archive)
    listed = home.sotd("cache", "list").stdout.splitlines()
    assert {"frame", "variant", "graph", "replay", "native"} <= {line.split()[0] for line in listed}
    assert f"removed {len(listed)} entries" in home.sotd("cache", "clear").stdout
    home.sotd("stop")

    assert home.sotd("cache", "list").stdout == ""
    assert f"imported {len(listed)} entries" in home.sotd("cache", "import", archive).stdout
    assert home.socket() is None  # Those two left no daemon behind.
    report = home.run(ONE_GRAPH, SOTD_COMPILER="no-such-compiler")
    assert report["translations"] == 0
    assert report["native_ops"] == report["captured_ops"] > 0


def test_the_store_and_the_export_of_an_earlier_build_open_and_miss(home):
    fixtures = ROOT / "tests/cache/fixtures"
    home.path.mkdir(mode=0o700)
    shutil.copy(fixtures / "format-1.db", home.path / "cache.db")
    imported = home.sotd("cache", "import", fixtures / "export-1.sotd").stdout  # Of ONE_CALL.
    assert imported == "imported 3 entries\n"
    assert home.sotd("cache", "verify").stdout == "6 entries are sound\n"
    assert home.run(ONE_CALL)["translations"] == 1


def test_a_damaged_export_is_refused(home):
    home.run(ONE_CALL)
    archive = home.scripts / "warm.sotd"
    home.sotd("cache", "export", archive)
    whole = archive.read_bytes()
    for data, complaint in [
        (whole[:-4], "cut short"),
        (b"hello", "not written by"),
        (whole[:-5] + bytes([whole[-5] ^ 1]) + whole[-4:], "refused 1 damaged"),
    ]:
        archive.write_bytes(data)
        done = home.sotd("cache", "import", archive, status=1)
        assert complaint in done.stdout + done.stderr


def test_without_a_compiler_replay_serves_and_status_says_why(home):
    report = home.run(ONE_GRAPH, SOTD_COMPILER="no-such-compiler", SOTD_BACKEND="auto")
    assert report["captured_ops"] > report["native_ops"] == 0
    assert "no C++ compiler was found" in home.sotd("status").stdout


@pytest.mark.parametrize(
    ("flags", "variables", "name"),
    [
        (["--memory_mb=much"], {}, "memory_mb"),
        (["--listen", "localhost:1"], {}, "--listen"),
        ([], {"SOTD_COMPILE_LIMIT": "soon"}, "SOTD_COMPILE_LIMIT"),
        ([], {"SOTD_LOG_LEVEL": "loud"}, "SOTD_LOG_LEVEL"),
    ],
)
def test_a_bad_setting_stops_the_daemon_by_name(home, flags, variables, name):
    assert name in home.sotd("serve", *flags, status=1, **variables).stderr


def test_several_addresses(monkeypatch):
    monkeypatch.setenv("SOTD_ADDRESS", "one.test:1, unix:/a,b/sock,[::1]:2,unix:///c")
    expected = [("one.test", 1), Path("/a,b/sock"), ("::1", 2), Path("/c")]
    assert _settings.addresses() == expected
