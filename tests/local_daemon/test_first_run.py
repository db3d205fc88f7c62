"""What is compiled, in which order, and who waits for it."""

import json
import os
import pty
import select
import subprocess
import sys

import pytest

from tests.conftest import PATIENCE
from tests.local_daemon.harness import eventually

# Leaves each source in a file, before the real compiler reads that.
RECORDING = (
    'case "$*" in *-pipe*) source=$(mktemp source.XXXXXX); cat >$source; exec <$source; esac'
)
GATE = "while [ ! -e go ]; do sleep 0.02; done"


def sources(home):
    paths = sorted(home.scripts.glob("source.*"), key=lambda path: path.stat().st_mtime_ns)
    return [path.read_text().partition("\nstruct Operands_")[2] for path in paths]


def test_no_kernel_or_routine_is_compiled_twice(home):
    home.serve(f"--compiler={home.compiler(RECORDING)}")
    script = """
        import paddle
        x, w = paddle.rand([8, 8]), paddle.rand([8, 8])
        for source in "(x @ x).tanh().sum(0)", "(x @ x).tanh().sum(0), (x @ x.T).erf()":
            f = eval(f"lambda x: ({source},)")
            for got, want in zip(sotd.to_static(f)(x), f(x), strict=True):
                assert paddle.allclose(got, want)
        report()
    """
    assert home.run(script, SOTD_WAIT=1)["native_ops"] > 6
    first, second = sources(home)
    assert "Tanh(" in first and "Multiply(" in first
    assert "Erf(" in second and "Tanh(" not in second


def test_kernels_of_another_compiler_are_not_used(home):
    script = 'import paddle; check("{}", paddle.rand([8, 8])); report()'
    home.run(script.format("x.tanh().sum(0)"), SOTD_WAIT=1)
    home.sotd("stop")
    home.serve(f"--compiler={home.compiler(RECORDING)}")
    assert home.run(script.format("x.tanh().sum(0) @ x"), SOTD_WAIT=1)["native_ops"] == 3
    assert "Tanh(" in sources(home)[0]


@pytest.mark.parametrize("cores", [1, 3])
def test_a_large_graph_is_divided_over_the_cores(home, cores):
    home.serve(f"--compiler={home.compiler(RECORDING)}", f"--compile_cores={cores}")
    script = """
        import paddle
        model = paddle.vision.models.shufflenet_v2_x0_25()
        model.eval()
        x = paddle.rand([2, 3, 32, 32])
        want = model(x)
        assert paddle.allclose(sotd.to_static(model)(x), want, atol=1e-4)
        report()
    """
    assert home.run(script, SOTD_WAIT=1)["native_ops"] > 100
    assert len(sources(home)) == cores


def test_a_daemon_without_prebuilt_routines_compiles_them_once(home):
    home.serve(f"--compiler={home.compiler(RECORDING)}")
    script = """
        import paddle
        from sotd._backends import host
        host.target().machine = ""  # The daemon's own, by a name for which nothing is prebuilt.
        for size in 8, 9:
            check(f"x @ x + {size}", paddle.ones([size, size]))
        report()
    """
    assert home.run(script, SOTD_WAIT=1)["native_ops"] == 4
    assert sorted(map(bool, sources(home))) == [False, True, True]


def test_the_graph_that_runs_longest_on_replay_goes_first(home):
    home.serve(f"--compiler={home.compiler(f'{RECORDING}; {GATE}')}", "--compile_jobs=1")
    script = """
        import paddle
        from sotd._backends import hastening
        x = paddle.rand([300, 300])
        first, rare, hot = (check(f"x.{op}() + x", x) for op in ("exp", "erf", "tanh"))
        while max(hastening._told.values(), default=0) < 0.5:
            hot(x)
        while sum(thread.name == "sotd-compile" for thread in threading.enumerate()) < 3:
            hot(x)
        pause()
        sotd.wait()
    """
    worker = home.worker(script)
    worker.paused()
    (home.scripts / "go").touch()
    worker.reports()
    assert [("Tanh(" in each, "Erf(" in each) for each in sources(home)[1:]] == [
        (True, False),
        (False, True),
    ]


def test_a_graph_of_fixed_sizes_gives_way_to_its_successor(home):
    home.serve(f"--compiler={home.gated_compiler()}")
    script = """
        import paddle
        f = check("x.tanh() + x if len(x) > 3 else x.tanh() + x", paddle.rand([2, 4]))
        f(paddle.rand([5, 4]))
        pause()
        sotd.wait()
        f(paddle.rand([6, 4]))
        pause()
        f(paddle.rand([2, 4]))  # It fails a guard of the successor.
        sotd.wait()
        f(paddle.rand([2, 4]))
        report()
    """
    worker = home.worker(script)
    worker.paused()
    eventually(lambda: home.stats().pending_compilations == 1)
    (home.scripts / "go").touch()
    worker.resume()
    assert worker.paused()["native_ops"] == 2
    assert (home.stats().compilations, home.stats().failed_compilations) == (1, 0)
    assert worker.report()["native_ops"] == 4
    assert home.stats().compilations == 2


def test_a_thread_that_must_wait_does_so_though_another_brings_a_successor(home):
    home.serve(f"--compiler={home.compiler(GATE)}")
    script = f"""
        import pathlib, threading, time, paddle
        from sotd._backends import graphs
        f = sotd.to_static(lambda x: x.tanh().exp())
        threads = [threading.Thread(target=f, args=[paddle.ones([n, 4])]) for n in (16, 32)]
        for count, thread in enumerate(threads, 1):
            thread.start()
            while len(graphs._graphs) < count:
                time.sleep(0.01)
        pathlib.Path("{home.scripts}/go").touch()
        for thread in threads:
            thread.join()
        report()
    """
    assert home.run(script, SOTD_WAIT=1)["native_ops"] == 4


def test_what_a_job_leaves_is_finished_but_holds_nobody_up(home):
    only_for_exp = f"{RECORDING}\nif grep -qs '= Exp(v' $source </dev/null; then {GATE}; fi"
    home.serve(f"--compiler={home.compiler(only_for_exp)}", "--compile_jobs=1")
    many = """
        import paddle
        for n in range(7):  # More than it has threads to ask for.
            check(f"(x + {n}).exp()", paddle.ones([2]))
        report()
    """
    assert home.run(many)["native_ops"] == 0
    assert home.run('import paddle; check("x.erf()", paddle.ones([2])); sotd.wait(); report()')
    assert (home.stats().compilations, home.stats().pending_compilations) == (1, 7)
    (home.scripts / "go").touch()
    eventually(lambda: home.stats().pending_compilations == 0)
    assert home.run(many)["native_ops"] == 14
    assert (home.stats().compilations, home.stats().failed_compilations) == (8, 0)


@pytest.mark.parametrize(
    ("side", "wait", "waits"), [(8, "", False), (4096, "", True), (4096, 0, False)]
)
def test_a_call_waits_for_the_compiler_if_replay_would_take_longer(home, side, wait, waits):
    home.serve(f"--compiler={home.gated_compiler()}", "--drain_limit=1ms")
    script = f"""
        import paddle
        from sotd._backends import graphs
        wait_for = graphs._changed.wait_for
        graphs._changed.wait_for = lambda done, limit: pause(limit=limit) or wait_for(done)
        load = graphs.load
        def load_and_leave(*arguments):
            report(native=load(*arguments).native_op_count)
            os._exit(0)
        graphs.load = load_and_leave
        sotd.to_static(lambda x: (x @ x).tanh())(paddle.ones([{side}, {side}]))
    """
    worker = home.worker(script, SOTD_WAIT=wait)
    if waits:
        assert 1 < worker.paused()["limit"] < 10
        (home.scripts / "go").touch()
    assert worker.report()["native"] == (2 if waits else 0)


def test_a_terminal_hears_once_that_compiled_code_is_to_come(home):
    home.serve(f"--compiler={home.gated_compiler()}", "--drain_limit=1ms")
    body = 'import paddle\nfor op in "exp", "sin": check(f"x.{op}()", paddle.ones([2]))\npause()'
    piped = home.worker(body)
    piped.paused()
    terminal, its_end = pty.openpty()
    command, pipe = [sys.executable, "-c", home.source(body)], subprocess.PIPE
    shown = subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=its_end, env=home.environment()
    )
    assert select.select([terminal], [], [], PATIENCE)[0]
    shown.communicate(b"\n", PATIENCE)
    (line,) = os.read(terminal, 1000).splitlines()
    assert line.startswith(b"sotd: compiling in the background")
    piped.reports()
    os.close(terminal), os.close(its_end)


def test_the_report_counts_the_backward_on_replay_as_a_cost_of_the_first_run(home):
    home.serve(f"--compiler={home.gated_compiler()}", "--drain_limit=1ms")
    script = """
        import time, paddle
        x = paddle.ones([2])
        x.stop_gradient = False
        y = paddle.jit.to_static(lambda x: x.sin().exp().tanh())(x)
        big = paddle.randn([1200, 1200], requires_grad=True)
        loss = (big @ big @ big).sum() + y.sum()
        started = time.monotonic()
        loss.backward()
        print(time.monotonic() - started)
    """
    ran = home.sotd("explain", "--json", home.script(script))
    backward, report = float(ran.stderr.split()[-1]), json.loads(ran.stdout)
    assert report["parts"]["compiling"] > backward / 2
    assert "loss.backward()" not in [each["source"] for each in report["advice"]]
