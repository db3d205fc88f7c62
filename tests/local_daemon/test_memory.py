"""What workers and daemons give back."""

import re
import time
from pathlib import Path

from tests.local_daemon.harness import eventually

PRELUDE = """
        import gc, re, resource
        import numpy, paddle

        def mib(field):
            status = open("/proc/self/status").read()
            return int(re.search(rf"{field}:\\s*(\\d+)", status)[1]) / 1024

        @sotd.to_static
        def spread(column, row):
            return (column * row + 1).tanh()

        row = paddle.ones([1, 1 << 14])

        def step(megabytes):
            return spread(paddle.ones([16 * megabytes, 1]), row)

        for megabytes in 1, 2, 3:
            step(megabytes)
"""
WAITING = {"SOTD_WAIT": 1}


def test_a_huge_batch_leaves_nothing_behind(home):
    script = """
        def recover(go_on):
            before = mib("RssAnon"), mib("VmSize")
            kept = [step(300), step(1)][1]
            assert mib("RssAnon") > before[0] + 200
            deadline = time.monotonic() + 30
            while mib("RssAnon") > before[0] + 20 or mib("VmSize") > before[1] + 250:
                assert time.monotonic() < deadline
                go_on()
                time.sleep(0.05)
            assert_same(kept, step(1))

        def faults():
            return resource.getrusage(resource.RUSAGE_THREAD).ru_minflt

        def stay_steady():
            for _ in range(3):
                step(5)
            for _ in range(90):  # Through two sweeps.
                before = faults()
                step(5)
                assert faults() - before < 200  # Of 1,280 pages.
                time.sleep(0.1)

        children = [fork(lambda: recover(lambda: step(2))), fork(stay_steady)]
        recover(lambda: None)
        join(*children)
        report()
    """
    assert home.run(PRELUDE + script, **WAITING)["native_ops"] > 0


def test_under_a_limit_others_can_have_the_memory_at_once(home):
    script = """
        def run_under(limit, field):
            resource.setrlimit(limit, (int(mib(field) + 800) << 20, resource.RLIM_INFINITY))
            for allocate in numpy.empty, paddle.empty, lambda shape, _: step(shape[0] >> 20):
                kept = [step(500), step(1)][1]
                allocate([600 << 20], "uint8")

        join(fork(lambda: run_under(resource.RLIMIT_DATA, "VmData")))
        run_under(resource.RLIMIT_AS, "VmSize")
        report()
    """
    assert home.run(PRELUDE + script, **WAITING)["fallbacks"] == 0


def test_the_kernel_may_take_what_a_huge_batch_leaves(home):
    """That is what keeps a job within the limit of its container."""
    script = """
        step(400)
        rollup = open("/proc/self/smaps_rollup").read()
        report(lazy_mib=int(re.search(r"LazyFree:\\s*(\\d+)", rollup)[1]) / 1024)
    """
    assert home.run(PRELUDE + script, **WAITING)["lazy_mib"] > 350


def test_the_kernels_of_a_dropped_model_are_unmapped(home):
    script = """
        import gc, paddle

        def mapped():
            lines = open("/proc/self/maps")
            return len({line.split()[4] for line in lines if "sotd-kernels" in line})

        def model(width):
            layers = paddle.nn.Linear(4, width), paddle.nn.Tanh()
            return sotd.to_static(paddle.nn.Sequential(*layers))

        models = [model(width) for width in (3, 3, 5)]
        losses = [each(paddle.ones([2, 4])).sum() for each in models]
        counts = [mapped()]
        for drop in models.pop, losses.pop().backward, models.pop, losses.clear, models.pop:
            drop()
            gc.collect()
            counts.append(mapped())
        report(counts=counts)
    """
    # A pending backward has its kernels, and so has a twin of the model.
    assert home.run(script, **WAITING)["counts"] == [2, 2, 1, 1, 1, 0]


def test_the_daemon_shrinks_after_a_large_graph(home):
    def mib(field):
        status = Path(f"/proc/{daemon.pid}/status").read_text()
        return int(re.search(rf"{field}:\s*(\d+)", status)[1]) / 1024

    script = """
        import paddle

        @sotd.to_static
        def long(x):
            for _ in range(3000):
                x = (x * 0.5 + x).tanh()
            return x

        long(paddle.ones([4]))
        report()
    """
    daemon = home.serve()
    before = mib("VmRSS")
    assert home.run(script, SOTD_BACKEND="replay")["captured_ops"] == 9000
    growth, started = mib("VmHWM") - before, time.monotonic()
    eventually(lambda: mib("VmRSS") - before < growth / 2 or time.monotonic() > started + 30)
    assert mib("VmRSS") - before < growth / 2
