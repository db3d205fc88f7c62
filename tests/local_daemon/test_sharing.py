"""What one process's work saves another, and what it must not."""

import os
import shutil
import signal
import sys

import pytest

from sotd._daemon import fingerprints
from tests.local_daemon.harness import ONE_CALL, ONE_GRAPH, Worker, eventually
from tests.support import workers
from tests.support.pythons import ROOT

OTHER_PADDLE = os.environ.get("SOTD_TEST_OTHER_PADDLE")
EMULATOR = os.environ.get("SOTD_TEST_EMULATOR", "").split()

TRAINERS = """
import paddle

def train():
    paddle.seed(os.getpid())
    model = paddle.nn.Sequential(paddle.nn.Linear(8, 8), paddle.nn.Tanh())

    def loss(x):
        y = model(x)
        return (y if y.abs().sum() > 0 else -y).square().mean()

    x, captured = paddle.rand([4, 8]), sotd.to_static(loss)
    os.read(start, 1)
    for _ in range(2):
        assert_same(captured(x), loss(x))
        sotd.wait()
    report()

start, signal = os.pipe()
count = int(sys.argv[1])
children = [fork(train) for _ in range(count)]
os.write(signal, bytes(count))
join(*children)
"""


def test_sixteen_workers_cause_the_work_of_one(home):
    (alone,) = home.worker(TRAINERS, 1).reports()
    one = home.stats()
    assert one.translations == alone["translations"] > 1
    assert one.compilations > 1
    home.sotd("cache", "clear")
    home.sotd("stop")

    reports = home.worker(TRAINERS, 16).reports()
    sixteen = home.stats()
    assert (sixteen.translations, sixteen.compilations) == (one.translations, one.compilations)
    assert [report["native_ops"] > 0 for report in reports] == [True] * 16


@pytest.mark.parametrize(("fate", "patience"), [(signal.SIGKILL, "1h"), (signal.SIGSTOP, "1500ms")])
def test_a_waiter_takes_over_from_a_leader(home, fate, patience):
    home.serve(f"--handover_after={patience}")
    leader = home.worker(f"with pausing_in_translation(): {ONE_CALL}")
    leader.paused()
    waiter = home.worker(ONE_CALL)
    eventually(lambda: home.stats().streams == 2 or waiter.process.poll() is not None)
    leader.process.send_signal(fate)
    assert waiter.report()["translations"] == 1


PROGRAM = """
import sys
import sotd
from tests.local_daemon.worker import report

SCALE = 2

def helper(x, shift=10):
    return x * SCALE + shift

def function(x):
    return helper(x), x in {"one", "two", "three"}

assert sotd.to_static(function)(5) == function(5)
report()
"""


def test_what_hits_and_what_misses(home):
    def translations(source=PROGRAM, folder="checkout", **variables):
        path = home.scripts / folder / "program.py"
        path.parent.mkdir(exist_ok=True)
        path.write_text(source)
        output = home.finish(home.start(sys.executable, path, **variables)).stdout
        return '"translations": 0' not in output

    assert translations(PYTHONHASHSEED=1)
    assert not translations(PYTHONHASHSEED=2)
    assert not translations(folder="moved checkout")
    assert not translations(PROGRAM.replace("\ndef ", "\n# More\n# lines.\ndef "))
    assert translations(PROGRAM.replace("SCALE + shift", "SCALE - shift"))
    assert translations(PROGRAM.replace("SCALE = 2", "SCALE = 3"))
    assert translations(PROGRAM.replace("shift=10", "shift=10.5"))
    assert not translations()


def test_another_option_misses(home):
    script = """
        import paddle

        def helper(x):
            return x.exp()

        def run():
            x, function = paddle.ones([2, 3]), lambda x: helper(x * 2) + 1
            assert_same(sotd.to_static(function)(x), function(x))
            report()

        def with_a_marked_helper():
            paddle.jit.marker.force_dynamic(helper)
            run()

        for case in (run, run, with_a_marked_helper, run):
            join(fork(case))
    """
    reports = home.worker(script, SOTD_BACKEND="replay").reports()
    assert [report["translations"] > 0 for report in reports] == [True, False, True, False]
    assert [report["captured_ops"] for report in reports] == [3, 3, 2, 3]


def test_another_python_misses(home):
    other = workers.require("3.13" if workers.OWN_VERSION == "3.12" else "3.12")
    home.run(ONE_CALL)
    for expected in (1, 0):
        worker = Worker(home, home.start(other, "-c", home.source(ONE_CALL)))
        assert worker.report()["translations"] == expected
    assert home.stats().translations == 2


def test_another_copy_of_the_client_hits_until_it_is_edited(home):
    copy = shutil.copytree(
        fingerprints.PACKAGE, home.scripts / "site" / "sotd", copy_function=os.symlink
    )
    path = f"{copy.parent}:{ROOT}"
    home.run(ONE_CALL)
    assert home.run(ONE_CALL, PYTHONPATH=path)["translations"] == 0
    edited = copy / "_runtime" / "queries.py"
    text = edited.read_text()
    edited.unlink()
    edited.write_text(f"{text}\nEDITED = True\n")
    assert home.run(ONE_CALL, PYTHONPATH=path)["translations"] == 1


@pytest.mark.skipif(not OTHER_PADDLE, reason="SOTD_TEST_OTHER_PADDLE names no folder with one")
def test_another_real_paddle_misses(home):
    home.run(ONE_GRAPH)
    for expected in (1, 0):
        report = home.run(ONE_GRAPH, PYTHONPATH=f"{OTHER_PADDLE}:{ROOT}")
        assert (report["translations"], home.stats().compilations) == (expected, 2)
        assert report["native_ops"] > 0


@pytest.mark.skipif(not EMULATOR, reason="SOTD_TEST_EMULATOR names no emulator of an older CPU")
def test_another_real_cpu_gets_code_that_it_can_run(home):
    home.run(ONE_GRAPH)
    worker = home.start(*EMULATOR, sys.executable, "-c", home.source(ONE_GRAPH))
    report = Worker(home, worker).paused()
    assert (report["translations"], home.stats().compilations) == (0, 2)
    assert report["native_ops"] > 0


def test_a_moved_cache_hits_and_other_machines_miss(home):
    home.run(ONE_GRAPH)
    home.sotd("stop")
    home.move_to(home.scripts / "elsewhere")

    script = """
        import paddle
        from sotd._backends import host
        from sotd._daemon import control

        def run():
            before = control.first_answer()[1].compilations
            x = paddle.rand([8, 8])
            f = check("(x * 2 + 1).tanh()", x)
            sotd.wait()
            assert_same(f(x), (x * 2 + 1).tanh())
            report(compilations=control.first_answer()[1].compilations - before)

        def another_cpu():
            host.target().vectors = 0 if host.target().vectors else 1

        def another_paddle():
            paddle.version.commit = "another"

        def another_back_end():
            os.environ["SOTD_BACKEND"] = "replay"

        host.target()
        for change in (lambda: None, another_cpu, another_paddle, another_back_end):
            join(fork(lambda: (change(), run())))
    """
    home.serve()
    moved, cpu, paddle, replay = home.worker(script).reports()
    assert (moved["translations"], moved["compilations"], moved["round_trips"]) == (0, 0, 1)
    assert moved["native_ops"] == moved["captured_ops"] > 0
    assert (cpu["translations"], cpu["compilations"]) == (0, 1)
    assert (paddle["translations"], paddle["compilations"]) == (1, 1)
    assert (replay["compilations"], replay["native_ops"]) == (0, 0)
