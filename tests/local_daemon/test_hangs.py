"""Forks, interrupts, debuggers, pipes and exits."""

import os
import shutil
import subprocess

import pytest

from sotd._daemon import local
from tests.conftest import PATIENCE
from tests.local_daemon.harness import LENIENT, ONE_GRAPH


@pytest.mark.parametrize("module", ["sotd._answers.describer", "sotd._capture.jit"])
def test_a_child_forked_during_an_import_of_a_first_miss(home, module):
    script = """
        import signal
        x = __import__("paddle").ones([2]) if "jit" in sys.argv[1] else 1
        is_importing, has_forked, parent = threading.Event(), threading.Event(), os.getpid()

        def stall(event, arguments):
            file = arguments[0].co_filename if event == "exec" else ""
            if os.getpid() == parent and file.endswith(sys.argv[1].replace(".", "/") + ".py"):
                is_importing.set()
                has_forked.wait()

        sys.addaudithook(stall)
        thread = threading.Thread(target=check, args=("x + 1", x))
        thread.start()
        assert is_importing.wait(60)
        child = fork(lambda: (signal.alarm(60), check("x + 2", x), report()))
        has_forked.set()
        thread.join()
        join(child)
    """
    assert home.run(script, module, SOTD_BACKEND="replay")["translations"] == 1


def test_a_child_forked_during_the_daemons_launch_holds_nobody_up(home):
    script = """
        import subprocess
        is_launching, has_forked = threading.Event(), threading.Event()

        def stall(event, arguments):
            if event == "subprocess.Popen":  # The pipe for complaints is open by now.
                is_launching.set()
                has_forked.wait(0.5)

        sys.addaudithook(stall)
        thread = threading.Thread(target=check, args=("x + 1", 1))
        thread.start()
        is_launching.wait()
        reading, writing = os.pipe()
        child = fork(lambda: os.read(reading, 1))
        has_forked.set()
        thread.join(30)
        translations = sotd.stats().translations
        os.write(writing, b".")
        join(child)
        report(in_time=translations)
    """
    assert home.run(script)["in_time"] == 1


LONG_REGIONS = """
    import signal
    paddle = import_paddle_quietly()

    def kernel(x):
        for _ in range(20):
            x = (x * 1.5).tanh().exp().log()
        return x

    def tasks(x):
        for _ in range(40):
            x = (x @ weight).tanh()
        return x

    def interrupt(*_):
        stops.append(None)
        if len(stops) == 2:
            raise KeyboardInterrupt

    signal.signal(signal.SIGALRM, interrupt)
    weight = paddle.eye(256)
    for function, rows in (kernel, 1 << 17), (tasks, 1 << 14):
        captured, x = sotd.to_static(function), paddle.full([rows, 256], 0.5)
        assert_same(captured(x)[::999], function(x[::999]))
        finished, stops = sotd.stats().native_ops, []
        signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
        try:
            captured(x)
        except KeyboardInterrupt:
            signal.setitimer(signal.ITIMER_REAL, 0)
        # The first handler let the region go on, and the second ended it.
        assert finished > 0 and sotd.stats().native_ops == finished, function
        assert (x == 0.5).all()
    report()
"""


@pytest.mark.parametrize("threads", [1, 2])
def test_signals_are_handled_within_a_long_region(home, threads):
    assert home.run(LONG_REGIONS, SOTD_WAIT=1, OMP_NUM_THREADS=threads)["fallbacks"] == 0


@pytest.mark.skipif(not shutil.which("gdb"), reason="gdb is not installed")
def test_gdb_attaches_to_a_worker_that_has_kernels(home):
    script = """
        import paddle
        kept = []
        for n in range(4):  # Each is loaded through another descriptor.
            kept += [check(f"x.tanh() * {n + 2}", paddle.ones([2])), *os.pipe()]
        pause()
    """
    worker = home.worker(script, SOTD_WAIT=1)
    assert worker.paused()["native_ops"] > 0
    options = ["-nx", "-batch", "-readnever", "-iex", "set auto-solib-add off", "-ex", "bt 1"]
    gdb = home.finish(home.start("gdb", *options, "-p", str(worker.process.pid)), status=None)
    if "ptrace: Operation not permitted" in gdb.stderr:
        pytest.skip("this user may not attach to a process")
    assert "#0" in gdb.stdout


def test_a_detached_daemon_keeps_no_descriptor_of_its_starter(home):
    reading, writing = os.pipe()
    with open(reading, "rb", buffering=0) as pipe:
        streams = dict.fromkeys(("stdout", "stderr"), writing)
        command = [local.SERVER, f"--home={home.path}", "--detach"]
        subprocess.run(
            command, stdin=reading, pass_fds=[writing], check=True, timeout=PATIENCE, **streams
        )
        name = os.readlink(f"/proc/self/fd/{writing}")
        os.close(writing)
        folder = f"/proc/{home.stats().pid}/fd"
        assert name not in (
            os.path.realpath(f"{folder}/{n}")[-len(name) :] for n in os.listdir(folder)
        )
        assert pipe.read() == b""


def test_a_daemon_may_be_started_without_standard_streams(home):
    home.finish(home.start("sh", "-c", '"$0" --detach <&- >&- 2>&-', local.SERVER))
    assert home.run(ONE_GRAPH)["native_ops"] > 0
    assert home.log().count("listens at") == 1


@pytest.mark.parametrize("interruption", ["fallback", "breakgraph"])
def test_a_job_ends_while_a_daemon_thread_is_in_a_captured_call(home, interruption):
    script = f"""
        from sotd import psdb

        @sotd.to_static
        def serve():
            psdb.{interruption}()
            while True:
                has_begun.set()
                time.sleep(0.001)

        class SlowToFree:
            def __del__(self, sleep=time.sleep):
                sleep(0.1)  # The thread wakes while the interpreter exits.

        has_begun, sys.slow_to_free = threading.Event(), SlowToFree()
        threading.Thread(target=serve, daemon=True).start()
        has_begun.wait()
        time.sleep(0.2)
        report()
    """
    assert home.run(script, **LENIENT)["translations"] > 0
