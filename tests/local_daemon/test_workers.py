"""Threads, child processes, signals and ranks."""

import json
import signal
import socket

import pytest

from tests.local_daemon.harness import ONE_CALL, eventually


def test_threads_that_miss_together(home):
    script = """
        from concurrent.futures import ThreadPoolExecutor
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda n: check(f"x + {n // 8}", 1), range(64)))
        report()
    """
    assert home.run(script)["translations"] == 8


def test_forks_while_another_thread_talks_to_the_daemon(home):
    script = """
        done = threading.Event()

        def talk():
            while not done.is_set():
                check(f"x + {time.time_ns()}", 1)

        check("x", 1)
        thread = threading.Thread(target=talk)
        thread.start()
        for n in range(20):
            join(fork(lambda: check(f"x - {n}", 1)))
        done.set()
        thread.join()
        report()
    """
    assert home.run(script)["warnings"] == []


def test_spawned_and_daemonic_children(home):
    script = """
        import multiprocessing

        def child():
            check("x + 1", 1)
            report()

        if __name__ == "__main__":
            for method in ("spawn", "forkserver", "fork"):
                process = multiprocessing.get_context(method).Process(target=child, daemon=True)
                process.start()
                process.join()
                assert process.exitcode == 0
    """
    assert [report["translations"] for report in home.worker(script).reports()] == [1, 0, 0]


def test_data_loader_workers_forked_during_a_compilation(home):
    script = """
        import numpy, paddle

        @sotd.to_static
        def label(index):
            return index * 2

        class Data(paddle.io.Dataset):
            def __len__(self):
                return 4

            def __getitem__(self, index):
                return numpy.full([4], label(index), "float32")

        x = paddle.ones([1, 4])
        f = check("x.exp() * 2", x)
        for epoch in range(2):
            for index, batch in enumerate(paddle.io.DataLoader(Data(), num_workers=2)):
                assert_same(f(batch), (x * 2 * index).exp() * 2)
        assert not sotd.wait(0.01)
        pause()

        def finish():
            sotd.wait()
            f(x)
            report()

        join(fork(finish))
        finish()
    """
    worker = home.worker(script, SOTD_COMPILER=home.gated_compiler())
    assert worker.paused()["native_ops"] == 0
    (home.scripts / "go").touch()
    assert [report["native_ops"] > 0 for report in worker.reports()] == [True, True]
    assert home.stats().compilations == 1


def test_exit_and_ctrl_c_do_not_wait_for_a_compilation(home):
    home.serve(f"--compiler={home.gated_compiler()}", "--compile_jobs=1", "--drain_limit=1ms")
    script = """
        import paddle
        check("x.exp()", paddle.ones([2]))
        pause()
        os.environ["FLAGS_cudnn_deterministic"] = "1"
        try:
            check("x.sin()", paddle.ones([2]))
        except KeyboardInterrupt:
            report(interrupted=True)
    """
    worker = home.worker(script)
    worker.paused()
    eventually((home.scripts / "started").exists)
    worker.resume()
    eventually(lambda: home.stats().pending_compilations == 2)
    worker.process.send_signal(signal.SIGINT)
    assert worker.report()["interrupted"]


def test_ctrl_c_while_waiting_for_a_leader(home):
    home.serve("--handover_after=1h")
    leader = home.worker(f"with pausing_in_translation(): {ONE_CALL}")
    leader.paused()
    script = """
        try:
            check("x * 2 + 1", 20)
        except KeyboardInterrupt:
            check("x * 3", 20)
            report()
    """
    waiter = home.worker(script)
    eventually(lambda: home.stats().streams == 2)
    waiter.process.send_signal(signal.SIGINT)
    assert waiter.report()["translations"] == 1
    assert leader.report()["translations"] == 1


def test_heartbeats_keep_a_waiter_from_timing_out(home):
    home.serve("--handover_after=4s")
    leader = home.worker(f"with pausing_in_translation(): {ONE_CALL}")
    leader.paused()
    assert home.run(ONE_CALL, SOTD_TIMEOUT=2)["translations"] == 1


RANK = """
import paddle
import paddle.distributed as dist

class Net(paddle.nn.Layer):
    def __init__(self, has_unused):
        super().__init__()
        self.first, self.last = paddle.nn.Linear(8, 16), paddle.nn.Linear(16, 1)
        if has_unused:
            self.unused = paddle.nn.Linear(16, 16)

    def forward(self, x):
        return self.last(self.first(x).tanh())

def train(has_unused, wrap):
    paddle.seed(0)
    parallel = lambda net: paddle.DataParallel(net, find_unused_parameters=has_unused)
    model = wrap(Net(has_unused), parallel)
    optimizer = paddle.optimizer.SGD(0.1, parameters=model.parameters())
    paddle.seed(1 + dist.get_rank())
    losses = []
    for _ in range(4):
        loss = (model(paddle.rand([4, 8])) - 1).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        losses.append(loss)
        sotd.wait()
    return paddle.stack(losses)

dist.init_parallel_env()
for has_unused in (False, True):
    expected = train(has_unused, lambda net, parallel: parallel(net))
    assert_same(train(has_unused, lambda net, parallel: parallel(sotd.to_static(net))), expected)
    assert_same(train(has_unused, lambda net, parallel: sotd.to_static(parallel(net))), expected)
report()
"""


@pytest.mark.parametrize("disabled", [(0, 0), (0, 1)])
def test_two_gloo_ranks_train_to_eager_losses(home, disabled):
    with socket.socket() as first, socket.socket() as second:
        first.bind(("127.0.0.1", 0))
        second.bind(("127.0.0.1", 0))
        endpoints = [f"127.0.0.1:{each.getsockname()[1]}" for each in (first, second)]
    ranks = [
        home.worker(
            RANK,
            SOTD_DISABLE=disabled[rank],
            PADDLE_DISTRI_BACKEND="gloo",
            PADDLE_MASTER=endpoints[0],
            PADDLE_TRAINER_ENDPOINTS=",".join(endpoints),
            PADDLE_CURRENT_ENDPOINT=endpoints[rank],
            PADDLE_TRAINERS_NUM=2,
            PADDLE_TRAINER_ID=rank,
        )
        for rank in range(2)
    ]
    for rank, is_disabled in zip(ranks, disabled, strict=True):
        report = json.loads(home.finish(rank.process).stdout.splitlines()[-1])
        assert (report["native_ops"] == 0) == bool(is_disabled)
