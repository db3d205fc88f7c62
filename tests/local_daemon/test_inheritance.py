"""The job that happens to start the local daemon must not decide what later jobs get."""

import os
import resource
from pathlib import Path

from tests.local_daemon.harness import LENIENT, ONE_CALL, ONE_GRAPH


def test_the_daemon_drops_what_it_can(home):
    script = f"""
        import resource, signal
        for limit, amount in ("AS", 1 << 29), ("CPU", 60), ("FSIZE", 4096), ("STACK", 1 << 19):
            kind = getattr(resource, "RLIMIT_" + limit)
            resource.setrlimit(kind, (amount, resource.getrlimit(kind)[1]))
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        os.umask(0o777)
        os.environ.update(PATH="/nonexistent", TMPDIR="/nonexistent")
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        {ONE_CALL}
    """
    home.run(script)
    pid = home.stats().pid
    assert home.run(ONE_GRAPH)["native_ops"] > 0
    assert home.stats().pid == pid
    assert os.sched_getaffinity(pid) >= os.sched_getaffinity(0)
    assert Path(f"/proc/{pid}/cwd").resolve() == Path("/")


def test_a_daemon_with_tighter_hard_limits_is_replaced(home):
    limited = "import resource; resource.setrlimit(resource.RLIMIT_CPU, (600, 600)); " + ONE_CALL
    home.run(limited)
    assert home.run(ONE_CALL)["warnings"] == []
    pid = home.stats().pid
    assert resource.prlimit(pid, resource.RLIMIT_CPU)[1] != 600
    home.run(limited)
    assert home.stats().pid == pid


def test_a_daemon_whose_tools_do_not_work_is_replaced(home):
    home.compiler("exit 1").rename(home.scripts / "c++")
    home.run(ONE_CALL, PATH=home.scripts)
    report = home.run(ONE_GRAPH)
    assert report["native_ops"] > 0
    assert report["warnings"] == []


def test_a_job_is_told_once_that_kernels_cannot_be_built(home):
    script = """
        import paddle
        for name in "exp", "sin":
            check(f"(x * 2 + 1).{name}()", paddle.ones([64, 64]))
            sotd.wait()
        report()
    """
    home.run(ONE_CALL, SOTD_COMPILER="no-such-compiler")
    pid = home.stats().pid
    report = home.run(script, SOTD_COMPILER="no-such-compiler", SOTD_BACKEND="auto")
    (warning,) = report["warnings"]
    assert "no C++ compiler was found" in warning
    assert home.stats().pid == pid


def test_a_daemon_that_was_started_on_purpose_stays(home):
    home.run(ONE_CALL)
    home.sotd("stop")
    daemon = home.serve("--compiler=no-such-compiler")
    assert len(home.run(ONE_GRAPH, **LENIENT)["warnings"]) == 1
    assert home.stats().pid == daemon.pid
