"""How a daemon starts and ends, and what a worker does without one."""

import os
import shutil
import signal
import types

import pytest

from sotd._daemon import backoff, control, fingerprints, local
from tests.local_daemon.harness import LENIENT, MANY_CALLS, ONE_CALL, ONE_GRAPH, eventually


def test_racing_workers_start_one_daemon_that_outlives_them(home):
    script = 'join(*[fork(lambda: (check("x + 1", 1), report())) for _ in range(16)])'
    reports = home.worker(script).reports()
    assert sum(report["translations"] for report in reports) == 1
    assert home.log().count("listens at") == 1
    assert os.getsid(home.stats().pid) != os.getsid(0)


def test_an_idle_daemon_exits(home):
    home.run(ONE_CALL, SOTD_IDLE_EXIT="1s")
    eventually(lambda: "since it is idle" in home.log() and not home.socket())


def test_a_daemon_exits_when_its_home_is_deleted(home):
    worker = home.worker('check("x + 1", 1); pause(); check("x + 2", 1); report()')
    worker.paused()
    pid = home.stats().pid
    shutil.rmtree(home.path)
    eventually(lambda: control.has_exited(pid))
    assert worker.report()["translations"] == 2


@pytest.mark.parametrize(
    ("variables", "reason"),
    [
        ({"SOTD_MEMORY_MB": "much"}, "could not be started: sotd-server: SOTD_MEMORY_MB"),
        ({"SOTD_ADDRESS": "unix:{}/absent.sock"}, "no daemon listens at"),
    ],
)
def test_no_daemon_costs_one_warning(home, variables, reason):
    variables = {name: value.format(home.scripts) for name, value in variables.items()}
    report = home.run(MANY_CALLS, **LENIENT, **variables)
    (warning,) = report["warnings"]
    assert reason in warning
    assert "repeatable" not in warning
    assert report["fallbacks"] == 5
    assert reason in home.finish(home.worker(ONE_CALL, **variables).process, 1).stderr


def test_losing_the_daemon_ends_a_repeatable_run(home):
    address = f"unix:{home.scripts}/absent.sock"
    (warning,) = home.run(ONE_CALL, SOTD_ADDRESS=address, SOTD_WAIT=1, **LENIENT)["warnings"]
    assert "no longer repeatable" in warning


def test_losing_the_daemon_in_a_compilation_ends_a_repeatable_run(home):
    daemon = home.serve(f"--compiler={home.gated_compiler()}")
    worker = home.worker(ONE_GRAPH, SOTD_ADDRESS=f"unix:{home.socket()}", SOTD_WAIT=1, **LENIENT)
    eventually((home.scripts / "started").exists)
    daemon.kill()
    report = worker.report()
    (warning,) = report["warnings"]
    assert "no longer repeatable" in warning
    assert report["captured_ops"] > report["native_ops"] == 0


def test_a_worker_goes_back_to_a_daemon_that_returns(home):
    address = f"unix:{local.choose_socket(home.path)}"
    script = """
        f = check("x + 1", 1)
        pause()
        while not sotd.stats().translations:
            assert f(1) == 2
        report()
    """
    worker = home.worker(script, SOTD_ADDRESS=address, **LENIENT)
    assert worker.paused()["fallbacks"] == 1
    home.serve()
    assert len(worker.report()["warnings"]) == 1


def test_sigterm_drains_and_makes_way_at_once(home):
    daemon = home.serve("--drain_limit=2m")
    worker = home.worker(f"with pausing_in_translation(): {ONE_CALL}")
    worker.paused()
    daemon.send_signal(signal.SIGTERM)
    eventually(lambda: not home.socket())
    home.run('check("x - 1", 1); report()')
    assert daemon.poll() is None
    assert worker.report()["translations"] == 1
    assert daemon.wait() == 0
    assert home.run(ONE_CALL)["translations"] == 0


def test_a_daemon_of_another_build_is_not_in_the_way(home):
    binary = local.SERVER.read_bytes()
    at = binary.index(fingerprints.NOTE) + len(fingerprints.NOTE)
    older = home.scripts / "older-server"
    older.write_bytes(binary[:at] + bytes(20) + binary[at + 20 :])
    older.chmod(0o700)
    daemon = home.start(older)
    socket = home.path / f"daemon-{'0' * 16}.sock"
    eventually(socket.exists)

    assert home.run(ONE_CALL, SOTD_ADDRESS=f"unix:{socket}")["translations"] == 1
    assert home.run(ONE_CALL)["translations"] == 1
    assert home.stats().pid != daemon.pid
    assert home.sotd("stop").stdout.count("stopped") == 2


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ("import importlib.util; importlib.util.MAGIC_NUMBER = b'\\x61\\x0d\\r\\n'", "3.10"),
        ("service_pb2.PROTOCOL_CURRENT = 999", "install the same release"),
    ],
)
def test_a_worker_that_cannot_be_served_is_told_why(home, change, reason):
    (warning,) = home.run(f"{change}\n{MANY_CALLS}", **LENIENT)["warnings"]
    assert reason in warning


@pytest.mark.parametrize("limit", ["SOTD_FUNCTION_LIMIT", "SOTD_PROCESS_LIMIT"])
def test_time_limits_can_be_set_and_turned_off(home, limit):
    report = home.run(MANY_CALLS, **{limit: 1e-9}, **LENIENT)
    (warning,) = report["warnings"]
    assert limit in warning
    assert report["translations"] == 0
    assert home.run(MANY_CALLS, **{limit: 0})["translations"] == 5


def test_the_back_off_grows_up_to_a_cap(monkeypatch):
    monkeypatch.setattr(backoff, "time", types.SimpleNamespace(monotonic=lambda: 0.0))
    attempts, pauses = backoff.Backoff(), []
    for wasted_seconds in [0] * 8 + [2, 3600]:
        attempts.fail(wasted_seconds)
        pauses.append(attempts.remaining())
    assert pauses == [0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 5, 5, 8, 30]
    attempts.clear()
    assert attempts.remaining() == 0
