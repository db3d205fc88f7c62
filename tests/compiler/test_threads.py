"""Generated kernels on several threads."""

from tests.support.workers import ROOT

SCRIPT = """
    import os
    import paddle
    import paddle.nn.functional as F
    from tests.compiler import test_bands
    from tests.compiler.harness import Case, check_native, normal, tensor
    from tests.compiler.lowerings import test_recurrent

    ids = tensor(list(range(0, 300, 2)) * 9)
    functions = {
        "pointwise": lambda x: x.tanh() * 2,
        "rows": lambda x: F.softmax(x),
        "columns": lambda x: x.exp().mean(0),
        "transpose": lambda x: x.T.reshape([-1]),
        "tall product": lambda x: x @ x[:, :70].T.tile([1, 2])[:, :517].T,
        "flat product": lambda x: x[:3, :300] @ x,
        "products": lambda x: x.reshape([5, 60, 517]) @ x[:40].T.expand([5, 517, 40]),
        "embedding": lambda x: F.embedding(ids, x),
        "depthwise": lambda x: F.conv2d(
            x.reshape([5, 47, 20, 33]), (x[:47, :9] * 1).reshape([47, 1, 3, 3]), groups=47
        ),
        "few pixels": lambda x: F.conv2d(
            (x[:, :30] * 1).reshape([5, 40, 5, 9]), (x[:99, :360] / 9).reshape([99, 40, 3, 3])
        ),
        "unfolded by columns": lambda x: F.conv2d(
            (x[:, :56] * 1).reshape([1, 300, 7, 8]), (x[:, :135] / 9).reshape([15, 300, 3, 3])
        ),
        "winograd": lambda x: F.conv2d(
            x.reshape([5, 47, 20, 33]), (x[:50, :423] / 9).reshape([50, 47, 3, 3])
        ).tanh(),
        "winograd by filters": lambda x: F.conv2d(
            (x[:47, :100] * 1).reshape([1, 47, 10, 10]), (x[:, :423] / 9).reshape([300, 47, 3, 3])
        ),
        "winograd by phases": lambda x: F.conv2d(
            x.reshape([5, 47, 20, 33]), (x[:80, :470] / 9).reshape([50, 47, 4, 4]), None, 2, 1
        ),
        "implicit": lambda x: F.conv2d(
            x.reshape([5, 47, 20, 33]), (x[:70, :188] / 9).reshape([70, 47, 2, 2]), stride=2
        ).tanh(),
        "pools": lambda x: F.avg_pool2d(F.max_pool2d(x.reshape([5, 47, 20, 33]), 3, 1), 3, 1),
    }
    cases = [Case(name, f, normal(300, 517), tolerance=1e-4) for name, f in functions.items()]
    cases.append(test_recurrent.case("LSTM", steps=10, sequences=30, width=64))
    cases.append(test_bands.block_case(size=(50, 60), batch=2, stride=2))
    threads = len(os.listdir("/proc/self/task"))
    compiled = check_native(*cases)
    assert sum(task.kernel.most_chunks >= 2 for task in compiled.tasks) > len(cases)
    assert len(os.listdir("/proc/self/task")) >= threads + 2
"""


def test_three_threads_divide_each_kind_of_kernel(fresh_home):
    fresh_home.run_worker(SCRIPT, OMP_NUM_THREADS=3, KMP_BLOCKTIME=0, PYTHONPATH=ROOT)
