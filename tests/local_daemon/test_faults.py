"""Daemons that die or freeze, stores that rot, and compilers that fail."""

import contextlib
import os
import random
import select
import signal
import socket
import sqlite3
import time

import pytest

from sotd import cli
from sotd._daemon import control
from tests.local_daemon.harness import LENIENT, ONE_CALL, ONE_GRAPH, eventually

KILLS = int(os.environ.get("SOTD_TEST_KILLS", "8"))

LOAD = """
import itertools, random, select
from pathlib import Path
import paddle
from sotd._capture import translation
from tests.local_daemon.waits import Meter

def expression(number):
    return f"(x * {number}).sin() + x"

def work():
    x, calls, meter = paddle.rand([4, 4]), [], Meter()
    for count in itertools.count():
        if select.select([sys.stdin], [], [], 0.005)[0]:
            return report(waited=meter.longest_silence, calls=2 * count)
        Path(sys.argv[1], str(os.getpid())).write_text("")
        translation.reset()  # Backing off would take the load away.
        plain = define(expression(random.SystemRandom().randrange(2 + count)))
        calls = [*calls[-20:], (sotd.to_static(plain), plain)]
        for captured, plain in (calls[-1], random.choice(calls)):
            meter.silence = 0
            assert_same(captured(x), plain(x))

join(*[fork(work) for _ in range(3)])
"""


def check_longest_wait(reports, timeout):
    longest = max(report["waited"] for report in reports)
    calls = sum(report.get("calls", 1) for report in reports)
    print(f"\nof {calls} calls, none waited over {longest:.3f} s, with a timeout of {timeout} s")
    assert 0 < longest <= timeout + 1e-9


def test_killing_the_daemon_under_load_hurts_no_worker(home):
    home.run(ONE_GRAPH)
    load = home.worker(LOAD, home.scripts, SOTD_TIMEOUT=5, **LENIENT)
    eventually(lambda: home.stats().translations > 1)
    pid = home.stats().pid
    for _ in range(KILLS):
        time.sleep(random.uniform(0, 0.6))
        os.kill(pid, signal.SIGKILL)
        pid = eventually(home.successor_of(pid))
        assert cli.main(["cache", "verify"]) == 0
    reports = load.reports()
    check_longest_wait(reports, timeout=5)
    assert [len(report["warnings"]) <= 1 for report in reports] == [True] * 3
    assert "damaged" not in home.log()

    home.kill_daemon()
    report = home.run(ONE_GRAPH)
    assert (report["translations"], home.stats().compilations) == (0, 0)
    assert report["native_ops"] == report["captured_ops"]


def test_freezing_the_daemon_under_load_holds_up_no_worker(home):
    marks = home.scripts / "marks"
    marks.mkdir()

    def await_a_round_of_each_worker():
        for _ in range(2):  # The first mark may be of a round that was under way.
            for mark in marks.iterdir():
                mark.unlink()
            eventually(lambda: len(os.listdir(marks)) == 3)

    daemon = home.serve("--log_level=error")
    load = home.worker(LOAD, marks, SOTD_TIMEOUT=0.3, **LENIENT)
    eventually(lambda: home.stats().translations > 1)
    for _ in range(KILLS):
        time.sleep(random.uniform(0, 0.3))
        daemon.send_signal(signal.SIGSTOP)
        await_a_round_of_each_worker()
        daemon.send_signal(signal.SIGCONT)
        before = home.stats().translations
        eventually(lambda before=before: home.stats().translations > before)
    reports = load.reports()
    check_longest_wait(reports, timeout=0.3)
    assert [len(report["warnings"]) for report in reports] == [1] * 3
    assert cli.main(["cache", "verify"]) == 0


def test_a_frozen_daemon_costs_one_timeout(home):
    daemon = home.serve()
    script = """
        known = check("x + 1", 1)
        os.environ["SOTD_TIMEOUT"] = "1"
        pause()
        later = [check(f"x * {n}", 1) for n in range(20)]
        assert known(1) == 2
        pause()
        while sotd.stats().translations == 1:
            assert later[7](1) == 7
        report()
    """
    worker = home.worker(script, **LENIENT)
    before = worker.paused()
    daemon.send_signal(signal.SIGSTOP)
    worker.resume()
    frozen = worker.paused()
    daemon.send_signal(signal.SIGCONT)
    assert (frozen["fallbacks"], frozen["round_trips"]) == (20, before["round_trips"] + 1)
    (warning,) = worker.report()["warnings"]
    assert "did not answer within 1 s" in warning


@pytest.mark.parametrize("fault", ["frozen", "slow to start"])
def test_the_misses_of_one_long_call_share_one_timeout(home, fault):
    script = """
        from sotd._capture import translation
        from sotd._daemon import local
        from tests.local_daemon.waits import Meter

        def outlast_the_back_off():
            translation.reset()

        def outer():
            for n in range(4):
                outlast_the_back_off()
                check(f"x + {n}", 1)

        if sys.argv[1] == "slow to start":  # It then seems to have started, and to be gone at once.
            local.command = lambda *_: ["sh", "-c", "sleep 0.2"]
        meter = Meter()
        sotd.to_static(outer)()
        report(waited=meter.longest_silence)
    """
    if fault == "frozen":
        daemon = home.serve()
        daemon.send_signal(signal.SIGSTOP)
    report = home.run(script, fault, SOTD_TIMEOUT=0.5, **LENIENT)
    if fault == "frozen":
        daemon.send_signal(signal.SIGCONT)
    check_longest_wait([report], timeout=0.5)
    assert report["fallbacks"] == 5


def test_a_queue_of_compilations_shares_one_timeout(home):
    daemon = home.serve(f"--compiler={home.gated_compiler()}", "--drain_limit=1ms")
    script = """
        import paddle
        from sotd._backends import graphs

        graphs._MOST_THREADS = 0
        for n in range(3):
            check(f"x.exp() * {n + 2}", paddle.ones([2]))
        pause()
        os.environ["SOTD_TIMEOUT"] = "0.2"
        graphs._MOST_THREADS, attempts = 1, [graphs._attempt]
        graphs._attempt = lambda job: attempts.pop()(job) if attempts else time.sleep(3600)
        assert not sotd.wait()  # It would never end if it waited for a second attempt.
        report()
    """
    worker = home.worker(script, **LENIENT)
    worker.paused()
    daemon.send_signal(signal.SIGSTOP)
    (warning,) = worker.report()["warnings"]
    daemon.send_signal(signal.SIGCONT)
    assert "did not answer within 0.2 s" in warning


def test_attempts_share_one_timeout(home):
    """A balancer with no daemon behind it accepts, and hangs up late."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        variables = {"SOTD_ADDRESS": address, "SOTD_PLAINTEXT": 1, "SOTD_TIMEOUT": 1}
        worker, attempts = home.worker(ONE_CALL, **variables, **LENIENT), 0
        while worker.process.poll() is None:
            if select.select([listener], [], [], 0.05)[0]:
                with listener.accept()[0]:
                    attempts += 1
                    time.sleep(0.6)
    assert 1 <= attempts <= 2
    assert worker.report()["fallbacks"] == 1


def test_a_worker_that_can_start_no_thread_goes_on(home):
    script = """
        import paddle
        threading.stack_size(1 << 46)
        x = paddle.ones([4])
        f = check("x.exp()", x)
        threading.stack_size(0)
        sotd.wait()
        f(x)
        report()
    """
    report = home.run(script, SOTD_WAIT=1, SOTD_PLAINTEXT="off", **LENIENT)
    assert "no thread" in report["warnings"][0]
    assert report["captured_ops"] > report["native_ops"] > 0


def test_a_locked_store_is_named_and_taken_up_again(home):
    home.run(ONE_CALL)
    home.sotd("stop")
    with contextlib.closing(sqlite3.connect(home.path / "cache.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        home.serve()
        assert "is locked" in home.sotd("cache", "verify", status=1).stderr
    eventually(lambda: not home.stats().store_problem)
    assert home.run(ONE_CALL)["translations"] == 0


def test_a_daemon_killed_in_a_translation(home):
    script = """
        with pausing_in_translation():
            f = check("x + 1", 1)
        while not sotd.stats().translations:
            assert f(1) == 2
        report()
    """
    worker = home.worker(script, **LENIENT)
    worker.paused()
    home.kill_daemon()
    (warning,) = worker.report()["warnings"]
    assert "went away" in warning


@pytest.mark.parametrize("loses_store", [False, True])
def test_a_compilation_is_taken_up_by_the_next_daemon(home, loses_store):
    worker = home.worker(ONE_GRAPH, SOTD_COMPILER=home.gated_compiler())
    eventually((home.scripts / "started").exists)
    first = home.stats().pid
    if loses_store:
        for path in home.path.glob("cache.db*"):
            path.unlink()
    os.kill(first, signal.SIGKILL)
    (home.scripts / "go").touch()
    assert worker.report()["native_ops"] > 0
    assert home.stats().pid != first


def test_a_compiler_that_crashes_then_hangs_then_works(home):
    script = """
        [ -e crash ] && { echo 'internal error: ouch' >&2; kill -SEGV $$; }
        [ -e hang ] && sleep 600
    """
    compiler = f"--compiler={home.compiler(script)}"
    home.serve(compiler, "--compile_limit=1s", "--retry_after=0")
    reasons = {"crash": "killed by signal 11: internal error: ouch", "hang": "was ended after 1 s"}
    for fault, reason in reasons.items():
        # It lasts for the whole job: the daemon may try once by itself before the worker asks.
        (home.scripts / fault).touch()
        report = home.run(ONE_GRAPH, **LENIENT)
        (home.scripts / fault).unlink()
        (warning,) = report["warnings"]
        assert reason in warning
        assert reason in home.log()
        assert report["captured_ops"] > report["native_ops"] == 0
    home.sotd("stop")
    home.serve(compiler)
    assert home.run(ONE_GRAPH)["native_ops"] > 0


def test_a_hung_compiler_and_its_children_die_with_the_daemon(home):
    script = """
        [ -e pids ] || { trap '' HUP TERM IO; sleep 600 & echo $$ $! >new; mv new pids; wait; }
    """
    worker = home.worker(ONE_GRAPH, SOTD_COMPILER=home.compiler(script))
    eventually((home.scripts / "pids").exists)
    driver, child = map(int, (home.scripts / "pids").read_text().split())
    assert not control.has_exited(driver)
    assert not control.has_exited(child)
    # The daemon ties a compiler to itself just after its start, and then lowers its priority.
    eventually(lambda: os.getpriority(os.PRIO_PROCESS, driver) > 0)
    os.kill(home.stats().pid, signal.SIGKILL)
    eventually(lambda: control.has_exited(driver) and control.has_exited(child))
    assert worker.report()["native_ops"] > 0


def test_a_failed_compilation_raises_when_strict(home):
    worker = home.worker(ONE_GRAPH, SOTD_COMPILER=home.compiler("echo ouch; exit 3"))
    assert "exited with status 3: ouch" in home.finish(worker.process, 1).stderr


def test_flipped_bits_and_a_truncated_file_cost_a_miss_and_a_log_line(home):
    store = home.path / "cache.db"
    script = """check("x, 'a needle in the store'", 1); report()"""

    def flip():
        home.sotd("stop")
        store.write_bytes(store.read_bytes().replace(b"needle", b"needme"))

    home.run(script)
    flip()
    assert home.run(script)["translations"] == 1
    assert "fails its checksum" in home.log()
    flip()
    assert "damaged" in home.sotd("cache", "verify", status=1).stdout
    home.sotd("cache", "verify")

    home.run(ONE_CALL)
    home.sotd("stop")
    os.truncate(store, 9000)
    assert home.run(ONE_CALL)["translations"] == 1
    assert "is now" in home.log()
    assert (home.path / "cache.db.damaged").stat().st_size == 9000
    assert home.run(ONE_CALL)["translations"] == 0
    home.sotd("stop")
    os.truncate(store, 9000)
    assert "damaged" in home.sotd("cache", "verify", status=1).stdout
