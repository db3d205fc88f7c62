"""Which OpenMP threads compiled code takes."""

import pytest

MODEL = """
        import ctypes, glob, signal
        if sys.argv[1] == "gnu":  # As PyTorch does, if it is imported first.
            ctypes.CDLL("libgomp.so.1", ctypes.RTLD_GLOBAL)
        paddle = import_paddle_quietly()

        def plain(x, weight):
            return paddle.nn.functional.conv2d(x, weight, padding=1).tanh()

        captured = sotd.to_static(plain)
        x, weight = paddle.rand([4, 32, 48, 48]), paddle.rand([32, 32, 3, 3]) / 300
        expected = plain(x, weight).numpy()

        def run():
            assert abs(captured(x, weight).numpy() - expected).max() < 1e-5

        def busy_threads():
            def times():
                files = glob.glob("/proc/self/task/*/schedstat")
                return {file: int(open(file).read().split()[0]) for file in files}

            run()
            before = times()
            for _ in range(20):
                captured(x, weight)
            spent = [after - before.get(n, 0) for n, after in times().items()]
            return sum(each > max(spent) / 4 for each in spent)
"""
# Threads that spin would count as busy.
SETTINGS = {"SOTD_WAIT": 1, "KMP_BLOCKTIME": 0, "OMP_WAIT_POLICY": "passive"}


@pytest.mark.parametrize(("runtime", "at_first"), [("intel", 1), ("gnu", 2)])
def test_compiled_code_follows_set_num_threads(home, runtime, at_first):
    script = """
        counts = []
        for count in 3, 1, 2:
            paddle.base.core.set_num_threads(count)
            counts.append(busy_threads())
        report(counts=counts)
    """
    report = home.run(MODEL + script, runtime, OMP_NUM_THREADS=at_first, **SETTINGS)
    assert report["counts"] == [3, 1, 2]
    assert report["native_ops"] > 0


@pytest.mark.parametrize(("runtime", "in_child"), [("intel", 2), ("gnu", 1)])
def test_a_forked_child_waits_for_no_thread_of_its_parent(home, runtime, in_child):
    script = """
        run()
        join(fork(lambda: (signal.alarm(60), report(threads=busy_threads()))))
    """
    report = home.run(MODEL + script, runtime, OMP_NUM_THREADS=2, **SETTINGS)
    assert report["threads"] == in_child
    assert report["native_ops"] > 0
